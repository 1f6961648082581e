"""What `record.py` kept of each release."""

from dataclasses import dataclass
from pathlib import Path

import yaml

FOLDER = Path(__file__).with_name("recorded")


@dataclass(frozen=True)
class Release:
    name: str

    @property
    def folder(self):
        return FOLDER / self.name

    def read(self, what):
        return yaml.safe_load(self._path(what).read_text())

    def write(self, what, data):
        self._path(what).parent.mkdir(parents=True, exist_ok=True)
        text = yaml.safe_dump(data, default_flow_style=None, sort_keys=False, width=120)
        self._path(what).write_text(
            f"# Recorded from {self.name} by tests/compatibility/record.py. Never edit it.\n{text}"
        )

    def _path(self, what):
        return self.folder / f"{what}.yml"


def recorded_releases():
    return [Release(path.name) for path in sorted(FOLDER.iterdir())]

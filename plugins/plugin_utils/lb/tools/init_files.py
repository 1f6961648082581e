"""The folder that `init` fills. A file there is whole or absent, and is never replaced."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

from ..model.errors import SettingsError, SetupError
from ..opnsense.access import read_key_file
from ..settings.table import PREFIX, SETTINGS
from ..settings.writing import as_settings, as_yaml

SECRET_NAME = "opnsense-api-key"
Key = tuple[str, str]


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 - Path's raises for an unknown user.
        self.settings, self.values, self.key = (self.path / n for n in ("settings.yml", "values.yaml", "apikey.txt"))
        self.new_key = self.path / ".apikey.new"  # until the firewall has noted that the key arrived

    def missing(self) -> list[Path]:
        return [path for path in (self.key, self.settings, self.values) if not os.path.lexists(path)]

    def prepare(self) -> None:
        """Before the firewall is changed, since a key that cannot be saved is lost."""
        if not self.missing():
            return
        with self._explaining():
            self.path.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=self.path, prefix=".") as trial:
                self._write(Path(trial, "trial"), "")

    def write_key(self, path: Path, key: Key) -> None:
        self._write(path, "key={}\nsecret={}\n".format(*key))

    def write_settings(self, settings: Mapping[str, Any]) -> None:
        named = {PREFIX + name: value for name, value in {**settings, "api_key_file": str(self.key)}.items()}
        self._write(self.settings, as_settings(named))

    def write_values(self, settings: Mapping[str, Any]) -> None:
        in_chart = {name: value for name, value in settings.items() if not SETTINGS[name].not_in_chart}
        self._write(self.values, as_yaml({"settings": {"secret_name": SECRET_NAME, **in_chart}}))

    def _write(self, path: Path, text: str) -> None:
        """The temporary file has mode 0600 from the start."""
        with self._explaining(), NamedTemporaryFile("w", encoding="utf-8", dir=self.path, prefix=".") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
            os.link(file.name, path)  # Unlike a rename, this never replaces a file.

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SetupError(f"Cannot write in {self.path}: {error.strerror}. Choose another --out.") from None


def read_key(path: Path) -> Key:
    try:
        return read_key_file(str(path))
    except ValueError as error:
        raise SettingsError(str(error)) from None

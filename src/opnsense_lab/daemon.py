"""A server process that cannot outlive the lab."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from opnsense_lab.errors import LabError

# The shell becomes the server, and leaves behind a watcher that kills their process group when our end of a pipe
# closes, which it does however we die. PR_SET_PDEATHSIG would also fire when the starting *thread* ends.
_TETHER = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&-'


class Daemon:
    def __init__(self, command: Sequence[str | Path], log: Path) -> None:
        self.name = Path(command[0]).name
        self.log = log
        # Proxies must not see loopback traffic, and etcd takes ETCD_* variables for flags.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.lower().endswith("_proxy") and not name.startswith("ETCD_")
        }
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "sh", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    def wait_until(self, ready: Callable[[], bool], seconds: float = 120) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            if self._process.poll() is not None:
                raise self._failure(f"exited with status {self._process.returncode}")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {seconds:g} s")
            time.sleep(0.05)

    def stop(self) -> None:
        """Kill it: nothing in the lab is worth a graceful shutdown, which waits for every watch."""
        self._process.kill()
        self._process.communicate()

    def _failure(self, what: str) -> LabError:
        tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])
        return LabError(f"{self.name} {what}. Its log ends:\n{tail}")

"""Run the loop on a lab for many passes, and fail if its memory, open files or disk grow, or if the key shows.

The four failover settings are on. So all the while the loop checks the health of 200 nodes on loopback, and watches a
live table that differs from its saved list. That must take under a tenth of a core.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path

import psutil

from opnsense_lab import Lab
from opnsense_lab.health_ports import HealthPorts
from opnsense_lab.manifests import endpoint_slice, node, service
from opnsense_lab.simulator import FIREWALL_STATISTICS, PF_TABLES, SHOW_STATES
from opnsense_lb.environment import forget_settings
from opnsense_lb.terminal import table

SERVICES = 20
NODES, MOST_OF_A_CORE = 200, 0.1
SETTINGS = ("health_checks", "live_tables", "clear_states", "verify")
PRIVILEGES = (PF_TABLES, SHOW_STATES, FIREWALL_STATISTICS)
CHANGE_EVERY = 4
PATIENCE_SECONDS = 300
REST_SECONDS = 8


@dataclass(frozen=True)
class Use:
    memory_kib: int
    open_files: int
    threads: int
    children: int
    disk_bytes: int


# Python's allocator moves in steps of 1 MiB, and a watch may be between two connections.
NOISE = Use(memory_kib=1024, open_files=2, threads=0, children=0, disk_bytes=0)


class Run:
    """`opnsense-lb run`, with the key in its environment, and with a home and a TMPDIR that start empty."""

    def __init__(self, lab: Lab, process: psutil.Popen, directory: Path, log: Path) -> None:
        self._secrets = (lab.user.key.encode(), lab.user.secret.encode())
        self._process, self._directory, self._log = process, directory, log
        self.leaks: set[str] = set()
        self.share_of_a_core = 0.0  # the most that the loop took at rest

    def lines(self) -> list[dict[str, str]]:
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def wait_for_pass(self, number: int) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._log.read_bytes().count(b'"seconds":') < number:
            if self._process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"Pass {number} never ended. The log ends:\n{self._log.read_text()[-2000:]}")
            self._look_for_secrets()
            time.sleep(0.1)

    def use(self) -> Use:
        """Once the loop rests, with its next pass primed."""
        time.sleep(REST_SECONDS)
        self._process.cpu_percent()
        time.sleep(REST_SECONDS)
        self.share_of_a_core = max(self.share_of_a_core, self._process.cpu_percent() / 100)
        processes = (self._process, *self._process.children(recursive=True))
        return Use(
            # Not PSS: the share of a library's pages moves with whatever else runs on the machine.
            memory_kib=sum(info.rss - info.shared for info in map(psutil.Process.memory_info, processes)) // 1024,
            open_files=min(self._open_files() for _ in range(5)),
            threads=self._process.num_threads(),
            children=len(self._process.children(recursive=True)),
            # An empty file or folder takes room too.
            disk_bytes=sum(max(path.lstat().st_size, 1) for path in self._directory.rglob("*")),
        )

    def _open_files(self) -> int:
        """At the start of a round of probes there is one more for each node."""
        time.sleep(0.1)
        return self._process.num_fds()

    def _look_for_secrets(self) -> None:
        seen = {}
        # A pass's files and processes come and go while they are looked at.
        for folder, _, names in os.walk(self._directory):
            for name in names:
                with suppress(OSError):
                    path = Path(folder, name)
                    seen[f"the file {name}"] = path.read_bytes() if path.is_file() else b""
        for process in (self._process, *self._process.children(recursive=True)):
            with suppress(psutil.Error):
                seen[f"the command line of {process.name()}"] = " ".join(process.cmdline()).encode()
        seen["the log"] = self._log.read_bytes()
        self.leaks |= {place for place, text in seen.items() if any(secret in text for secret in self._secrets)}


@contextmanager
def running(lab: Lab, health_port: int) -> Iterator[Run]:
    directory, log = lab.directory / "loop", lab.directory / "loop.log"
    directory.mkdir()
    key = {"OPNSENSE_API_KEY": lab.user.key, "OPNSENSE_API_SECRET": lab.user.secret, "OPNSENSE_API_KEY_FILE": ""}
    environment = os.environ | lab.environment() | key | {"TMPDIR": str(directory), "HOME": str(directory)}
    config = lab.directory / "soak.yml"
    settings = dict.fromkeys(SETTINGS, True) | {"health_check_port": health_port}
    config.write_text(json.dumps({f"opnsense_lb_{name}": value for name, value in settings.items()}))
    flags = ["--config", str(config), "--interval", "3600", "--verbose", "--log-format", "json"]
    flags += ["--probe-address", "127.0.0.1:0", "--metrics-address", "127.0.0.1:0"]
    with log.open("w") as output:
        command = [sys.executable, "-m", "opnsense_lb", "run", *flags]
        process = psutil.Popen(command, env=environment, cwd=directory, stdout=output, stderr=subprocess.STDOUT)
    try:
        yield Run(lab, process, directory, log)
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        process.wait()


def soak(lab: Lab, run: Run, pods: str, early: int, last: int) -> tuple[Use, Use]:
    uses, visitor = [], None
    for number in range(1, last + 1):
        run.wait_for_pass(number)
        if number in (early, last):
            uses.append(run.use())
        if number % CHANGE_EVERY == 1:
            # Never back to the first node, which is the saved one.
            lab.cluster.patch(pods, endpoint_slice("mover", f"node-{1 + number % (NODES - 1)}"))
        elif number % CHANGE_EVERY or {number + 1, number + 2} & {early, last}:
            # It triggers a pass, which finds nothing to change.
            key = {"metadata": {"annotations": {"opnsense.org/sharing-key": str(number)}}}
            lab.cluster.patch("/api/v1/namespaces/default/services/resident-0", key)
        else:
            # A new name each time, so that whatever is kept by name would pile up.
            if visitor:
                lab.cluster.delete(lab.cluster.path(visitor))
            [visitor] = lab.create(service(f"visitor-{number}"))
    return uses[0], uses[1]


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--passes", type=int, default=200)
    last = parser.parse_args().passes
    if last < 8:
        parser.error("--passes must be 8 or more")
    early = max(2, last // 10)
    forget_settings()
    with (
        HealthPorts(NODES) as ports,
        Lab(
            nodes=[node(f"node-{n}", address) for n, address in enumerate(ports.addresses)], privileges=PRIVILEGES
        ) as lab,
    ):
        lab.create(*(service(f"resident-{number}") for number in range(SERVICES)))
        _, pods = lab.create(service("mover", externalTrafficPolicy="Local"), endpoint_slice("mover", "node-0"))
        with running(lab, ports.port) as run:
            started = time.monotonic()
            before, after = soak(lab, run, lab.cluster.path(pods), early, last)
            rate = ports.answered / (time.monotonic() - started)
        lines = run.lines()
    names = ("anonymous memory (KiB)", "open files", "threads", "child processes", "disk (bytes)")
    rows = list(zip(names, astuple(before), astuple(after), astuple(NOISE), strict=True))
    print(table(("", f"PASS {early}", f"PASS {last}", "NOISE ALLOWED"), rows))
    print(f"\n{sum(bool(line.get('changes')) for line in lines)} of the passes changed something.")
    print(f"With {rate:.0f} probes a second, the loop at rest took {run.share_of_a_core:.1%} of a core.")
    faults = [f"{name} grew" for name, was, now, noise in rows if now > was + noise]
    faults += [f"the key showed in {place}" for place in sorted(run.leaks)]
    faults += ["the probes took too much processor time"] if run.share_of_a_core >= MOST_OF_A_CORE else []
    faults += ["the nodes were not all probed"] if len(ports.requests) < NODES else []
    faults += [] if any("update table" in line["message"] for line in lines) else ["no live table was edited"]
    # A Warning would say that one of the four settings is not at work.
    faults += [line["message"] for line in lines if line["level"] in ("error", "warning") or "node" in line]
    print("\n".join(f"FAILED: {fault}" for fault in faults) or "Nothing grew, and the key showed nowhere.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

"""The firewall simulator alone."""

from __future__ import annotations

from argparse import Namespace

from opnsense_lab.simulator import Simulator
from opnsense_lb.scratch import require_temporary_folder
from opnsense_lb.shutdown import Shutdown


def main(arguments: Namespace) -> int:
    require_temporary_folder()
    shutdown = Shutdown()
    with Simulator(
        arguments.release, arguments.key, arguments.secret, arguments.port, not arguments.no_tls
    ) as firewall:
        print(f"OPNsense {firewall.release} is simulated at {firewall.url}. Ctrl-C stops it.", flush=True)
        if not arguments.no_tls:
            print(f"Its certificate's SHA-256 fingerprint is {firewall.fingerprint}", flush=True)
        shutdown.wait()
    return 0

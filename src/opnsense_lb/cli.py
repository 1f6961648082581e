"""The opnsense-lb command. Each subcommand is a module in `commands`, loaded only when it runs."""

from __future__ import annotations

import atexit
import gc
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Sequence
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path

from opnsense_lb.shutdown import TERMINATED, ending_at_once

_UNTIL_STOPPED = ("run", "lab", "simulate")
_EXIT_CODES = "Exit status: 0 if it completed, 1 if it failed, 2 for bad settings."
_OWN_PROBLEMS = "Services with a problem of their own are listed."
_INIT = "It asks before each change. Run again, it mends the privileges and overwrites nothing."
_ONE_HOST = "It serves one inventory host."
_CHECK_CODES = "Exit status: 0 if it found warnings at most, 2 for bad settings."
_EXPLAIN_CODES = "It writes nothing. Exit status: 0 if no step is broken, 1 if one is, 2 for bad settings."
_DOCTOR_CODES = "Exit status: 0 if it found warnings at most, 1 for an error, 2 for bad settings."


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    atexit.register(gc.freeze)  # The last collection would go through all the code that was loaded.
    # Loading takes up to a second, so this module imports the rest only once SIGTERM has a handler.
    with ending_at_once(0 if words and words[0] in _UNTIL_STOPPED else TERMINATED):
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return _perform(words)
        except KeyboardInterrupt:
            return 130


def _perform(words: Sequence[str]) -> int:
    from opnsense_lab import LabError
    from opnsense_lb.collection import PassError, SettingsError

    arguments = _parser().parse_args(words)
    try:
        code: int = import_module(f"opnsense_lb.commands.{arguments.command}").main(arguments)
    except (LabError, PassError) as error:
        from opnsense_lb.terminal import printable

        print(f"opnsense-lb: {printable(error)}", file=sys.stderr)
        return 2 if isinstance(error, SettingsError) else 1
    return code


def _parser() -> ArgumentParser:
    from importlib.metadata import version

    parser = ArgumentParser(prog="opnsense-lb", description="Kubernetes LoadBalancer Services on an OPNsense firewall.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('opnsense-lb')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, job: str, more: str, *adders: Callable[[ArgumentParser], None]) -> None:
        added = commands.add_parser(name, help=job, description=f"{job[0].upper()}{job[1:]}. {more}")
        for add_flags in adders:
            add_flags(added)

    command("init", "make a user on the firewall, and write settings", f"{_INIT} {_EXIT_CODES}", _init)
    command("once", "run one pass", f"{_OWN_PROBLEMS} {_EXIT_CODES}", _target, _replace)
    command("run", "run a pass at every change and every interval", _ONE_HOST, _target, _replace, _run)
    command("plan", "show what a pass would do", f"It writes nothing. {_EXIT_CODES}", _target, _json, _plan)
    command("status", "list what the firewall exposes", f"It writes nothing. {_EXIT_CODES}", _target, _json)
    command("explain", "find out why a Service does not answer", _EXPLAIN_CODES, _explain, _target, _json)
    command("settings", "print the settings in force as a settings file", f"It writes nothing. {_EXIT_CODES}", _target)
    command("check", "check a settings file or the chart's values", f"It asks no server. {_CHECK_CODES}", _check)
    command("doctor", "check settings, access, privileges and pools", f"It writes nothing. {_DOCTOR_CODES}", _target)
    command("selftest", "try the firewall with objects that it removes again", _EXIT_CODES, _selftest, _target)
    command("import", "print the pools of MetalLB, Cilium or kube-vip", f"It writes nothing. {_EXIT_CODES}", _target)
    command("pause", "stop every runner from writing, for maintenance", _EXIT_CODES, _target, _pause)
    command("resume", "end a pause", _EXIT_CODES, _target)
    command("teardown", "remove everything of ours from firewall and cluster", _EXIT_CODES, _target, _teardown)
    command("demo", "start a lab, serve sample Services, show the result and stop", "", _release)
    command("lab", "keep a lab running, and print the environment that uses it", "", _release, _lab)
    command("simulate", "run the firewall simulator alone, on loopback", "", _simulate, _release)
    return parser


def _target(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--config", type=Path, metavar="FILE", help="a YAML file of opnsense_lb_* settings")
    flag("-i", "--inventory", action="append", default=[], help="an Ansible inventory: one host for each cluster")
    flag("-l", "--limit", default="", metavar="HOSTS", help="only these hosts of the inventory")


def _init(parser: ArgumentParser) -> None:
    flag, key = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    flag("--url", help="the firewall's web interface, such as https://192.0.2.1")
    key("--admin-key-file", type=Path, metavar="FILE", help="an administrator's API key; it is never stored")
    key("--key-file", type=Path, metavar="FILE", help="an ordinary API key; the firewall is then not changed")
    flag("--fingerprint", metavar="SHA256", help="of the firewall's certificate; --yes needs it if that is self-signed")
    flag("--context", help="the kubeconfig's context (the current one)")
    flag("--lan-range", default="", metavar="RANGE", help="the LAN addresses for Services (20 free ones)")
    flag("--out", type=Path, default=Path("lb"), metavar="DIR", help="where to write the settings and the key (lb)")
    flag("-y", "--yes", action="store_true", help="accept its proposals, and ask nothing")


def _replace(parser: ArgumentParser) -> None:
    about = "put these settings in force even if they would be refused"
    parser.add_argument("--replace-settings", action="store_true", help=about)


def _run(parser: ArgumentParser) -> None:
    from opnsense_lb.collection import parsing

    flag, seconds = parser.add_argument, _reading(parsing.seconds)
    flag("--interval", type=seconds, metavar="SECONDS", help="between passes that nothing triggers (60)")
    flag("--probe-address", default=":8081", metavar="HOST:PORT", help="/healthz, /readyz (:8081; 0: off)")
    flag("--metrics-address", default=":8080", metavar="HOST:PORT", help="/metrics (:8080; 0: off)")
    flag("--log-format", choices=["text", "json"], default="text", help="one line of either for each entry (text)")
    flag("-v", "--verbose", action="store_true", help="also log the passes that change nothing")


def _json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document, for scripts")


def _explain(parser: ArgumentParser) -> None:
    parser.add_argument("service", metavar="NAMESPACE/NAME", help="the name alone will do if only one Service has it")


def _plan(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--detailed-exitcode", action="store_true", help="exit 0: no changes, 1: any error, 2: changes")
    flag("--strict", action="store_true", help="exit 1 if a Service would be pending, or there would be a Warning")


def _check(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("files", nargs="*", type=Path, metavar="FILE", help="each is checked by itself")
    flag("--config", action="append", default=[], type=Path, metavar="FILE", help="the same as FILE")


def _selftest(parser: ArgumentParser) -> None:
    parser.add_argument("--address", required=True, help="an unused one, in a pool or on a subnet of the firewall")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask first")


def _pause(parser: ArgumentParser) -> None:
    parser.add_argument("--reason", default="", metavar="TEXT", help="why; every runner shows it")


def _teardown(parser: ArgumentParser) -> None:
    from opnsense_lb.collection import read_id

    parser.add_argument("-y", "--yes", action="store_true", help="do not ask first")
    flag = parser.add_mutually_exclusive_group().add_argument
    flag("--id", type=_reading(read_id), help="the cluster is gone: remove the objects marked opnsense-lb:NAME:ID")
    flag("--without-firewall", action="store_true", help="the firewall is gone: only release the Services")


def _simulate(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--port", type=_port, required=True, help="0 takes any free port")
    flag("--key", required=True, help="the API key to accept; it has every privilege")
    flag("--secret", required=True, help="the key's secret")
    flag("--no-tls", action="store_true", help="speak plain HTTP")


def _release(parser: ArgumentParser) -> None:
    about = "the OPNsense release to simulate: 26.7.2, 26.1.11, 26.1.6 or 26.1"
    parser.add_argument("--release", default="26.7.2", help=about)


def _lab(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    about = "the network: a flat home, a home with VLANs and WireGuard, or a company's HA pair"
    flag("--site", choices=("home", "vlans", "pair"), help=about)
    about = "let the key have this privilege besides the usual four; repeat it for more"
    flag("--privilege", action="append", default=[], metavar="NAME", help=about)
    about = "the firewall's outbound NAT mode; hairpin needs hybrid"
    flag("--outbound-nat", choices=("automatic", "hybrid"), default="automatic", help=about)
    about = "move the firewall's web interface to this port, which frees 80 and 443 on the LAN"
    flag("--web-port", type=_port, metavar="PORT", help=about)


def _reading(read: Callable[[str], object]) -> Callable[[str], object]:
    def parse(text: str) -> object:
        try:
            # A blank would count as not given, and an unset $ID would then tear down the living cluster.
            return read(text.strip() or "(blank)")
        except ValueError as error:
            raise ArgumentTypeError(str(error)) from None

    return parse


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text} is not a port; write a number up to 65535")
    return int(text)

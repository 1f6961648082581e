"""End a pause."""

from __future__ import annotations

from argparse import Namespace

from opnsense_lb.commands.pause import switch


def main(arguments: Namespace) -> int:
    return switch("resume", arguments, {})

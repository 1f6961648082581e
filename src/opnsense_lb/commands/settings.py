"""Print the policy in force as a settings file."""

from __future__ import annotations

import json
from argparse import Namespace

import yaml

from opnsense_lb.collection import ORIGINS, quoted
from opnsense_lb.playbooks import Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import print_failure


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        """Ansible would take text with a brace for a template."""
        return self.represent_scalar("!unsafe", text) if "{" in text else self.represent_str(text)


_Dumper.add_representer(str, _Dumper.represent_text)


def main(arguments: Namespace) -> int:
    outcomes = run_playbook("policy", Target.of(arguments), should_stop=Shutdown().is_requested)
    for outcome in outcomes:
        if not outcome.failure:
            if len(outcomes) > 1:
                print(f"---\n# The host {quoted(outcome.host)}")
            print(f"# The settings in force. They came from {ORIGINS[outcome.results['origin']]}.")
            print(yaml.dump(json.loads(outcome.results["policy"]), Dumper=_Dumper, sort_keys=False), end="")
        print_failure(outcome)
    return exit_code(outcomes)

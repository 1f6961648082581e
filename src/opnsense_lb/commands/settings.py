"""Print the policy in force as a settings file."""

from __future__ import annotations

import json
from argparse import Namespace

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.writing import as_settings
from opnsense_lb.collection import ORIGINS, quoted
from opnsense_lb.playbooks import Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import print_failure


def main(arguments: Namespace) -> int:
    outcomes = run_playbook("policy", Target.of(arguments), should_stop=Shutdown().is_requested)
    for outcome in outcomes:
        if not outcome.failure:
            if len(outcomes) > 1:
                print(f"---\n# The host {quoted(outcome.host)}")
            print(f"# The settings in force. They came from {ORIGINS[outcome.results['origin']]}.")
            print(as_settings(json.loads(outcome.results["policy"])), end="")
        print_failure(outcome)
    return exit_code(outcomes)

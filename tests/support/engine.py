"""Runs the role's steps directly, in this process. tests/passes runs them through Ansible."""

import json

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps import reconcile
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.task import Task, perform
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.variables import Variables
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.tools.commands import run_command

_JSON = ("settings", "summary", "result", "overview", "explanation", "selftest", "policy", "imported")


class NoTemplates:
    def template(self, value):
        return value


class Play:
    """`results` gathers what the steps return, and `failed` is the result that ended the play."""

    def __init__(self, variables, before_step=lambda name: None):
        self.results, self.warnings, self.failed, self.last_pass = {}, [], None, None
        self.changed = []  # the names of the steps that said so
        self.task = Task(Variables(variables, NoTemplates()), self.warnings.append, self.warnings.append)
        self._before_step = before_step

    def run(self, entry_point="main", check=False):
        self.task.check_mode = check
        if entry_point == "main":
            self._pass(teardown=False)
        elif entry_point != "teardown":
            self._step(run_command, name=entry_point)
        elif self._step(run_command, name="begin_teardown"):
            self.task.check_mode = self.results["is_dry_run"]
            self._pass(teardown=True)
            self.task.check_mode = check
            if not self.failed:
                self._step(run_command, name="end_teardown")
        return self

    def _pass(self, teardown):
        try:
            if self._step(reconcile.plan, teardown=teardown):
                self.last_pass = self.task.current
                if not self.results["has_work"]:
                    self._step(reconcile.report)
                elif self._step(reconcile.claim):
                    self._step(reconcile.write_firewall)
                    written, self.failed = self.failed, None
                    self._step(reconcile.report, write_error=written["msg"] if written else "")
        finally:
            self._step(reconcile.release)

    def _step(self, step, **arguments):
        self._before_step(step.__name__)
        result = perform(step, self.task, **arguments)
        self.results |= {name: json.loads(value) if name in _JSON else value for name, value in result.items()}
        if result.get("changed"):
            self.changed.append(step.__name__)
        if result.get("failed"):
            self.failed = self.failed or result
        return not result.get("failed")

"""Runs the role's own task files through the real plugins, in this process. It stands in for Ansible's executor."""

import json
from functools import cache
from importlib import import_module
from types import SimpleNamespace

import yaml
from ansible.errors import AnsibleLookupError
from jinja2 import ChainableUndefined, Environment

from ansible_collections.opnsense_lb.kubernetes.plugins.filter.plan import plan
from support.scene import ROOT

ROLE = ROOT / "roles/opnsense_lb"
OURS = "opnsense_lb.kubernetes."
PLUGINS = f"ansible_collections.{OURS}plugins"
_KEYWORDS = {"name", "when", "register", "ignore_errors", "check_mode", "diff", "always", "tags"}

_jinja = Environment(undefined=ChainableUndefined)
_jinja.filters[f"{OURS}plan"] = plan
_jinja.filters["from_json"] = json.loads
_jinja.tests["failed"] = lambda result: bool(result.get("failed"))


class NoTemplates:
    def template(self, value):
        return value


class TaskFailedError(Exception):
    pass


@cache
def _load(name):
    return yaml.safe_load((ROLE / name).read_text())


@cache
def _compiled(expression):
    return _jinja.compile_expression(expression)


class Play:
    """`variables` ends up holding what the tasks registered. `before_task` is called with each task's name."""

    def __init__(self, variables, before_task=lambda name: None):
        self.variables, self.warnings, self.failed = dict(variables), [], None
        self._given, self._before_task = variables, before_task

    def run(self, tasks_from="main", check=False):
        try:
            self._tasks(_load(f"tasks/{tasks_from}.yml"), check)
        except TaskFailedError as error:
            self.failed = error.args[0]
        return self

    def _tasks(self, tasks, check):
        for task in tasks:
            [action] = task.keys() - _KEYWORDS
            if action == "block":
                try:
                    self._tasks(task["block"], check)
                finally:
                    self._tasks(task["always"], check)
            elif action == "ansible.builtin.import_tasks":
                self._tasks(_load(f"tasks/{task[action]}"), self._value(task.get("check_mode", check), check))
            else:
                self._task(task, action, check)

    def _task(self, task, action, check):
        result = {"skipped": True}
        if "when" not in task or self._evaluate(task["when"], check):
            self._before_task(task["name"])
            try:
                arguments = {name: self._value(each, check) for name, each in (task[action] or {}).items()}
                result = self._act(action, arguments, check)
            except AnsibleLookupError as error:
                result = {"failed": True, "msg": str(error)}
        if "register" in task:
            self.variables[task["register"]] = result
        if result.get("failed") and not task.get("ignore_errors"):
            raise TaskFailedError(result)

    def _act(self, action, arguments, check):
        if action == "ansible.builtin.set_fact":
            self.variables |= arguments
            return {}
        if action == "ansible.builtin.debug":
            return arguments
        if action == "ansible.builtin.fail":
            return {"failed": True, **arguments}
        task = SimpleNamespace(args=arguments, action=action, check_mode=check, diff=False, async_val=0, become=False)
        connection = SimpleNamespace(transport="local", _shell=SimpleNamespace(tmpdir="unused"))
        plugin = import_module(f"{PLUGINS}.action.{action.removeprefix(OURS)}").ActionModule
        running = plugin(task, connection, None, None, NoTemplates())
        running._display = SimpleNamespace(warning=self.warnings.append, display=self.warnings.append)
        return running.run(task_vars=self._given)

    def _lookup(self, name, *terms, **options):
        lookup = import_module(f"{PLUGINS}.lookup.{name.removeprefix(OURS)}").LookupModule(None, NoTemplates())
        lookup.set_options, lookup.get_option = lambda direct: None, options.get
        return lookup.run(list(terms), self._given, **options)[0]

    def _value(self, value, check):
        is_template = isinstance(value, str) and value.startswith("{{")
        return self._evaluate(value.strip("{} \n"), check) if is_template else value

    def _evaluate(self, expression, check):
        scope = {**self.variables, "lookup": self._lookup, "ansible_check_mode": check, "ansible_diff_mode": False}
        for name, template in _load("vars/main.yml").items():
            scope[name] = _compiled(template.strip("{} \n"))(scope)
        return _compiled(expression)(scope)

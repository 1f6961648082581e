"""Take the settings from what Ansible gives a task: its variables, its `environment:` and the process's."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from hashlib import sha256
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError

from ..kube.connection.kubeconfig import resolve
from ..kube.connection.kubernetes_core import SERVER_NAMES
from ..kube.connection.login import SHARED_FOLDER
from ..model import parsing
from ..model.errors import SettingsError
from ..model.records import from_plain, replace
from ..settings.reading import Given, is_blank, read_settings
from ..settings.table import (
    ACCESS_SETTINGS,
    KEPT_CHOICES,
    NOT_FOR_TEARDOWN,
    PREFIX,
    SECRETS,
    SETTINGS,
    TEARDOWN,
    VARIABLES,
    ClusterChoice,
    Settings,
)

LOCKED = "is encrypted, and no vault password opens it; give Ansible the right one, as with ANSIBLE_VAULT_PASSWORD_FILE"
_RESULT = f"{PREFIX}result"  # An earlier run of the role leaves it.
_CHART = "OPNSENSE_LB_CHART"  # The chart sets it in its pods. A setting could not tell, since files get copied.


class Variables:
    def __init__(self, variables: Mapping[str, Any], templar: Any) -> None:
        self._variables, self._templar = variables, templar

    def settings(self, teardown: bool = False, with_key: bool = True) -> Settings:
        """A variable that is not needed is not even templated. The key's may be in a vault that is locked."""
        names = {*SETTINGS, *SECRETS} if with_key else SETTINGS.keys() - {"api_key_file"}
        if teardown:
            names = names.union(TEARDOWN).difference(NOT_FOR_TEARDOWN)
            if not self._read(TEARDOWN, teardown)[0].has_firewall:
                names = names.difference(ACCESS_SETTINGS, SECRETS)
        return _unless_bad(*self._read(names, teardown))

    def only(self, names: Collection[str]) -> Settings:
        """Every other setting has its default, so a mistake in one stops nothing."""
        settings, errors = self._read(names)
        errors.pop("pools", None)  # No pool is needed, even beside other settings of the policy.
        for unknown in self._unknown():
            meant = get_close_matches(unknown.lower().removeprefix(PREFIX), VARIABLES, n=1, cutoff=0.8)
            if meant and meant[0] not in names:
                del errors[unknown]
        return _unless_bad(settings, errors)

    def usable_settings(self) -> tuple[Settings, dict[str, str]]:
        """Settings with defaults in place of bad values, and the errors by name."""
        return self._read(SETTINGS)

    def given(self, name: str) -> Given:
        """The variable, else its environment name, else its default."""
        return self._find(name) or Given(VARIABLES[name].default, PREFIX + name)

    def _read(self, names: Collection[str], teardown: bool = False) -> tuple[Settings, dict[str, str]]:
        given, failed = {}, {}
        for name in filter(names.__contains__, VARIABLES):
            try:
                if found := self._find(name):
                    given[name] = found
            except SettingsError as error:
                failed[name] = str(error)
        settings, errors = read_settings(given, teardown)
        if settings.origin == "file" and os.environ.get(_CHART):
            settings = replace(settings, origin="chart")
        return settings, self._unknown() | errors | failed

    def _unknown(self) -> dict[str, str]:
        known = [PREFIX + name for name in VARIABLES]
        unknown = sorted({name for name in self._variables if name.lower().startswith(PREFIX)} - {*known, _RESULT})
        return {name: f"{name} is not a setting; {parsing.suggestion(name, known)}" for name in unknown}

    def _find(self, name: str) -> Given | None:
        sources = [Given(self._templated(name), PREFIX + name)] if PREFIX + name in self._variables else []
        sources += [Given(os.environ.get(source), source) for source in VARIABLES[name].env]
        return next((given for given in sources if not is_blank(given.value)), None)

    def _templated(self, name: str) -> object:
        variable = PREFIX + name
        try:
            parsing.check_size(self._variables[variable])  # The templater would go through all of it.
        except ValueError as error:
            raise SettingsError(f"{variable}: {error}") from None
        try:
            return self._templar.template(self._variables[variable])
        except AnsibleError as error:
            # The error may quote the value.
            why = "" if name.startswith("api_") else f" ({error.message})"
            if "undecryptable" in str(error):
                raise SettingsError(f"{variable} {LOCKED}") from None
            raise SettingsError(f"{variable}: its template fails{why}; correct it, or tag plain text !unsafe") from None


def _unless_bad(settings: Settings, errors: Mapping[str, str]) -> Settings:
    if errors:
        raise SettingsError("\n".join(errors.values()))
    return settings


def with_cluster(settings: Settings, variables: Variables) -> Settings:
    """Choose the cluster once, so that every task of a pass, and every pass of a loop, reaches the same."""
    if not settings.has_cluster:
        return settings
    asked = (settings.kubeconfig, settings.context)
    for kept in json.loads(os.environ.get(KEPT_CHOICES, "[]")):
        if (choice := from_plain(ClusterChoice, kept)).asked == asked:
            return replace(settings, cluster=choice)
    is_by_variable = bool(
        settings.context or (settings.kubeconfig and variables.given("kubeconfig").source.startswith(PREFIX))
    )
    try:
        found = resolve(*asked, is_by_variable)
    except ValueError:  # The first task that needs the cluster says why.
        return replace(settings, cluster=ClusterChoice(asked, is_by_variable, "", ""))
    return replace(settings, cluster=ClusterChoice(asked, is_by_variable, found.context, found.cluster.server))


_KUBECONFIG = {"KUBECONFIG", "K8S_AUTH_KUBECONFIG"}


@contextmanager
def task_environment(variables: Mapping[str, Any], templar: Any) -> Iterator[None]:
    """Lay a play's `environment:` over the process's, since Ansible gives it only to modules and not to actions.

    That is safe because each task has a process of its own.
    """
    given, before = _environment_of(variables, templar), dict(os.environ)
    for name in _overruled({name for name, value in given.items() if value}):
        os.environ.pop(name, None)
    # AWS_PROFILE, say, makes the same login command give another credential.
    digest = sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:16]
    logins = before.get(SHARED_FOLDER) or constants.DEFAULT_LOCAL_TMP
    os.environ.update(given | {SHARED_FOLDER: str(Path(logins, digest) if given else logins)})
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _environment_of(variables: Mapping[str, Any], templar: Any) -> dict[str, str]:
    """The play's, then the block's, then the task's."""
    layers = variables.get("environment") or []
    merged: dict[str, str] = {}
    for layer in map(templar.template, layers if isinstance(layers, list) else [layers]):
        if isinstance(layer, Mapping):
            merged |= {str(name): str(value) for name, value in layer.items()}
    return merged


def _overruled(given: set[str]) -> Iterator[str]:
    """Names in the process's environment that would otherwise win over the play's."""
    synonyms = [set(row.env) for row in VARIABLES.values()]
    synonyms += [_KUBECONFIG, *({name, name.upper()} for name in ("https_proxy", "http_proxy", "no_proxy"))]
    yield from (name for names in synonyms if names & given for name in names)
    if given & {*_KUBECONFIG, "K8S_AUTH_CONTEXT"} and os.environ.get("K8S_AUTH_HOST"):
        yield from SERVER_NAMES

"""From the role's variables and the environment to settings, as meta/argument_specs.yml declares them.

Files in Ansible's vault.

Choose the cluster once, so that every task of a pass, and every pass of a loop, reaches the same.

A play's `environment:`. Ansible gives it only to modules, and our tasks run as actions and lookups.
"""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.module_utils.common.yaml import yaml_load
from ansible.parsing.vault import VaultLib, VaultSecretsContext, is_encrypted

from ..kube.connection.kubeconfig import resolve
from ..kube.connection.kubernetes_core import SERVER_NAMES
from ..kube.connection.login import SHARED_FOLDER
from ..model.errors import SettingsError
from ..model.records import from_plain, replace
from ..settings import parsing
from ..settings.parsing import check_size
from ..settings.table import (
    ACCESS_SETTINGS,
    KEPT_CHOICES,
    NOT_FOR_TEARDOWN,
    PREFIX,
    READERS,
    SECRETS,
    ClusterChoice,
    Given,
    Settings,
    read_values,
    settings_of,
)

LOCKED = "is encrypted, and no vault password opens it; give Ansible the right one, as with ANSIBLE_VAULT_PASSWORD_FILE"
_SPECS = Path(__file__).parents[4] / "roles/opnsense_lb/meta/argument_specs.yml"
_RESULT = f"{PREFIX}result"  # An earlier run of the role leaves it.
_CHART = "OPNSENSE_LB_CHART"  # The chart sets it in its pods. In their settings file, it would be copied with that.


@cache
def declared() -> dict[str, dict[str, Any]]:
    """Every variable of every entry point, by its name without the prefix."""
    entry_points = yaml_load(_SPECS.read_text(encoding="utf-8"))["argument_specs"].values()
    return {name.removeprefix(PREFIX): spec for each in entry_points for name, spec in each["options"].items()}


def defaults() -> dict[str, Any]:
    return {name: spec.get("default") for name, spec in declared().items()}


def environment_names(name: str) -> list[str]:
    return [each["name"] for each in declared()[name].get("env", ())]


class Variables:
    def __init__(self, variables: Mapping[str, Any], templar: Any) -> None:
        self._variables, self._templar = variables, templar

    def settings(self, teardown: bool = False, with_key: bool = True) -> Settings:
        """A variable that is not needed is not even templated. The key's may be in a vault that is locked."""
        names = {*READERS, *SECRETS} if with_key else READERS.keys() - {"api_key_file"}
        if teardown:
            own = {name for name in declared() if name.startswith("teardown_")}
            has_firewall = self._read(own, teardown)[0].has_firewall
            names = (names | own).difference(NOT_FOR_TEARDOWN, () if has_firewall else (*ACCESS_SETTINGS, *SECRETS))
        return _unless_bad(*self._read(names, teardown))

    def only(self, names: Collection[str]) -> Settings:
        """Every other setting has its default, so a mistake in one stops nothing."""
        settings, errors = self._read(names)
        errors.pop("pools", None)  # No pool is needed, even beside other settings of the policy.
        return _unless_bad(settings, errors)

    def usable_settings(self) -> tuple[Settings, dict[str, str]]:
        """Settings with defaults in place of bad values, and the errors by name."""
        return self._read(READERS)

    def _read(self, names: Collection[str], teardown: bool = False) -> tuple[Settings, dict[str, str]]:
        unset = {name: Given(value, PREFIX + name, is_default=True) for name, value in defaults().items()}
        given, failed = dict(unset), {}
        for name in filter(names.__contains__, unset):
            try:
                given[name] = self.given(name)
            except SettingsError as error:
                failed[name] = str(error)
        values, errors = read_values(given, teardown)
        settings = settings_of(read_values(unset, teardown)[0] | values, given, teardown)
        if settings.origin == "file" and os.environ.get(_CHART):
            settings = replace(settings, origin="chart")
        return settings, self._unknown() | errors | failed

    def _unknown(self) -> dict[str, str]:
        known = [PREFIX + name for name in declared()]
        unknown = sorted({name for name in self._variables if name.lower().startswith(PREFIX)} - {*known, _RESULT})
        return {name: f"{name} is not a setting; {parsing.suggestion(name, known)}" for name in unknown}

    def given(self, name: str) -> Given:
        """The variable, else its environment name, else its default. A blank value is no value."""
        variable = PREFIX + name
        try:
            check_size(self._variables.get(variable))  # The templater would go through all of it.
        except ValueError as error:
            raise SettingsError(f"{variable}: {error}") from None
        try:
            value = self._templar.template(self._variables.get(variable))
        except AnsibleError as error:
            # The error may quote the value.
            why = "" if name.startswith("api_") else f" ({error.message})"
            if "undecryptable" in str(error):
                raise SettingsError(f"{variable} {LOCKED}") from None
            raise SettingsError(f"{variable}: its template fails{why}; correct it, or tag plain text !unsafe") from None
        sources = [(variable, value), *((each, os.environ.get(each)) for each in environment_names(name))]
        for source, found in sources:
            if found is not None and not (isinstance(found, str) and not parsing.text(found)):
                return Given(found, source)
        return Given(declared()[name].get("default"), variable, is_default=True)


def _unless_bad(settings: Settings, errors: Mapping[str, str]) -> Settings:
    if errors:
        raise SettingsError("\n".join(errors.values()))
    return settings


def decrypt(saved: bytes) -> bytes:
    """In memory, with the passwords that Ansible was given. What is not encrypted comes back as it is."""
    if not is_encrypted(saved):
        return saved
    try:
        return bytes(VaultLib(VaultSecretsContext.current().secrets).decrypt(saved))
    except AnsibleError:
        raise ValueError(LOCKED) from None


def with_cluster(settings: Settings, variables: Variables) -> Settings:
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
    """Lay it over the process's for a while. A task has its process to itself."""
    given, before = _given(variables, templar), dict(os.environ)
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


def _given(variables: Mapping[str, Any], templar: Any) -> dict[str, str]:
    """The play's, then the block's, then the task's."""
    layers = variables.get("environment") or []
    templated = (templar.template(layer) for layer in (layers if isinstance(layers, list) else [layers]))
    return {str(name): str(value) for each in templated if isinstance(each, Mapping) for name, value in each.items()}


def _overruled(given: set[str]) -> Iterator[str]:
    """Names in the process's environment that would otherwise win over the play's."""
    rivals = [set(environment_names(name)) for name in declared()]
    rivals += [_KUBECONFIG, *({name, name.upper()} for name in ("https_proxy", "http_proxy", "no_proxy"))]
    yield from (name for names in rivals if names & given for name in names)
    if given & {*_KUBECONFIG, "K8S_AUTH_CONTEXT"} and os.environ.get("K8S_AUTH_HOST"):
        yield from SERVER_NAMES

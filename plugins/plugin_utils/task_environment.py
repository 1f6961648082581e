"""A play's `environment:`. Ansible gives it only to modules, and our tasks run as actions and lookups."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from ansible import constants

from ..module_utils._kube.connection.exec_plugin import SHARED_FOLDER
from ..module_utils._kube.connection.kubernetes_core import SERVER_NAMES
from .variables import declared, environment_names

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

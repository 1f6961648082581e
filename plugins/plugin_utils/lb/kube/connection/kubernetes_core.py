"""All that we use of kubernetes.core and of the package `kubernetes`. tests/dependencies names these internals."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from io import BytesIO
from types import ModuleType
from typing import Any, TypeVar

import urllib3

from ...outside import CONNECT_SECONDS

SERVER_OPTIONS = ("host", "api_key", "username", "password", "verify_ssl", "ssl_ca_cert", "cert_file", "key_file")
"""The K8S_AUTH_* options that describe one server and the login to it."""

_THEIR_OTHER_NAMES = ("validate_certs", "ca_cert", "client_cert", "client_key")
SERVER_NAMES = {f"K8S_AUTH_{name.upper()}" for name in (*SERVER_OPTIONS, *_THEIR_OTHER_NAMES)}


def _defer(name: str) -> Any:
    """Import a package, but run its `__init__.py` only when someone needs a name that is not one of its modules."""
    if not (spec := find_spec(name)):
        return import_module(name)
    package = sys.modules[name] = module_from_spec(spec)

    def load(attribute: str) -> Any:
        if find_spec(f"{name}.{attribute}"):
            return import_module(f"{name}.{attribute}")
        del vars(package)["__getattr__"]
        package.__loader__.exec_module(package)  # type: ignore[union-attr]
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load
    return package


class _StandIn(type):
    """It stands for the class or function of the same module and name, and imports that when it is called."""

    def _real(cls) -> Any:
        return getattr(import_module(cls.__module__), cls.__name__)

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        return cls._real()(*arguments, **keywords)

    def __instancecheck__(cls, value: object) -> bool:
        return cls.__module__ in sys.modules and isinstance(value, cls._real())

    def __getitem__(cls, _: object) -> type:
        return cls


@contextmanager
def _standing_in(module: str, name: str, **others: object) -> Iterator[None]:
    """For a while, importing these names from that module does not load it. Asking for any other name does."""
    stand_in = ModuleType(module)

    def withdraw() -> None:
        if sys.modules.get(module) is stand_in:
            del sys.modules[module]

    def load(attribute: str) -> Any:
        withdraw()
        return getattr(import_module(module), attribute)

    vars(stand_in).update(others, __getattr__=load, __path__=[])
    vars(stand_in)[name] = _StandIn(name, (), {"__module__": module})
    sys.modules.setdefault(module, stand_in)
    try:
        yield
    finally:
        withdraw()


def _import_only_the_client() -> None:
    """`import kubernetes` would load OAuth and WebSockets, and before release 37 every generated API and model."""
    root = _defer("kubernetes")
    root.client = _defer("kubernetes.client")
    root.client.models = _defer("kubernetes.client.models")
    root.utils = _defer("kubernetes.utils")
    if version := re.search(r'^__version__ = "(.+)"', root.__loader__.get_source("kubernetes"), re.MULTILINE):
        root.__version__ = version[1]
    # kubernetes.core reads these names too, which would run the deferred files.
    root.client.Configuration = import_module("kubernetes.client.configuration").Configuration
    with ExitStack() as stand_ins:
        if root.__version__.startswith("37."):
            # No request of ours uses these, and they would add a tenth to a pass's time and memory.
            stand_ins.enter_context(_standing_in("dateutil.parser", "parse"))
            stand_ins.enter_context(_standing_in("pydantic", "SecretStr"))
            stand_ins.enter_context(_standing_in("kubernetes.client.api_response", "ApiResponse", T=TypeVar("T")))
        root.client.ApiClient = import_module("kubernetes.client.api_client").ApiClient


# Ansible forks a worker for each task, so these imports are not left until the first request.
with warnings.catch_warnings():  # kubernetes.core turns urllib3's warnings off for the whole process.
    if "kubernetes" not in sys.modules:
        _import_only_the_client()
    from ansible_collections.kubernetes.core.plugins.module_utils.k8s import client as core
    from ansible_collections.kubernetes.core.plugins.module_utils.k8sdynamicclient import K8SDynamicClient
    from kubernetes.client import ApiClient
    from kubernetes.client.exceptions import ApiException


def auth_options() -> dict[str, Any]:
    """What K8S_AUTH_* sets, under the Python client's names."""
    return {name: value for name, value in core._create_auth_spec().items() if value not in ("", {})}


def impersonation() -> tuple[str, list[str]]:
    """The user and the groups that K8S_AUTH_* sets."""
    headers = core._create_headers()
    return headers.get("Impersonate-User", ""), headers.get("Impersonate-Group", [])


class CoreClient:
    """The client that kubernetes.core's `create_api_client` builds, without its API discovery."""

    def __init__(self, origin: str, pool: urllib3.PoolManager, headers: Mapping[str, str | list[str]]) -> None:
        # Without a key, kubernetes.core would load a kubeconfig by its own rules. Each request brings the real one.
        configuration = core._create_configuration({"host": origin, "api_key": "unused", "proxy": ""})
        configuration.api_key, configuration.refresh_api_key_hook = {}, None
        client = ApiClient(configuration)
        for name, value in headers.items():
            core._set_header(client, name, value)
        # A Configuration cannot hold a TLS context, nor in every release a SOCKS proxy or a ban on redirects.
        pool.urlopen = partial(pool.urlopen, retries=False, redirect=False)  # type: ignore[method-assign]
        client.rest_client.pool_manager = pool
        self._client = K8SDynamicClient(client, discoverer=lambda *_: None)
        self.close = pool.clear

    def send(self, method: str, path: str, body: Any, seconds: float, authorization: str) -> urllib3.BaseHTTPResponse:
        headers = {"Accept": "application/json"} | ({"Authorization": authorization} if authorization else {})
        try:
            return self._client.request(  # type: ignore[no-any-return]
                method,
                path,
                body,
                header_params=headers,
                content_type=_media_type(method, body),
                serialize=False,
                _request_timeout=(min(CONNECT_SECONDS, seconds), seconds),
            )
        except ApiException as error:
            if not error.status:
                raise urllib3.exceptions.SSLError(error.reason.removeprefix("SSLError\n")) from None
            said = error.body.encode() if isinstance(error.body, str) else error.body
            return urllib3.HTTPResponse(BytesIO(said), error.headers, error.status, decode_content=False)


def _media_type(method: str, body: Any) -> str:
    """A patch that is a whole manifest is applied on the server. Any other is a strategic merge."""
    if method != "PATCH":
        return "application/json"
    return "application/apply-patch+yaml" if body and "kind" in body else "application/strategic-merge-patch+json"

"""Read and merge kubeconfig files. A ValueError says what is wrong, but quotes no value: it may be a credential."""

from __future__ import annotations

import os
import re
from base64 import b64decode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from ansible.module_utils.common.yaml import SafeDumper, SafeLoader

T = TypeVar("T")

_TYPES = {str: "text; quote it", bool: "true or false", list: "a list", dict: "a mapping"}


def _key(name: str, kind: type = str, is_path: bool = False) -> Any:
    return field(default_factory=kind, metadata={"key": name, "type": kind, "is_path": is_path})


@dataclass(frozen=True, repr=False)
class Cluster:
    server: str = _key("server")
    ca_file: str = _key("certificate-authority", is_path=True)
    ca_data: str = _key("certificate-authority-data")
    is_insecure: bool = _key("insecure-skip-tls-verify", bool)
    tls_server_name: str = _key("tls-server-name")
    proxy_url: str = _key("proxy-url")
    extensions: list[Any] = _key("extensions", list)


@dataclass(frozen=True, repr=False)
class User:
    token: str = _key("token")
    token_file: str = _key("tokenFile", is_path=True)
    username: str = _key("username")
    password: str = _key("password")
    certificate_file: str = _key("client-certificate", is_path=True)
    certificate_data: str = _key("client-certificate-data")
    key_file: str = _key("client-key", is_path=True)
    key_data: str = _key("client-key-data")
    exec: dict[str, Any] = _key("exec", dict)
    auth_provider: dict[str, Any] = _key("auth-provider", dict)
    as_user: str = _key("as")
    as_uid: str = _key("as-uid")
    as_groups: list[str] = _key("as-groups", list)
    as_extra: dict[str, list[str]] = _key("as-user-extra", dict)
    name: str = ""
    origin: Path = Path()


@dataclass(frozen=True, repr=False)
class Exec:
    command: str = _key("command")
    arguments: list[str] = _key("args", list)
    environment: list[dict[str, str]] = _key("env", list)
    api_version: str = _key("apiVersion")
    install_hint: str = _key("installHint")
    wants_cluster: bool = _key("provideClusterInfo", bool)
    interactive_mode: str = _key("interactiveMode")


@dataclass(frozen=True)
class Context:
    cluster: str = _key("cluster")
    user: str = _key("user")


@dataclass(frozen=True, repr=False)
class _Document:
    kind: str = _key("kind")
    current_context: str = _key("current-context")
    contexts: list[Any] = _key("contexts", list)
    clusters: list[Any] = _key("clusters", list)
    users: list[Any] = _key("users", list)


@dataclass
class Kubeconfig:
    current_context: str = ""
    contexts: dict[str, Context] = field(default_factory=dict)
    clusters: dict[str, Cluster] = field(default_factory=dict)
    users: dict[str, User] = field(default_factory=dict)


class _Loader(SafeLoader):
    """YAML as Go has it: 2030-01-01 is text, and y and n are true and false."""

    bool_values: ClassVar = SafeLoader.bool_values | {"y": True, "n": False}


class _Dumper(SafeDumper):
    """It quotes what Go would not take for text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
for _each in (_Loader, _Dumper):
    _each.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("[yYnN]$"), "yYnN")


def merge(paths: Iterable[Path]) -> Kubeconfig:
    """The first file to name an entry, or a current context, wins."""
    merged = Kubeconfig()
    for path in paths:
        document = parse(_Document, read_document(path), path)
        if document.kind not in ("", "Config"):
            raise ValueError(f"{path} is another kind of manifest")
        users = _named(User, document.users, path)
        users = {name: replace(user, name=name, origin=path) for name, user in users.items()}
        merged.current_context = merged.current_context or document.current_context
        merged.contexts = _named(Context, document.contexts, path) | merged.contexts
        merged.clusters = _named(Cluster, document.clusters, path) | merged.clusters
        merged.users = users | merged.users
    return merged


def read_document(path: Path) -> Any:
    try:
        return next(yaml.load_all(read_bytes(path), _Loader), None)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"{path}{f' line {mark.line + 1}' if mark else ''} is not valid YAML") from None


def document_text(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False)


def read_bytes(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None


def pem(file: str, data: str, key: str) -> str:
    """The text that `key` or `key`-data gives. Anything around the PEM blocks may be lost."""
    if file:
        return read_bytes(file).decode("ascii", errors="ignore")
    try:
        return b64decode(data.replace("\r", "").replace("\n", ""), validate=True).decode("ascii", errors="ignore")
    except ValueError:
        raise ValueError(f"{key}-data is not base64; encode the whole file with base64") from None


def parse(kind: type[T], entry: object, origin: Path) -> T:
    """A relative path starts at the folder of the file that holds it."""
    entry = {} if entry is None else entry
    if not isinstance(entry, Mapping):
        raise ValueError(f"{origin} is not laid out as a kubeconfig")
    values = {}
    for each in fields(kind):  # type: ignore[arg-type]
        if each.metadata and (value := entry.get(each.metadata["key"])) is not None:
            if not isinstance(value, each.metadata["type"]):
                raise ValueError(f"{each.metadata['key']} in {origin} must be {_TYPES[each.metadata['type']]}")
            values[each.name] = beside(origin, value) if value and each.metadata["is_path"] else value
    return kind(**values)


def beside(origin: Path, path: str) -> str:
    return os.path.normpath(origin.absolute().parent / path)


def _named(kind: type[T], entries: list[Any], origin: Path) -> dict[str, T]:
    word, found = kind.__name__.lower(), {}
    for entry in entries:
        name = (entry.get("name") or "") if isinstance(entry, dict) else None
        if not isinstance(name, str):
            raise ValueError(f"each {word} in {origin} needs a name that is text; quote it")
        if name in found:
            raise ValueError(f'{origin} has the {word} "{name}" twice')
        found[name] = parse(kind, entry.get(word), origin)
    return found

"""Which cluster the settings led to. It is kept, so that a later `kubectl config use-context` changes nothing.

The role's variables, checked. Their names, defaults and environment names are in meta/argument_specs.yml.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from ..model.cluster import FINALIZER_PREFIX
from ..model.errors import SettingsError, quoted
from ..model.ownership import ID, NAME, Owner, selftest_owner
from ..model.pool import Pool
from ..model.records import Record
from . import parsing
from .parsing import check_size
from .policy import POLICY_NAMES, SHARED_ADDRESS, Comparison, Origin, Policy
from .pools import read_dns_domains, read_namespaces, read_pools, single_address_pool
from .selectors import DNS_NAME, LABEL, selector_text

KEPT_CHOICES = "OPNSENSE_LB_KEPT_CLUSTERS"
"""The environment name under which a command hands the choices of one playbook to its next."""


class ClusterChoice(Record):
    asked: tuple[str, ...]  # the settings kubeconfig and context
    is_by_variable: bool
    context: str  # empty where no kubeconfig is used
    server: str  # empty if the kubeconfig could not be used

    def __str__(self) -> str:
        return f'the context "{self.context}" at {self.server}' if self.context else f"the cluster at {self.server}"


PREFIX = "opnsense_lb_"
SECRETS = ("api_key", "api_secret")
CLUSTER_SETTINGS = ("class", "kubeconfig", "context")  # They lead to our objects in the cluster.
ACCESS_SETTINGS = ("url", "api_key_file", "secret_name", "secret_namespace", "ca_file", "fingerprint", "validate_certs")
NOT_FOR_TEARDOWN = ("pools", "namespaces")  # It hands nothing out, and leaves no namespace behind.
NO_POOL = "there is no pool; list one, or set VIP_POOL=203.0.113.10-203.0.113.20"


class Given(Record):
    """A value as it was typed, and the variable or environment name that it came from."""

    value: object
    source: str
    is_default: bool = False


class Teardown(Record):
    confirmed: bool
    id: str  # given when the cluster is gone
    without_firewall: bool


class Settings(Policy, kw_only=True):
    """The policy, and what concerns this runner alone. Holds no secret, so it is safe in a fact or a log."""

    url: str
    api_key_file: str
    secret_name: str
    secret_namespace: str
    ca_file: str
    fingerprint: str
    validate_certs: bool
    load_balancer_class: str
    kubeconfig: str
    context: str
    lease_namespace: str
    lease_name: str
    lock_seconds: int
    interval: int
    replace_settings: bool
    teardown: Teardown | None = None
    cluster: ClusterChoice | None = None
    origin: Origin | None = None  # None: the runner has no policy of its own
    left_to_record: tuple[str, ...] = ()  # the names of the settings that it takes from the recorded policy
    comparison: Comparison | None = None  # known once a pass has read the record
    previous_policy: Policy | None = None  # what was recorded before this pass, if that differs

    @property
    def has_cluster(self) -> bool:
        return not (self.teardown and self.teardown.id)

    @property
    def has_firewall(self) -> bool:
        return not (self.teardown and self.teardown.without_firewall)

    @property
    def finalizer(self) -> str:
        return finalizer_of(self.load_balancer_class)

    @property
    def publishing_finalizer(self) -> str:
        return publishing_finalizer_of(self.load_balancer_class)

    @property
    def lock_name(self) -> str:
        return _object_for(self.load_balancer_class, "lock")

    @property
    def state_name(self) -> str:
        return _object_for(self.load_balancer_class, "state")

    @property
    def record_name(self) -> str:
        return _object_for(self.load_balancer_class, "settings")

    @property
    def leader_name(self) -> str:
        return self.lease_name or _object_for(self.load_balancer_class, "leader")

    def owner(self, cluster_id: str) -> Owner:
        """A teardown also removes what a killed selftest left."""
        return Owner(
            self.name, cluster_id, (*self.adopt, selftest_owner(cluster_id).id) if self.teardown else self.adopt
        )

    def serves(self, service: str) -> bool:
        """Whether NAMESPACE/NAME is this runner's to change. What belongs to no one Service ("") always is."""
        return not service or not self.namespaces or service.partition("/")[0] in self.namespaces


def read_settings(given: Mapping[str, Given], teardown: bool = False) -> Settings:
    """Raise one SettingsError that names every value that cannot be used."""
    values, errors = read_values(given, teardown)
    if errors:
        raise SettingsError("\n".join(errors.values()))
    return settings_of(values, given, teardown)


def read_policy(recorded: Mapping[str, object], defaults: Mapping[str, object]) -> Policy:
    """From what `spelled` gave. Raise ValueError."""
    if unknown := sorted(recorded.keys() - POLICY_NAMES):
        raise ValueError(f"{quoted(unknown[0])} is no setting that this version of opnsense-lb records")
    values = {}
    for name in POLICY_NAMES:
        try:
            check_size(recorded.get(name))
            values[name] = READERS[name](recorded.get(name, defaults[name]))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return Policy(**values)


def read_values(given: Mapping[str, Given], teardown: bool = False) -> tuple[dict[str, Any], dict[str, str]]:
    """The values that can be used and the errors for those that cannot, both by name."""
    readers = READERS | ({"pools": single_address_pool} if given["pools"].source == "VIP" else {})
    readers |= {"pools": lambda _: ()} if given["pools"].is_default else {}
    readers |= _TEARDOWN_READERS if teardown else {}
    values: dict[str, Any] = {}
    errors = {}
    for name, read in readers.items():
        try:
            check_size(given[name].value)
            values[name] = read(given[name].value)
        except ValueError as error:
            errors[name] = f"{given[name].source}: {error}"
    if given["pools"].is_default and not teardown and (sources := _policy_sources(given)):
        errors["pools"] = f"{PREFIX}pools: {NO_POOL}. Or, to use the settings in force, unset {', '.join(sources)}"
    if values.get("teardown_id") and values.get("teardown_without_firewall"):
        errors["teardown_id"] = "with both the cluster and the firewall gone there is nothing to remove; name one"
    for purpose in ("lock", "state") if "class" in values else ():
        if values.get("lease_name") == _object_for(values["class"], purpose):
            source, name = given["lease_name"].source, values.pop("lease_name")
            errors["lease_name"] = f'{source}: "{name}" is the {purpose} Lease; choose another'
    return values, errors


def settings_of(values: Mapping[str, Any], given: Mapping[str, Given], teardown: bool = False) -> Settings:
    named = {"load_balancer_class" if name == "class" else name: values[name] for name in READERS}
    if teardown:
        asked = (values[f"teardown_{name}"] for name in Teardown.__struct_fields__)
        unset = tuple(name for name in POLICY_NAMES if given[name].is_default and name not in NOT_FOR_TEARDOWN)
        return Settings(**named, teardown=Teardown(*asked), left_to_record=unset)
    if given["pools"].is_default:
        return Settings(**named, left_to_record=POLICY_NAMES)
    is_by_variable = any(source.startswith(PREFIX) for source in _policy_sources(given))
    return Settings(**named, origin="file" if is_by_variable else "environment")


def _policy_sources(given: Mapping[str, Given]) -> list[str]:
    return [given[name].source for name in POLICY_NAMES if not given[name].is_default]


def finalizer_of(load_balancer_class: str) -> str:
    # A class may go without a domain. A finalizer may not.
    return ("" if "/" in load_balancer_class else "opnsense.org/") + load_balancer_class


def publishing_finalizer_of(load_balancer_class: str) -> str:
    return FINALIZER_PREFIX + _as_name(load_balancer_class)[-63:].lstrip("-")


def _object_for(load_balancer_class: str, purpose: str) -> str:
    return f"{_as_name(load_balancer_class)}-{purpose}"


def _as_name(load_balancer_class: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", load_balancer_class.lower())


def read_url(value: object) -> str:
    typed = parsing.text(value)
    if not typed:
        return ""
    if "@" in typed:
        raise ValueError(f"holds a user name or password; remove it, and set {PREFIX}api_key_file")
    if typed.count(":") > 1 and not set("/[") & set(typed):
        typed = f"[{typed}]"
    try:
        url = urlsplit(typed if "://" in typed else f"https://{typed}")
        usable = url.scheme in ("http", "https") and re.fullmatch(r"[-\w.:]+", url.hostname or "") and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError(f"{quoted(value)} is not a URL; write https://firewall.example.org or https://192.0.2.1:8443")
    # People paste what the browser shows. Any other path is a reverse proxy's prefix.
    prefix = re.sub(r"/(api|ui|index\.php)(/.*)?$", "", url.path, flags=re.IGNORECASE).rstrip("/")
    return f"{url.scheme}://{url.netloc.lower()}{prefix}"


def read_fingerprint(value: object) -> str:
    typed = parsing.text(value).lower()
    digits = re.sub(r"^sha-?256( fingerprint)?[:= ]|[:\s]", "", typed)
    if typed and not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise ValueError(f"{quoted(value)} is not a SHA-256 fingerprint; write its 64 hex digits, colons or not")
    return digits


def read_id(value: object) -> str:
    return _matching(ID, "a cluster's ID; copy it from a description, opnsense-lb:NAME:ID", lower=True)(value)


def _matching(pattern: str, what: str, lower: bool = False) -> Callable[[object], str]:
    def read(value: object) -> str:
        typed = parsing.name(value).lower() if lower else parsing.name(value)
        if typed and not re.fullmatch(pattern, typed, re.ASCII):
            raise ValueError(f"{quoted(value)} is not {what}")
        return typed

    return read


def _pools(value: object) -> tuple[Pool, ...]:
    if not value:
        raise ValueError(NO_POOL)
    if isinstance(value, Mapping) and list(value) == [SHARED_ADDRESS] and isinstance(value[SHARED_ADDRESS], str):
        return single_address_pool(value[SHARED_ADDRESS])
    return read_pools(value)


def _reflection(value: object) -> str:
    # YAML reads on and off as true and false, and the firewall's own word for on is purenat.
    others = dict.fromkeys(("true", "on", "yes", "enabled", "purenat"), "enable")
    others |= dict.fromkeys(("false", "off", "no", "disabled"), "disable")
    return parsing.choice(others.get(parsing.text(value).lower(), value), ("default", "enable", "disable"))


_object_name = _matching(DNS_NAME, "a Kubernetes name; write letters, digits, dots and -", lower=True)

READERS: dict[str, Callable[[object], Any]] = {
    "url": read_url,
    "api_key_file": parsing.text,
    "secret_name": _object_name,
    "secret_namespace": _object_name,
    "ca_file": parsing.text,
    "fingerprint": read_fingerprint,
    "validate_certs": parsing.flag,
    "class": _matching(LABEL, "a load balancer class; write one such as opnsense.org/opnsense-lb"),
    "default_class": parsing.flag,
    "pools": _pools,
    "replace_settings": parsing.flag,
    "renumber": parsing.flag,
    "name": _matching(NAME, "a cluster's name; write up to 32 letters, digits, dots, - and _", lower=True),
    "adopt": lambda value: tuple(sorted(set(map(read_id, parsing.words(value))))),
    "namespaces": read_namespaces,
    "node_selector": selector_text,
    "kubeconfig": parsing.text,
    "context": parsing.name,
    "lease_namespace": _object_name,
    "lease_name": _object_name,
    "lock_seconds": parsing.seconds,
    "interval": parsing.seconds,
    "firewall_pass": lambda value: parsing.choice(value, ("rule", "pass", "manual")),
    "reflection": _reflection,
    "keep_address_in_outage": parsing.flag,
    "outage_seconds": lambda value: parsing.seconds(value, least=0),
    "live_tables": parsing.flag,
    "clear_states": parsing.flag,
    "verify": parsing.flag,
    "ready_condition": parsing.flag,
    "ha_sync": parsing.flag,
    "health_checks": parsing.flag,
    "health_check_port": parsing.port,
    "hairpin": parsing.flag,
    "dns_domains": lambda value: read_dns_domains(value or ()),
}

_TEARDOWN_READERS: dict[str, Callable[[object], Any]] = {
    **{name: lambda _: () for name in NOT_FOR_TEARDOWN},
    "teardown_confirmed": parsing.flag,
    "teardown_id": read_id,
    "teardown_without_firewall": parsing.flag,
}

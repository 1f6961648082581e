"""The table of settings. Each field with a `Form` is the variable opnsense_lb_FIELD; forms.py says how to write one.

A setting that decides what is served, or how, goes in `Policy`. One that concerns a single runner goes in `Settings`.
`make docs` generates the role's argument_specs.yml, the chart's schema and the reference from this file.
"""

from __future__ import annotations

import re
from functools import cached_property
from typing import Annotated, Literal

from ..model import ownership, parsing
from ..model.addresses import AddressSet
from ..model.cluster import DEFAULT_CLASS, FINALIZER_PREFIX
from ..model.ownership import Owner, selftest_owner
from ..model.records import Record, replace
from ..model.site import GLOBAL_IPV6
from .access_forms import CLASS, FINGERPRINT, NAMESPACE, OBJECT_NAME, URL
from .domains import DNS_DOMAINS, DnsDomain
from .forms import (
    AUTO,
    FLAG,
    NAME,
    PATH,
    PORT,
    SECONDS,
    SECONDS_OR_ZERO,
    STRING,
    STRINGS,
    TEXT,
    Auto,
    Form,
    Setting,
    matching,
    one_of,
    settings_in,
)
from .namespaces import NAMESPACES
from .pools import POOLS, Pool
from .selectors import NODE_SELECTOR

PREFIX = "opnsense_lb_"
CLUSTER_SETTINGS = ("class", "kubeconfig", "context")  # They lead to our objects in the cluster.
ACCESS_SETTINGS = ("url", "api_key_file", "secret_name", "secret_namespace", "ca_file", "fingerprint", "validate_certs")
NOT_FOR_TEARDOWN = ("pools", "namespaces")  # A teardown hands out no address, and covers every namespace.

KEPT_CHOICES = "OPNSENSE_LB_KEPT_CLUSTERS"
"""The environment name under which a command hands the `ClusterChoice`s of one playbook to its next."""

USE_A_SECRET = "put the API key in a Secret, and name that in settings.secret_name"
_OWN_CLUSTER = "remove it, since the pod serves its own cluster"
_USE_A_VALUE = "put the certificate in caCertificate"

read_id = matching(ownership.ID, "a cluster's ID; copy it from a description, opnsense-lb:NAME:ID")


def _ids(value: object) -> tuple[str, ...]:
    return tuple(sorted(set(map(read_id, parsing.words(value)))))


def _reflection(value: object) -> str:
    # YAML reads on and off as true and false, and the firewall's own word for on is purenat.
    others = dict.fromkeys(("true", "on", "yes", "enabled", "purenat"), "enable")
    others |= dict.fromkeys(("false", "off", "no", "disabled"), "disable")
    return parsing.choice(others.get(parsing.text(value).lower(), value), _REFLECTIONS)


_REFLECTIONS = ("default", "enable", "disable")
_CLUSTER_NAME = Form(
    matching(ownership.NAME, "a cluster's name; write up to 32 letters, digits, dots, - and _"), STRING
)


class Policy(Record, kw_only=True):
    """These are recorded in the cluster, so none may say how the firewall or the cluster is reached."""

    pools: Annotated[tuple[Pool, ...], POOLS, Setting(env=("VIP", "VIP_POOL"))] = ()
    """The pools that addresses come from. Without any, the settings in force are used. Bare addresses, as in
    `VIP_POOL`, make one pool. `VIP`, or `{vip: ADDRESS}` in a file, gives one address that all Services share."""
    default_class: Annotated[bool, FLAG] = False
    """Also serve LoadBalancer Services that have no class."""
    renumber: Annotated[bool, FLAG] = False
    """Give a Service a new address if its present one is no longer in any pool."""
    name: Annotated[str, _CLUSTER_NAME, Setting(env=("OPNSENSE_LB_NAME",))] = "k8s"
    """This cluster's name on the firewall. Clusters that share a firewall need different names."""
    adopt: Annotated[tuple[str, ...], Form(_ids, STRINGS)] = ()
    """After you rebuild a cluster, the old one's ID. Its objects on the firewall become this cluster's."""
    namespaces: Annotated[tuple[str, ...], NAMESPACES, Setting(env=("WATCH_NAMESPACE",))] = ()
    """Serve only these namespaces, and leave the rules of the others alone."""
    node_selector: Annotated[str, NODE_SELECTOR] = ""
    """Send traffic only to nodes with these labels, written as for `kubectl -l` or as a mapping."""
    firewall_pass: Annotated[str, one_of("rule", "pass", "manual")] = "rule"
    """`rule` adds a pass rule after your own filter rules. `pass` skips the filter, and with it every blocklist. With
    `manual`, you write the pass rule."""
    reflection: Annotated[str, replace(one_of(*_REFLECTIONS), read=_reflection)] = "default"
    """NAT reflection for outside addresses: `enable`, `disable`, or `default` to follow the firewall's setting."""
    hairpin: Annotated[Auto, AUTO] = "auto"
    """Let clients and pods on the nodes' own subnet reach the Services."""
    dns_domains: Annotated[tuple[DnsDomain, ...], DNS_DOMAINS] = ()
    """The domains in which Services may have host names. An entry is a domain, or a mapping with `name` and
    `namespaces`."""
    keep_address_in_outage: Annotated[bool, FLAG] = False
    """Keep the Services' status while the firewall's API is down. Turn it on if DNS records follow the status."""
    outage_seconds: Annotated[int, SECONDS_OR_ZERO] = 30
    """How long the loop lets the firewall's API be down before it empties the status."""
    ready_condition: Annotated[bool, FLAG] = False
    """Give each Service a `Ready` condition, which is `False` while it is pending or degraded."""
    live_tables: Annotated[Auto, AUTO] = "auto"
    """When a Service's nodes change, edit the packet filter's table without a reload."""
    clear_states: Annotated[Auto, AUTO] = "auto"
    """End connections when their node dies, their port forward goes, or their client is no longer allowed."""
    verify: Annotated[Auto, AUTO] = "auto"
    """Check that the packet filter has loaded what was saved."""
    health_checks: Annotated[Auto, AUTO] = "auto"
    """Have the loop probe each node's kube-proxy, and take out a node that fails."""
    health_check_port: Annotated[int, PORT] = 10256
    """The port on which kube-proxy serves `/healthz`."""
    ha_sync: Annotated[Auto, AUTO] = "auto"
    """Put virtual IPs in their interface's CARP group, and sync the backup firewall after each change."""

    @cached_property
    def pooled(self) -> AddressSet:
        """The addresses of all pools. While a pool's prefix is not known, any global one may be among them."""
        return AddressSet.of(
            [*(pool.addresses for pool in self.pools), *[GLOBAL_IPV6] * any(pool.lacks_prefix for pool in self.pools)]
        )


class Settings(Policy, kw_only=True):
    """The policy, and what concerns this runner alone. It holds no secret, so it is safe in a fact or a log."""

    api_key_file: Annotated[str, PATH, Setting(env=("OPNSENSE_API_KEY_FILE",), not_in_chart=USE_A_SECRET)] = ""
    """The file that you download from OPNsense, with a `key=` and a `secret=` line."""
    secret_name: Annotated[str, OBJECT_NAME, Setting(env=("OPNSENSE_SECRET_NAME",))] = ""
    """A Secret with `key` and `secret` (or `apiKey` and `apiSecret`), and optionally `url`. It wins over any other
    key."""
    secret_namespace: Annotated[str, NAMESPACE, Setting(env=("OPNSENSE_SECRET_NAMESPACE",))] = "default"
    """The Secret's namespace."""
    url: Annotated[str, URL, Setting(env=("OPNSENSE_URL",))] = ""
    """The firewall's web interface. It wins over the Secret's `url`."""
    ca_file: Annotated[str, PATH, Setting(env=("OPNSENSE_CA_FILE",), not_in_chart=_USE_A_VALUE)] = ""
    """The authority that signed the firewall's certificate, if the system does not trust it."""
    fingerprint: Annotated[str, FINGERPRINT, Setting(env=("OPNSENSE_FINGERPRINT",))] = ""
    """Trust only the certificate with this SHA-256 fingerprint. It overrides the other TLS settings."""
    validate_certs: Annotated[bool, FLAG, Setting(env=("OPNSENSE_VALIDATE_CERTS",))] = True
    """Whether to check the firewall's certificate."""
    load_balancer_class: Annotated[str, CLASS, Setting(name="class", env=("LOAD_BALANCER_CLASS",))] = DEFAULT_CLASS
    """The `loadBalancerClass` of the Services to serve."""
    kubeconfig: Annotated[str, TEXT, Setting(env=("KUBECONFIG",), not_in_chart=_OWN_CLUSTER)] = ""
    """The kubeconfig, or several with colons between them."""
    context: Annotated[str, NAME, Setting(not_in_chart=_OWN_CLUSTER)] = ""
    """The kubeconfig's context, if not the current one."""
    lease_namespace: Annotated[str, NAMESPACE, Setting(env=("LEASE_NAMESPACE",))] = "kube-system"
    """The namespace of the Lease on which the loop elects its leader."""
    lease_name: Annotated[str, OBJECT_NAME, Setting(env=("LEASE_NAME",))] = ""
    """The name of the leader's Lease, if it is not to be named after the class."""
    lock_seconds: Annotated[int, SECONDS] = 60
    """How long a pass's lock lasts unless it is renewed. Reading the firewall may take half of this, and each write all
    of it. Raise it for a slow firewall."""
    interval: Annotated[int, SECONDS] = 60
    """Seconds between the loop's passes while nothing changes in the cluster."""
    replace_settings: Annotated[bool, FLAG] = False
    """Put these settings in force even if the settings in force outrank them. A loop does so once for each start."""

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

    @cached_property
    def finalizer(self) -> str:
        return finalizer_of(self.load_balancer_class)

    @cached_property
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


class ApiKey(Record):
    """These stay out of `Settings`. A step asks for them when it connects."""

    api_key: Annotated[str, TEXT, Setting(env=("OPNSENSE_API_KEY",), not_in_chart=USE_A_SECRET)] = ""
    """The API key. It wins over the key file."""
    api_secret: Annotated[str, TEXT, Setting(env=("OPNSENSE_API_SECRET",), not_in_chart=USE_A_SECRET)] = ""
    """The API key's secret."""


class CommandOptions(Record):
    """Each name starts with the role's entry point that takes it. That command asks for the value itself."""

    explain_service: Annotated[str, TEXT] = ""
    """For `explain.yml`. The Service to explain, as `NAMESPACE/NAME`."""
    selftest_address: Annotated[str, TEXT] = ""
    """For `selftest.yml`. An unused address, in a pool or on a subnet of the firewall."""
    selftest_confirmed: Annotated[bool, FLAG] = False
    """For `selftest.yml`. Go ahead. Without it, the playbook only shows what it would make."""
    pause_reason: Annotated[str, TEXT] = ""
    """For `pause.yml`. The reason, in up to 500 characters."""


class Teardown(Record):
    """The variables opnsense_lb_teardown_*."""

    confirmed: Annotated[bool, FLAG] = False
    """For `teardown.yml`. Go ahead. Without it, the playbook only shows what it would remove."""
    id: Annotated[str, Form(read_id, STRING)] = ""
    """For `teardown.yml`, if the cluster is gone for good. Remove the objects with this ID from the firewall."""
    without_firewall: Annotated[bool, FLAG] = False
    """For `teardown.yml`, if the firewall is gone for good. Only release the Services."""


class ClusterChoice(Record):
    """Which cluster the settings led to. It is kept, so that a later `kubectl config use-context` changes nothing."""

    asked: tuple[str, ...]  # the settings kubeconfig and context
    is_by_variable: bool
    context: str  # empty where no kubeconfig is used
    server: str  # empty if the kubeconfig could not be used

    def __str__(self) -> str:
        return f'the context "{self.context}" at {self.server}' if self.context else f"the cluster at {self.server}"


Origin = Literal["environment", "file", "chart"]
"""Where a policy comes from, from the lowest rank to the highest."""


class SettingDifference(Record):
    setting: str
    in_force: str
    given: str

    def __str__(self) -> str:
        return f"{self.setting}: {self.in_force} -> {self.given}"


class Comparison(Record):
    """How a runner's policy stands to the one that is recorded in the cluster."""

    record: Literal["present", "absent", "damaged", "forbidden"]
    origin: Origin | None = None  # the recorded one
    differences: tuple[SettingDifference, ...] = ()
    refusal: str = ""  # why a pass may not use this policy
    to_record: bool = False


# The rows by name, without the prefix.
POLICY = settings_in(Policy)
SETTINGS = settings_in(Settings) | POLICY
SECRETS = settings_in(ApiKey)
TEARDOWN = settings_in(Teardown, prefix="teardown_")
VARIABLES = SECRETS | SETTINGS | settings_in(CommandOptions) | TEARDOWN


def finalizer_of(load_balancer_class: str) -> str:
    # A finalizer must have a domain, which a class need not.
    return ("" if "/" in load_balancer_class else "opnsense.org/") + load_balancer_class


def publishing_finalizer_of(load_balancer_class: str) -> str:
    return FINALIZER_PREFIX + _as_name(load_balancer_class)[-63:].lstrip("-")


def _object_for(load_balancer_class: str, purpose: str) -> str:
    return f"{_as_name(load_balancer_class)}-{purpose}"


def _as_name(load_balancer_class: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", load_balancer_class.lower())

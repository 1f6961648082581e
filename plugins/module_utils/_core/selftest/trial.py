"""A made-up cluster with one Service. An ordinary plan for it makes one object of each kind that is on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..config import parsing
from ..config.settings import PREFIX, Settings, Teardown
from ..diagnosis.address_users import Survey, answering
from ..failures import SettingsError
from ..ipam.pool_placement import placed
from ..model.addresses import Address, AddressSet, parse_address
from ..model.claims import read_claim
from ..model.cluster import Cluster, Service, ServicePort, ServiceState, Use
from ..model.hostnames import DnsDomain
from ..model.ownership import selftest_owner
from ..model.pool import Pool
from ..planning.plan import Plan
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward

_SERVICE, _HOST = "opnsense-lb/selftest", "opnsense-lb-selftest"
_DISCARD_PORT = 9
# Reserved for documentation, so no real machine has them.
_CLIENTS = {4: "198.51.100.255/32", 6: "2001:db8:ffff::ffff/128"}
_SPARE_BACKENDS = {4: "198.51.100.254", 6: "2001:db8:ffff::fffe"}


@dataclass(frozen=True)
class Trial:
    settings: Settings
    cluster: Cluster

    @property
    def interface(self) -> str:
        return self.settings.pools[0].interface

    def torn_down(self) -> Trial:
        """A teardown tries every kind, so it also finds what a selftest with other settings left."""
        settings = replace(self.settings, teardown=Teardown(confirmed=True, id="", without_firewall=False))
        return Trial(settings, replace(self.cluster, services=()))


def with_other_backends(plan: Plan, family: int) -> Plan:
    """Its live table gains one backend and loses the rest, and nothing is saved."""
    goals = tuple(replace(each, backends=(_SPARE_BACKENDS[family],)) for each in plan.pf.tables)
    return replace(plan, pf=replace(plan.pf, tables=goals))


def read_address(given: object) -> Address:
    if not (address := parse_address(parsing.text("" if given is None else given))):
        raise SettingsError(
            f"--address ({PREFIX}selftest_address): give one unused IP address, with no prefix, such as 203.0.113.99"
        )
    return address


def trial_of(settings: Settings, cluster: Cluster, firewall: Firewall, survey: Survey, address: Address) -> Trial:
    """The real cluster's objects are someone else's to it, so it can neither touch them nor take their address."""
    owner = selftest_owner(cluster.id)
    pool = Pool("selftest", AddressSet.of([address]), _interface_of(address, settings, firewall))
    domains = tuple(DnsDomain(each.name) for each in (settings.dns_domains or ())[:1])
    service = Service(
        ServiceState(_SERVICE, uid="selftest"),
        created="",
        ports=(ServicePort(_DISCARD_PORT, "tcp", _DISCARD_PORT),),
        families=(address.version,),
        addresses=str(address),
        source_ranges=(_CLIENTS[address.version],),
        hostnames=" ".join(f"{_HOST}.{each.name}" for each in domains),
    )
    uses = (*cluster.uses, *_uses(settings, cluster, firewall, survey))
    return Trial(
        replace(settings, name=owner.name, pools=(pool,), dns_domains=domains, adopt=(), namespaces=()),
        Cluster(owner.id, (service,), cluster.nodes, uses=uses, now=cluster.now),
    )


def _uses(settings: Settings, cluster: Cluster, firewall: Firewall, survey: Survey) -> Iterator[Use]:
    states = [each.current for each in cluster.services]
    held = [
        *(each for state in states for each in (*state.addresses, *read_claim(state.claim, state.uid))),
        *(each.frontend for each in firewall.of(PortForward)),
        *(each for remembered in cluster.memory.addresses for each in remembered.frontends),
        *(each.address for pool in settings.pools for each in pool.reservations),
    ]
    yield Use(AddressSet.of(each for each in held if isinstance(each, Address)), "held or kept for a Service")
    yield Use(
        AddressSet.of(answering(survey, firewall, cluster.nodes)), "another machine's, by the firewall's ARP table"
    )
    yield from (Use(each.addresses, each.what) for each in survey.uses)


def _interface_of(address: Address, settings: Settings, firewall: Firewall) -> str:
    pooled = (placed(pool, firewall).interface for pool in settings.pools if address in pool.addresses)
    near = (name for name, each in firewall.overview.items() if any(address in subnet for subnet in each.subnets))
    if not (interface := next(pooled, "") or next(near, "")):
        raise SettingsError("The address is in no pool and on no subnet of the firewall. Give an unused one that is.")
    return interface

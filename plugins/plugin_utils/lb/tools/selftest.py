"""Make, read back and remove the objects of one made-up Service, with the code that a pass uses.

The report is meant to be posted in public, so nothing in it may tell where the firewall is.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from urllib.parse import urlsplit

from ..allocate.placement import placed
from ..allocate.space import AddressSpace
from ..kinds.firewall import Firewall, Resource
from ..kinds.port_forward import PortForward
from ..kinds.registry import KINDS
from ..kinds.virtual_ip import live_addresses
from ..kube.api import Api
from ..kube.lock import Lock, new_identity
from ..model import parsing
from ..model.addresses import AddressSet, parse_address
from ..model.cluster import Cluster, Service, ServicePort, ServiceState, Use, read_claim
from ..model.errors import ClusterError, PassError, SettingsError, SetupError, error_of
from ..model.notices import Notice
from ..model.ownership import selftest_owner
from ..model.records import Address, Record, replace
from ..model.site import Survey
from ..opnsense.apply import apply
from ..opnsense.client import Client
from ..opnsense.deadline import Deadline
from ..opnsense.endpoints import OVERVIEW
from ..opnsense.read import read_unloaded
from ..opnsense.survey import read_survey
from ..outside import outside
from ..plan.types import Outcome, Plan
from ..settings.domains import DnsDomain
from ..settings.pools import Pool
from ..settings.table import PREFIX, Settings, Teardown
from ..steps.credentials import find_access
from ..steps.read import read_and_plan
from ..steps.variables import Variables
from .doctor_pools import answering
from .live_lists import save_live_lists
from .observation import Observation, both_sides, observation_of
from .output import SelftestReport, SelftestStep

# Wider than an address, so that one with a port, a prefix or a zone, or one cut short, goes too.
_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){2,3}|(?<![\w:])[0-9a-f]*(?::[0-9a-f]*){2,}(?![\w:])", re.IGNORECASE)
_RELEASE = re.compile(r"(OPNsense \d+\.\d+\.\d+(?!\.?\d))")  # which looks like an address that is cut short
_URL = re.compile(r"\b[a-z]+://[^\s\"']*[^\s\"'.,:]", re.IGNORECASE)

_SERVICE, _HOST = "opnsense-lb/selftest", "opnsense-lb-selftest"
# They fold into one range that is moved. Port 9 discards, and 8 and 10 are unassigned.
_PORTS = (ServicePort(9, "tcp", 8), ServicePort(10, "tcp", 9))
_DENIED = "sshlockout"  # an alias that OPNsense brings along
# Reserved for documentation, so no real machine has them.
_CLIENTS = {4: "198.51.100.255/32", 6: "2001:db8:ffff::ffff/128"}
_SPARE_BACKENDS = {4: "198.51.100.254", 6: "2001:db8:ffff::fffe"}


class Trial(Record):
    """A made-up cluster. An ordinary plan for it makes one object of each kind that is on."""

    settings: Settings
    cluster: Cluster

    def torn_down(self) -> Trial:
        """A teardown tries every kind, so it also finds what a selftest with other settings left."""
        settings = replace(self.settings, teardown=Teardown(confirmed=True, id="", without_firewall=False))
        return Trial(settings, replace(self.cluster, services=()))


class Selftest:
    def __init__(self, api: Api, settings: Settings, variables: Variables, address: Address) -> None:
        self._settings, self._variables, self._address = settings, variables, address
        self._access = access = find_access(settings, variables, api)
        self._lock = Lock(api, settings, new_identity())
        self._steps: list[SelftestStep] = []
        hosts = (urlsplit(url).hostname or "" for url in (access.url, api.host))
        domains = (domain.name for domain in settings.dns_domains or ())
        self._private = [access.api_key, access.api_secret, *hosts, *domains]

    def redacted(self, text: str) -> str:
        """Without addresses, URLs and private names. The firewall's own messages may quote any of them."""
        text = _URL.sub("[url]", text)
        for name in sorted(filter(None, self._private), key=len, reverse=True):
            text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", "[name]", text, flags=re.IGNORECASE)
        parts = _RELEASE.split(text)
        return "".join(part if _RELEASE.fullmatch(part) else _ADDRESS.sub("[address]", part) for part in parts)

    def dry_run(self) -> SelftestReport:
        """Say what `run` would make, or raise why it would not."""
        return self._prepare()[1]

    def run(self, say: Callable[[str], None]) -> SelftestReport:
        self._lock.take(say)
        is_all_applied = False
        try:
            trial, report, real = self._prepare()
            self._lock.renew(about_to_save=True)  # So the next pass applies whatever a killed selftest has saved.
            if real.state.pf.differences:  # Its reloads put each live table back to its saved list.
                save_live_lists(self._access, self._lock, self._settings.owner(real.id))
            try:
                self._make(trial)
            finally:
                is_removed = self._step("remove", lambda: self._write(trial.torn_down()))
                is_gone = self._step("see that nothing is left", lambda: self._check_gone(trial))
                is_all_applied = real.unapplied == "no" and is_removed and is_gone
        finally:
            self._lock.release(all_applied=is_all_applied)
        return replace(report, steps=tuple(self._steps))

    def _prepare(self) -> tuple[Trial, SelftestReport, Cluster]:
        settings = self._settings
        cluster, firewall = _read_real(settings, self._variables)
        with closing(Client(self._access, Deadline(settings.lock_seconds / 2))) as client:
            client.search(PortForward)  # which shows the release, as far as our user may know it
            survey = read_survey(client, firewall.site, [self._address.version])
        trial = _trial_of(settings, cluster, firewall, survey, self._address)
        seen = self._read(trial, afresh=True)
        _refuse_unless_served(seen, self._address)
        features = (*(kind.setting for kind in KINDS.values() if kind.setting), "live_tables", "clear_states", "verify")
        in_use = (name for name in features if getattr(settings, name) and not firewall.does_without(name, settings))
        report = SelftestReport(
            release="26.1.11 or later" if client.is_recent else "before 26.1.11",
            family=self._address.version,
            interface=trial.settings.pools[0].interface,
            settings=(f"firewall_pass={settings.firewall_pass}", f"reflection={settings.reflection}", *in_use),
            makes=_what_it_makes(seen.plan, seen.firewall),
            restarts_unbound=bool(settings.dns_domains),
        )
        return trial, report, cluster

    def _make(self, trial: Trial) -> None:
        if self._read(trial.torn_down()).firewall.ours:
            self._step("remove what an earlier one left", lambda: self._write(trial.torn_down()))
        if not self._step("save and apply", lambda: self._write(trial)):
            return
        if self._step("read back", lambda: self._read_back(trial)) and self._read(trial).plan.pf.tables:
            self._step("edit pf's live table", lambda: self._edit_table(trial))

    def _step(self, name: str, work: Callable[[], str]) -> bool:
        started = outside.clock.monotonic()
        try:
            is_ok, detail = True, work()
        except PassError as error:
            is_ok, detail = False, str(error)
        seconds = round(outside.clock.monotonic() - started, 1)
        self._steps.append(SelftestStep(name, is_ok, self.redacted(detail), seconds))
        return is_ok

    def _write(self, trial: Trial, plan: Plan | None = None) -> str:
        plan = plan or self._read(trial).plan
        with self._client() as client:
            return _check_written(plan, apply(client, plan))

    def _read_back(self, trial: Trial) -> str:
        """If the next plan has anything to do, each pass would write again."""
        seen = self._read(trial)
        plan, firewall = seen.plan, seen.firewall
        with self._client() as client:
            unloaded = read_unloaded(client, firewall)
        wrong = [
            f"It would {change.action} the {change.target.title} again: {change.reason}." for change in plan.changes
        ]
        wrong += [f"The {resource.title} is saved, and not in force: {why}" for resource, why in unloaded.items()]
        wrong += ["pf's live table does not hold the backends." for goal in plan.pf.tables if goal.needs_edit]
        wrong += ["pf has not loaded the port forward." for _ in firewall.pf.unloaded or ()]
        if wrong:
            raise SetupError(" ".join(wrong))
        return _counted(firewall.ours) + ("" if firewall.pf.unloaded is None else "; pf has loaded the port forward")

    def _edit_table(self, trial: Trial) -> str:
        """The live table gains one backend and loses the rest, and nothing is saved."""
        plan, backends = self._read(trial).plan, (_SPARE_BACKENDS[self._address.version],)
        goals = tuple(replace(goal, backends=backends) for goal in plan.pf.tables)
        written = self._write(trial, replace(plan, pf=replace(plan.pf, tables=goals)))
        tables = self._read(trial).firewall.tables
        if any(tables.get(goal.name) != backends for goal in goals):
            raise SetupError("The firewall took the edit, but pf's table does not show it.")
        return written

    def _check_gone(self, trial: Trial) -> str:
        with self._client() as client:
            is_up = self._address in live_addresses(client.rows(OVERVIEW))
        if left := self._read(trial.torn_down()).firewall.ours:
            raise SetupError(f"Left on the firewall: {_counted(left)}. The next selftest removes that.")
        if is_up:
            fix = "Press Apply under Interfaces: Virtual IPs: Settings."
            raise SetupError(f"The address is still on the interface. {fix}")
        return ""

    def _read(self, trial: Trial, afresh: bool = False) -> Observation:
        return observation_of(*read_and_plan(trial.settings, self._variables, trial.cluster, afresh))

    def _client(self) -> closing[Client]:
        return closing(Client(self._access, Deadline(self._lock.seconds, self._lock.keep)))


def _read_real(settings: Settings, variables: Variables) -> tuple[Cluster, Firewall]:
    """The real cluster's plan may fail. The selftest has a mark of its own, and does not depend on it."""
    snapshot, _ = read_and_plan(settings, variables, afresh=True)
    cluster, firewall = both_sides(snapshot)
    if firewall.too_old:
        raise SettingsError(firewall.too_old)
    if cluster.state.pause:
        raise ClusterError(f"The selftest does not run during a pause. {cluster.state.pause}")
    return cluster, firewall


def _refuse_unless_served(seen: Observation, address: Address) -> None:
    [planned], [pool] = seen.plan.services, seen.settings.pools
    if planned.addresses():
        return
    # The plan's own message starts with the address, which would be redacted.
    if use := AddressSpace([pool], seen.firewall, seen.cluster).why_withheld(address, pool):
        raise SettingsError(f"The selftest cannot use this address: it is {use}.")
    raise SettingsError(f"The selftest cannot use this address. {_told(planned.notices)}")


def read_address(given: object) -> Address:
    if not (address := parse_address(parsing.text("" if given is None else given))):
        raise SettingsError(
            f"--address ({PREFIX}selftest_address): give one unused IP address, with no prefix, such as 203.0.113.99"
        )
    return address


def _trial_of(settings: Settings, cluster: Cluster, firewall: Firewall, survey: Survey, address: Address) -> Trial:
    """The real cluster's objects are someone else's to it, so it can neither touch them nor take their address."""
    owner = selftest_owner(cluster.id)
    pool = Pool("selftest", AddressSet.of([address]), _interface_of(address, settings, firewall))
    domains = tuple(DnsDomain(domain.name) for domain in (settings.dns_domains or ())[:1])
    service = Service(
        ServiceState(_SERVICE, uid="selftest"),
        created="",
        ports=_PORTS,
        families=(address.version,),
        addresses=(str(address),),
        source_ranges=(_CLIENTS[address.version],),
        deny_from=(_DENIED,) if _DENIED in firewall.foreign_aliases else (),
        hostnames=" ".join(f"{_HOST}.{domain.name}" for domain in domains),
    )
    uses = (*cluster.uses, *_uses(settings, cluster, firewall, survey))
    return Trial(
        replace(settings, name=owner.name, pools=(pool,), dns_domains=domains, adopt=(), namespaces=()),
        Cluster(owner.id, (service,), cluster.nodes, uses=uses, now=cluster.now),
    )


def _uses(settings: Settings, cluster: Cluster, firewall: Firewall, survey: Survey) -> Iterator[Use]:
    states = [service.current for service in cluster.services]
    held = [
        *(address for state in states for address in (*state.addresses, *read_claim(state.claim, state.uid))),
        *(forward.destination for forward in firewall.of(PortForward)),
        *(destination for remembered in cluster.state.addresses for destination in remembered.destinations),
        *(reservation.address for pool in settings.pools for reservation in pool.reservations),
    ]
    yield Use(AddressSet.of(address for address in held if isinstance(address, Address)), "held or kept for a Service")
    yield Use(
        AddressSet.of(answering(survey, firewall, cluster.nodes)), "another machine's, by the firewall's ARP table"
    )
    yield from (Use(use.addresses, use.what) for use in survey.uses)


def _interface_of(address: Address, settings: Settings, firewall: Firewall) -> str:
    pooled = (placed(pool, firewall).interface for pool in settings.pools if address in pool.addresses)
    near = firewall.site.interface_of(address)
    if not (interface := next(pooled, "") or (near.identifier if near else "")):
        raise SettingsError("The address is in no pool and on no subnet of the firewall. Give an unused one that is.")
    return interface


def _what_it_makes(plan: Plan, firewall: Firewall) -> str:
    """What exists once the plan is carried out, even if an earlier selftest left some of it."""
    changed = {change.target.uuid for change in plan.changes}
    made = (change.target for change in plan.changes if change.action != "delete")
    return _counted((*made, *(own for own in firewall.ours if own.uuid not in changed)))


def _counted(resources: Iterable[Resource]) -> str:
    names = Counter(resource.title for resource in resources)
    return ", ".join(
        f"{count} {name}{'' if count == 1 else 'es' if name.endswith('s') else 's'}" for name, count in names.items()
    )


def _check_written(plan: Plan, written: Outcome) -> str:
    if written.failure:
        raise error_of(written.failure)
    refused = [
        f"The firewall refused the {refusal.change.target.title}: {refusal.message}" for refusal in written.refused
    ]
    # The made-up cluster remembers no sync. One that fails has a notice of its own.
    foreseen = (notice for planned in plan.services for notice in planned.notices if notice.reason != "NoFailover")
    notices = [*foreseen, *written.notices]
    if wrong := " ".join([*refused, _told([*plan.notices, *notices])]).strip():
        raise SetupError(wrong)
    figures = {
        "saves": written.saves,
        "applies": len(written.applies),
        "table edits": len(written.pf.edited),
        "searches for states": len(written.pf.cleared),
    }
    return ", ".join(f"{name}: {count}" for name, count in figures.items() if count)


def _told(notices: Iterable[Notice]) -> str:
    return " ".join(dict.fromkeys(notice.message for notice in notices if notice.is_warning))

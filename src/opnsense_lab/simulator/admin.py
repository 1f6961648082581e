"""The administrator's hand on the firewall."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from uuid import uuid4

from opnsense_lab.errors import LabError
from opnsense_lab.simulator.address_users import AddressUsers
from opnsense_lab.simulator.configuration import (
    ALIAS,
    HOST_ALIAS,
    HOST_OVERRIDE,
    MODELS,
    OUTBOUND_MODES,
    RULE,
    RULE_NETWORKS,
    RULE_PORTS,
    SOURCE_NAT,
    SOURCE_NAT_NETWORKS,
    SOURCE_NAT_PORTS,
    VIP,
    Model,
    Row,
    Table,
    as_text,
)
from opnsense_lab.simulator.firewall import Firewall
from opnsense_lab.simulator.high_availability import SYNC_ITEMS, synchronize
from opnsense_lab.simulator.network import Interface, Route
from opnsense_lab.simulator.tables import as_pf_spells
from opnsense_lab.simulator.tracing import FilterRule

_RULE_SHORTHANDS = {
    "source": "source.network",
    "destination": "destination.network",
    "port": "destination.port",
    "local_port": "local-port",
    "pass_": "pass",
}


class Admin:
    """Each change is saved and, unless a method says otherwise, live at once. It is neither validated nor counted.

    It activates nothing else, so what a client saved and failed to apply is still there to be noticed.
    """

    def __init__(self, firewall: Firewall) -> None:
        self._firewall = firewall

    @property
    def address_users(self) -> AddressUsers:
        """DHCP, 1:1 NAT and neighbours: `admin.address_users.add_neighbour("192.0.2.99")`."""
        return self._firewall.address_users

    def add_interface(
        self,
        identifier: str,
        label: str,
        addr4: str = "",
        addr6: str = "",
        gateways: Iterable[str] = (),
        device: str | None = None,
        link_type: str = "static",
    ) -> None:
        """Assign an interface, or replace one. Its gateways are learnt, unless the link type is static."""
        with self._firewall.lock:
            interfaces = self._firewall.network.interfaces
            used = {each.device for name, each in interfaces.items() if name != identifier}
            driver = link_type if link_type in ("ppp", "pppoe", "pptp", "l2tp") else "vtnet"
            device = device or next(name for n in range(len(used) + 1) if (name := f"{driver}{n}") not in used)
            interfaces[identifier] = Interface(label, device, addr4, addr6, list(gateways), link_type=link_type)
        self._firewall.announce_apply()

    def add_group(self, name: str, members: Iterable[str] = ()) -> None:
        """A group of the administrator's, or that of a VPN: wireguard, openvpn or enc0."""
        with self._firewall.lock:
            self._firewall.network.groups[name] = list(members)
        self._firewall.announce_apply()

    def add_route(self, network: str, gateway_address: str, interface: str = "lan") -> None:
        """Its gateway serves only routes: the interface does not choose it."""
        with self._firewall.lock:
            self._interface(interface)
            self._firewall.network.routes.append(Route(network, gateway_address, interface))
        self._firewall.announce_apply()

    def set_link(self, identifier: str, up: bool) -> None:
        self._interface(identifier).status = "up" if up else "no carrier"
        self._firewall.announce_apply()

    def block_private_networks(self, identifier: str) -> None:
        self._interface(identifier).blocks_private = True
        self._firewall.announce_apply()

    def change_prefix(self, identifier: str, address: str, keep_old: bool = False) -> None:
        """Give the interface this IPv6 address and length, or none. Tables follow, and virtual IPs do not."""
        with self._firewall.lock:
            interface = self._interface(identifier)
            interface.old_addr6 = [*interface.old_addr6, interface.addr6] if keep_old else []
            interface.addr6 = ""
            if address:
                self._firewall.network.set_address(identifier, address)
        self._firewall.run_full_refresh()

    def add_filter_rule(
        self, interface: str, action: str = "pass", source: str = "any", destination: str = "any", gateway: str = ""
    ) -> None:
        """It goes after the earlier ones, but before the factory's rule that lets the LAN go anywhere."""
        if action not in ("pass", "block"):
            raise LabError(f"there is no action {action!r}. Choose pass or block")
        with self._firewall.lock:
            rules, factory = self._firewall.filter_rules, FilterRule("lan", source="lan")
            place = rules.index(factory) if factory in rules else len(rules)
            rules.insert(place, FilterRule(interface, action, source, destination, gateway))
        self._firewall.announce_apply()

    def add_backup(self, ticked: Iterable[str] = tuple(SYNC_ITEMS)) -> Firewall:
        """Return a synced peer. It has the same interfaces and CARP addresses, and the next free address on each."""
        primary, backup = self._firewall, Firewall(self._firewall.release)
        if unknown := (items := frozenset(ticked)).difference(SYNC_ITEMS):
            raise LabError(f"a sync has no item {min(unknown)!r}. Choose from {', '.join(SYNC_ITEMS)}")
        with primary.lock:
            primary.peer, primary.ticked = backup, items
            network = backup.network
            network.interfaces, network.groups = deepcopy((primary.network.interfaces, primary.network.groups))
            network.routes, network.carp_status = list(primary.network.routes), "BACKUP"
            taken = {address for _, address in primary.network.live()}
            for name, interface in network.interfaces.items():
                for address in filter(None, (interface.addr4, interface.addr6)):
                    network.set_address(name, _next_free(address, taken.union(network.gateways(name))))
            backup.users, backup.clock, backup.sleep = dict(primary.users), primary.clock, primary.sleep
            backup.web_ports = primary.web_ports
            backup.saved.vips = {uuid: dict(vip) for uuid, vip in primary.saved.vips.items() if vip["mode"] == "carp"}
        synchronize(primary, backup, restarts_unbound=True)
        backup.reset_counters()
        return backup

    def fail_over(self) -> Firewall:
        """Swap the master and the backup, and return the new master. It has the other's states."""
        old, new = self._firewall, self._firewall.peer
        if new is None:
            raise LabError("the firewall has no backup. Call add_backup first")
        with old.lock, new.lock:
            if new.network.carp_status == "MASTER":
                old, new = new, old
            old.network.carp_status, new.network.carp_status, new.states = "BACKUP", "MASTER", old.states
        old.announce_apply()
        new.announce_apply()
        return new

    def add_vip(
        self, address: str, interface: str = "wan", mode: str = "ipalias", descr: str = "", **fields: object
    ) -> str:
        bits = ipaddress.ip_interface(address).network.prefixlen
        vip = {"subnet": address.partition("/")[0], "subnet_bits": bits, "interface": interface, "mode": mode}
        carp = {"vhid": "1", "password": "carp"} if mode == "carp" else {}
        return self._add(VIP, {**vip, **carp, "descr": descr, **fields})

    def add_alias(
        self, name: str, content: str | Iterable[str], type: str = "host", description: str = "", **fields: object
    ) -> str:
        text = content if isinstance(content, str) else "\n".join(content)
        return self._add(ALIAS, {"name": name, "content": text, "type": type, "description": description, **fields})

    def add_list(self, name: str, members: Iterable[str], type: str = "urltable", **fields: object) -> str:
        """An alias whose members are downloaded. Adding it again is a new download."""
        spelt = frozenset(as_pf_spells(each) if ":" in each else each.removesuffix("/32") for each in members)
        with self._firewall.lock:
            self._firewall.tables.lists[name] = spelt
            uuid = self._alias_named(name)
        if uuid:
            self.edit(uuid, fields)
            return uuid
        source = "NL" if type == "geoip" else f"https://lists.example/{name}.txt"
        defaults = {"proto": "IPv4,IPv6"} if type == "geoip" else {"updatefreq": "1"}
        return self._add(ALIAS, {"name": name, "content": source, "type": type, **defaults, **fields})

    def members_of(self, name: str) -> set[str]:
        """What the saved alias stands for now. Its table in pf follows at the next refresh."""
        with self._firewall.lock:
            self._existing_alias(name)
            return self._firewall.tables.resolved(name, self._firewall.saved.aliases)

    def rename_alias(self, old: str, new: str) -> None:
        """The aliases and rules that name it follow, whoever made them."""
        firewall = self._firewall
        with firewall.lock:
            uuid = self._existing_alias(old)
            if old in firewall.tables.lists:
                firewall.tables.lists[new] = firewall.tables.lists.pop(old)
            self._put(ALIAS, uuid, firewall.saved.aliases[uuid] | {"name": new})
            for key, alias in list(firewall.saved.aliases.items()):
                if old in (entries := alias["content"].split()):
                    self._put(ALIAS, key, alias | {"content": "\n".join(new if e == old else e for e in entries)})
            for each in (firewall.saved, firewall.applied):
                _rename(each.source_nat, SOURCE_NAT_NETWORKS + SOURCE_NAT_PORTS, old, new)
                if firewall.release.renames_aliases_in_forwards:
                    _rename(each.rules, RULE_NETWORKS + RULE_PORTS, old, new)
            firewall.filter_rules[:] = [
                replace(rule, **{side: new for side in ("source", "destination") if getattr(rule, side) == old})
                for rule in firewall.filter_rules
            ]
        firewall.announce_apply()

    def add_unloadable_alias(self, name: str = "Countries") -> str:
        """Add a GeoIP alias that pf has no room for. Each alias apply then answers HTTP 500."""
        self._firewall.faults.unloadable_aliases.add(name)
        return self.add_alias(name, "NL", type="geoip", proto="IPv4")

    def add_rule(self, **fields: object) -> str:
        """Forward TCP on wan to a host on the LAN, unless `fields` say otherwise.

        They have their dotted names, or short ones: `add_rule(destination="203.0.113.10", port=443)`.
        """
        given = {_RULE_SHORTHANDS.get(name, name): value for name, value in fields.items()}
        is_ipv6 = ":" in str(given.get("destination.network")) or given.get("ipprotocol") == "inet6"
        with self._firewall.lock:
            sequence = min(self._firewall.saved.highest_sequence(RULE) + 100, 999_999)
        defaults = {
            "sequence": sequence,
            "interface": "wan",
            "ipprotocol": "inet6" if is_ipv6 else "inet",
            "protocol": "tcp",
            "source.network": "any",
            "destination.network": "wanip",
            "target": "2001:db8:2::50" if is_ipv6 else "192.0.2.50",
        }
        if as_text(given.get("nordr", "0")) == "1":
            del defaults["target"]
        return self._add(RULE, defaults | given)

    def add_category(self, name: str) -> None:
        self._firewall.categories[str(uuid4())] = name

    def move_web_interface(self, port: int) -> None:
        """This also turns off its redirect from HTTP, so the anti-lockout rule is left with that one port."""
        self._firewall.web_ports = (str(port),)
        self._firewall.announce_apply()

    def add_source_nat(self, **fields: object) -> str:
        """Translate what leaves by wan to its address, unless `fields` say otherwise. The mode may hide the rule."""
        with self._firewall.lock:
            sequence = self._firewall.saved.highest_sequence(SOURCE_NAT) + 100
        return self._add(SOURCE_NAT, {"sequence": sequence, "interface": "wan", "target": "wanip", **fields})

    def set_outbound_mode(self, mode: str) -> None:
        """This also loads the saved source NAT rules, or unloads them."""
        if mode not in OUTBOUND_MODES:
            raise LabError(f"there is no outbound NAT mode {mode!r}. Choose one of {', '.join(OUTBOUND_MODES)}")
        with self._firewall.lock:
            self._firewall.outbound_mode = mode
            self._firewall.applied.source_nat = self._firewall.source_nat_to_load()
        self._firewall.announce_apply()

    def add_host_override(self, name: str, address: str, **fields: object) -> str:
        """The name's first label, which may be `*`, is the host, and the rest is the domain."""
        record = {"rr": "AAAA" if ":" in address else "A", "server": address}
        return self._add(HOST_OVERRIDE, {**_host_and_domain(name), **record, **fields})

    def add_host_alias(self, name: str, host: str, **fields: object) -> str:
        """Give the override with the uuid `host` another name."""
        return self._add(HOST_ALIAS, {**_host_and_domain(name), "host": host, **fields})

    def set_name(self, name: str) -> None:
        """Set the firewall's own host name and domain, as in `gateway.home.example`."""
        with self._firewall.lock:
            self._firewall.name = name
            self._firewall.start_unbound()

    def resolve_with_dnsmasq(self) -> None:
        """Turn Unbound off, and give its port to Dnsmasq."""
        with self._firewall.lock:
            self._firewall.unbound.settings.enabled, self._firewall.dnsmasq.port = False, 53
            self._firewall.start_unbound()

    def edit(self, uuid: str, fields: Mapping[str, object]) -> None:
        with self._firewall.lock:
            model = self._model_of(uuid)
            self._put(model, uuid, _changed(model, self._firewall.saved.table(model)[uuid], fields))
        self._firewall.announce_apply()

    def delete(self, uuid: str, *, apply: bool = True) -> None:
        """Without `apply` the object stays live, and a virtual IP is noted for the next apply to take down."""
        with self._firewall.lock:
            model = self._model_of(uuid)
            row = self._firewall.saved.table(model).pop(uuid)
            if apply:
                self._deactivate(model, uuid)
            elif model is VIP:
                self._firewall.network.to_remove.add(row["subnet"])
        self._firewall.announce_apply()

    def unassign_interface(self, identifier: str) -> None:
        """Its virtual IPs stay saved, but are no longer live. What becomes of its rules depends on the release."""
        firewall = self._firewall
        with firewall.lock:
            self._interface(identifier)
            firewall.network.unassign(identifier)
            if firewall.release.unassigning_deletes_rules:
                for each in (firewall.saved, firewall.applied):
                    _remove_interface(each.rules, identifier)
                    _remove_interface(each.source_nat, identifier)
            else:
                # Nothing is reloaded, and a rule with several interfaces is overlooked.
                for rule in firewall.saved.rules.values():
                    if rule["interface"] == identifier:
                        rule["interface"] = ""
        firewall.announce_apply()

    def _interface(self, identifier: str) -> Interface:
        if identifier not in self._firewall.network.interfaces:
            raise LabError(f"the firewall has no interface {identifier}")
        return self._firewall.network.interfaces[identifier]

    def _alias_named(self, name: str) -> str:
        return next((uuid for uuid, alias in self._firewall.saved.aliases.items() if alias["name"] == name), "")

    def _existing_alias(self, name: str) -> str:
        if not (uuid := self._alias_named(name)):
            raise LabError(f"the firewall has no alias {name}")
        return uuid

    def _add(self, model: Model, fields: Mapping[str, object]) -> str:
        uuid = str(uuid4())
        with self._firewall.lock:
            self._put(model, uuid, _changed(model, model.blank, fields))
        self._firewall.announce_apply()
        return uuid

    def _put(self, model: Model, uuid: str, row: Row) -> None:
        firewall = self._firewall
        old = firewall.saved.table(model).get(uuid)
        if model is not ALIAS or (old and (old["name"], old["type"]) != (row["name"], row["type"])):
            self._deactivate(model, uuid)
        firewall.saved.table(model)[uuid] = row
        if model is not ALIAS or row["name"] not in firewall.faults.unloadable_aliases:
            firewall.applied.table(model)[uuid] = dict(row)
        if model is VIP:
            firewall.network.bring_up(row)
        if model is ALIAS:
            firewall.tables.put(uuid, row, firewall.faults.unloadable_aliases, firewall.clock())
        if model is SOURCE_NAT and uuid not in firewall.source_nat_to_load():
            del firewall.applied.source_nat[uuid]
        if model in (HOST_OVERRIDE, HOST_ALIAS):
            firewall.start_unbound()

    def _deactivate(self, model: Model, uuid: str) -> None:
        row = self._firewall.applied.table(model).pop(uuid, None)
        if row and model is VIP:
            self._firewall.network.take_down(row)
        if model is ALIAS:
            self._firewall.tables.drop(uuid)
        if model in (HOST_OVERRIDE, HOST_ALIAS):
            self._firewall.start_unbound()

    def _model_of(self, uuid: str) -> Model:
        for model in MODELS:
            if uuid in self._firewall.saved.table(model):
                return model
        raise LabError(f"the firewall holds nothing with the uuid {uuid}")


def _next_free(address: str, taken: set[str]) -> str:
    own = ipaddress.ip_interface(address)
    candidate = own.ip
    while str(candidate) in taken:
        candidate += 1
    return f"{candidate}/{own.network.prefixlen}"


def _rename(rules: Table, fields: tuple[str, ...], old: str, new: str) -> None:
    for rule in rules.values():
        rule.update({name: new for name in fields if rule[name] == old})


def _host_and_domain(name: str) -> Row:
    host, _, domain = name.partition(".")
    return {"hostname": host, "domain": domain}


def _remove_interface(rules: Table, identifier: str) -> None:
    for uuid, rule in list(rules.items()):
        if rule["interface"] == identifier:
            del rules[uuid]
        else:
            rule["interface"] = ",".join(name for name in rule["interface"].split(",") if name != identifier)


def _changed(model: Model, row: Row, fields: Mapping[str, object]) -> Row:
    if unknown := fields.keys() - row.keys():
        raise LabError(f"no {model.name} has the field {min(unknown)!r}. There are: {', '.join(sorted(row))}")
    return model.completed(row | {name: as_text(value) for name, value in fields.items()})

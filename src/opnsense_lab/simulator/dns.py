"""The endpoints of Unbound, and those that say which resolver is in use."""

from __future__ import annotations

from opnsense_lab.simulator import editing, search
from opnsense_lab.simulator.call import Answer, Call
from opnsense_lab.simulator.configuration import HOST_OVERRIDE, Row, as_text
from opnsense_lab.simulator.firewall import Firewall


def search_hosts(call: Call) -> Answer:
    firewall = call.firewall
    answer = search.among(call, [{"uuid": uuid, **host} for uuid, host in firewall.saved.host_overrides.items()])
    return answer | {"rows": [_with_aliases(firewall, row) for row in answer["rows"]]}


def search_aliases(call: Call) -> Answer:
    return search.among(call, [{"uuid": uuid, **alias} for uuid, alias in call.firewall.saved.host_aliases.items()])


def delete_host(call: Call) -> Answer:
    """A host's aliases go with it, each in a revision of its own, but not if it is named in a list."""
    aliases = call.firewall.saved.host_aliases
    for uuid in [uuid for uuid, alias in aliases.items() if call.is_post and alias["host"] == call.argument]:
        call.firewall.begin_save(call.user)
        del aliases[uuid]
    return editing.delete(HOST_OVERRIDE, call)


def unbound_settings(call: Call) -> Answer:
    saved, settings = call.firewall.saved, call.firewall.unbound.settings
    hosts = {
        uuid: _shown(call.firewall, host) | {"rr": search.options(("A", "AAAA", "MX", "TXT"), host["rr"])}
        for uuid, host in saved.host_overrides.items()
    }
    aliases = {
        uuid: {**alias, "host": search.options(hosts, alias["host"])} for uuid, alias in saved.host_aliases.items()
    }
    general = {"enabled": as_text(settings.enabled), "port": str(settings.port)}
    # PHP writes an empty mapping as a list.
    return {"unbound": {"general": general, "hosts": {"host": hosts or []}, "aliases": {"alias": aliases or []}}}


def set_unbound(call: Call) -> Answer:
    answer, general = editing.set_many(HOST_OVERRIDE, call), editing.section(call.body, "unbound", "general")
    if answer["result"] == "saved" and "enabled" in general:
        call.firewall.unbound.settings.enabled = as_text(general["enabled"]) == "1"
    return answer


def unbound_status(call: Call) -> Answer:
    unbound = call.firewall.unbound
    status = "running" if unbound.is_running else "stopped" if unbound.settings.enabled else "disabled"
    return {"status": status, "widget": {f"caption_{each.lower()}": each for each in ("Restart", "Start", "Stop")}}


def local_data(call: Call) -> Answer:
    unbound = call.firewall.unbound
    return {"status": "ok", "data": unbound.local_data()} if unbound.is_running else {"status": "failed"}


def dnsmasq_settings(call: Call) -> Answer:
    settings = call.firewall.dnsmasq
    return {
        "dnsmasq": {"enable": as_text(settings.enabled), "port": str(settings.port), "dns_port": str(settings.port)}
    }


def _shown(firewall: Firewall, host: Row) -> Answer:
    return {name: value for name, value in host.items() if name != "addptr" or firewall.release.nests_host_aliases}


def _with_aliases(firewall: Firewall, host: Row) -> Answer:
    row = _shown(firewall, host)
    aliases = {uuid: alias for uuid, alias in firewall.saved.host_aliases.items() if alias["host"] == host["uuid"]}
    if not firewall.release.nests_host_aliases:
        return row | {"aliascount": str(len(aliases))}
    own_fields = ("enabled", "hostname", "domain", "description")
    children = [
        row | {name: alias[name] for name in own_fields} | {"uuid": uuid, "isAlias": True}
        for uuid, alias in aliases.items()
    ]
    names = ",".join(".".join(filter(None, (alias["hostname"], alias["domain"]))) for alias in aliases.values())
    return row | {"aliases": names, "isAlias": False} | ({"_children": children} if children else {})

"""The sync to the backup of an HA pair, and its settings."""

from __future__ import annotations

from opnsense_lab.simulator.call import Answer, Call
from opnsense_lab.simulator.configuration import Table
from opnsense_lab.simulator.firewall import Firewall

SYNC_ITEMS = {
    "aliases": "Aliases",
    "rules": "Firewall Rules",
    "nat": "NAT",
    "dnsresolver": "Unbound DNS",
    "virtualip": "Virtual IPs",
}
_TABLES = {"aliases": ("aliases",), "nat": ("rules", "source_nat"), "dnsresolver": ("host_overrides", "host_aliases")}


def restart(call: Call) -> Answer:
    """Every outcome is HTTP 200, and having no peer is even "ok"."""
    if not call.is_post:
        return {"status": "failed"}
    firewall, service = call.firewall, call.argument.partition("/")[0]
    with firewall.lock:
        firewall.steps.append("sync" if firewall.faults.ha_peer == "up" else "sync failed")
        if firewall.faults.ha_peer == "none":
            return {"response": False, "status": "ok"}
        if firewall.faults.ha_peer == "down":
            return {"status": "error", "message": "fetch error. remote host down? (Could not connect to server)"}
        firewall.syncs += 1
    if firewall.peer:
        synchronize(firewall, firewall.peer, restarts_unbound=service == "unbound")
    return {"response": f"Service `{service}' has been restarted.", "status": "ok"}


def synchronize(primary: Firewall, backup: Firewall, *, restarts_unbound: bool) -> None:
    """What is saved is copied, applied or not. The backup keeps its own virtual IPs that have no VHID."""
    with primary.lock, backup.lock:
        for name in (name for item in primary.ticked for name in _TABLES.get(item, ())):
            setattr(backup.saved, name, _shared(getattr(primary.saved, name)))
        backup.tables.lists = dict(primary.tables.lists)
        if "nat" in primary.ticked:
            backup.outbound_mode = primary.outbound_mode
        if "rules" in primary.ticked:
            backup.filter_rules = list(primary.filter_rules)
        if "virtualip" in primary.ticked:
            before = backup.saved.vips
            vips = {uuid: vip for uuid, vip in before.items() if not vip["vhid"]}
            for uuid, vip in _shared(primary.saved.vips).items():
                if vip["vhid"]:
                    vips[uuid] = vip | {"advskew": str(min(int(vip["advskew"] or 0) + 100, 254))}
            backup.saved.vips = vips
            backup.network.to_remove |= _addresses(before) - _addresses(vips)
    backup.apply_vips()
    backup.apply_everything()
    if restarts_unbound:
        backup.restart_unbound()
    backup.announce_apply()


def settings(call: Call) -> Answer:
    """The password of the backup's administrator is in clear."""
    peer = call.firewall.peer
    lan = peer and peer.network.interfaces.get("lan")
    items = {key: {"value": name, "selected": int(key in call.firewall.ticked)} for key, name in SYNC_ITEMS.items()}
    return {
        "hasync": {
            "disablepreempt": "0",
            "synchronizetoip": lan.addr4.partition("/")[0] if lan else "",
            "verifypeer": "0",
            "username": "root" if peer else "",
            "password": "the-backups-password" if peer else "",
            "syncitems": items,
        }
    }


def _shared(table: Table) -> Table:
    return {uuid: dict(row) for uuid, row in table.items() if row.get("nosync") != "1"}


def _addresses(vips: Table) -> set[str]:
    return {vip["subnet"] for vip in vips.values()}

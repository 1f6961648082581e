"""From an HTTP request to an endpoint, with the firewall's refusals in the firewall's order."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from opnsense_lab.server import Request, Response
from opnsense_lab.simulator import (
    accounts,
    conflicts,
    dns,
    editing,
    high_availability,
    live_tables,
    loaded_rules,
    search,
    source_nat,
    state_search,
    system_status,
)
from opnsense_lab.simulator.access import authenticate
from opnsense_lab.simulator.call import Answer, Call
from opnsense_lab.simulator.configuration import ALIAS, HOST_OVERRIDE, RULE, SOURCE_NAT, VIP, RefusedError
from opnsense_lab.simulator.firewall import Firewall

Endpoint = Callable[[Call], Answer]

_LONGEST_URL = 16 * 1024


@dataclass(frozen=True)
class _Apply:
    """An endpoint that runs without the firewall's lock, so that others read and save while it takes its time."""

    action: Callable[[Firewall], None]
    done: str
    by_get: str

    def __call__(self, call: Call) -> Answer:
        if not call.is_post:
            return {"status": self.by_get}
        try:
            self.action(call.firewall)
        finally:
            call.firewall.announce_apply()
        return {"status": self.done}


@dataclass(frozen=True)
class _InPf:
    """An endpoint that works on pf or the peer. It takes the firewall's lock only for as long as it needs it."""

    action: Endpoint

    def __call__(self, call: Call) -> Answer:
        return self.action(call)


def _history(call: Call) -> Answer:
    """Only the descriptions. A few endpoints, such as the one that edits a user, word theirs otherwise."""
    urls = call.firewall.history if call.argument == "this" else ()
    return {"items": [{"description": f"{url} made changes"} for url in urls]}


_Download = Callable[[Call], bytes]
_ENDPOINTS: dict[str, Endpoint | _Download] = {
    "interfaces/vip_settings/search_item": search.vips,
    "interfaces/vip_settings/get_unused_vhid": search.unused_vhid,
    "interfaces/vip_settings/set": partial(editing.set_many, VIP),
    "interfaces/vip_settings/add_item": editing.add_vip,
    "interfaces/vip_settings/del_item": partial(editing.delete, VIP),
    "interfaces/vip_settings/reconfigure": _Apply(Firewall.apply_vips, done="ok", by_get="failed"),
    "firewall/alias/search_item": search.aliases,
    "firewall/alias/get_table_size": search.table_sizes,
    "firewall/alias/set": partial(editing.set_many, ALIAS),
    "firewall/alias/add_item": partial(editing.add, ALIAS),
    "firewall/alias/del_item": partial(editing.delete, ALIAS),
    "firewall/alias/reconfigure": _Apply(Firewall.apply_aliases, done="ok", by_get="failed"),
    "firewall/alias_util/list": search.table_members,
    "firewall/alias_util/find_references": search.tables_with,
    "firewall/alias_util/add": _InPf(live_tables.add),
    "firewall/alias_util/delete": _InPf(live_tables.delete),
    "firewall/alias_util/flush": _InPf(live_tables.flush),
    "diagnostics/firewall/query_states": _InPf(state_search.query),
    "diagnostics/firewall/del_state": _InPf(state_search.delete),
    "diagnostics/firewall/kill_states": _InPf(state_search.kill),
    "diagnostics/firewall/pf_statistics": loaded_rules.statistics,
    "core/backup/backups": _history,
    "core/system/status": system_status.status,
    "firewall/d_nat/search_rule": search.rules,
    "firewall/d_nat/get_rule": search.rule_form,
    "firewall/d_nat/list_network_select_options": search.network_choices,
    "firewall/d_nat/set": partial(editing.set_many, RULE),
    "firewall/d_nat/add_rule": partial(editing.add, RULE),
    "firewall/d_nat/set_rule": partial(editing.set_one, RULE),
    "firewall/d_nat/del_rule": partial(editing.delete, RULE),
    "firewall/d_nat/apply": _Apply(Firewall.apply_rules, done="OK\n\n", by_get="error"),
    "firewall/source_nat/search_rule": source_nat.search_rules,
    "firewall/source_nat/get": source_nat.settings,
    "firewall/source_nat/get_rule": source_nat.rule_form,
    "firewall/source_nat/set": source_nat.set_settings,
    "firewall/source_nat/add_rule": partial(editing.add, SOURCE_NAT),
    "firewall/source_nat/set_rule": partial(editing.set_one, SOURCE_NAT),
    "firewall/source_nat/del_rule": partial(editing.delete, SOURCE_NAT),
    "firewall/source_nat/upload_rules": source_nat.upload_rules,
    "firewall/source_nat/download_rules": source_nat.download_rules,
    "firewall/migration/download_outbound": source_nat.download_legacy_rules,
    "firewall/source_nat/apply": _Apply(Firewall.apply_rules, done="OK\n\n", by_get="error"),
    "unbound/settings/search_host_override": dns.search_hosts,
    "unbound/settings/search_host_alias": dns.search_aliases,
    "unbound/settings/get": dns.unbound_settings,
    "unbound/settings/set": dns.set_unbound,
    "unbound/settings/add_host_override": partial(editing.add, HOST_OVERRIDE),
    "unbound/settings/set_host_override": partial(editing.set_one, HOST_OVERRIDE),
    "unbound/settings/del_host_override": dns.delete_host,
    "unbound/service/reconfigure": _Apply(Firewall.restart_unbound, done="ok", by_get="failed"),
    "unbound/diagnostics/listlocaldata": dns.local_data,
    "unbound/service/status": dns.unbound_status,
    "dnsmasq/settings/get": dns.dnsmasq_settings,
    **conflicts.ENDPOINTS,
    "interfaces/overview/interfaces_info": search.interfaces,
    "routing/settings/search_gateway": search.gateways,
    "firewall/filter/search_rule": search.filter_rules,
    "core/hasync_status/restart": _InPf(high_availability.restart),
    "core/hasync/get": high_availability.settings,
    **accounts.ENDPOINTS,
}


def answer(firewall: Firewall, request: Request) -> Response:
    firewall.wait(firewall.faults.request_seconds)
    if len(request.path) > _LONGEST_URL:
        return Response(431, "<html><body><h1>431 Request Header Fields Too Large</h1></body></html>")
    path, _, query = request.path.partition("?")
    if not path.startswith("/api/"):
        return Response(200, "<!doctype html><html><head><title>Login</title></head><body></body></html>")
    # Routing comes first, so a missing endpoint is 404 whoever asks.
    endpoint, argument = _route(firewall, path)
    if endpoint is None:
        return Response(404, {"errorMessage": "No such endpoint"})
    user = authenticate(firewall.users, request.headers.get("authorization", ""))
    if user is None:
        return Response(401, {"status": 401, "message": "Wrong key or secret"})
    if not user.may_open(path):
        return Response(403, {"status": 403, "message": "Forbidden"})
    body = _body(request)
    if body is None:
        return Response(400, {"status": 400, "message": "The body is not JSON"})
    try:
        call = Call(firewall, user, request.method == "POST", argument, dict(parse_qsl(query)), body)
        if isinstance(endpoint, _Apply | _InPf):
            return Response(200, endpoint(call))
        with firewall.lock:
            before = firewall.saves
            response = Response(200, endpoint(call))
            saves = firewall.saves - before
            firewall.history.extendleft([request.path] * saves)
        firewall.finish_saves(saves)
        return response
    except RefusedError as error:
        level = {"errorLevel": "error"} if firewall.release.errors_have_level else {}
        return Response(500, {"errorMessage": str(error), "errorTitle": error.title, **level})


def _route(firewall: Firewall, path: str) -> tuple[Endpoint | _Download | None, str]:
    parts = [part for part in path.split("/") if part][1:]
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", "/".join(parts[:3])).lower()
    if name.startswith("firewall/d_nat/") and not firewall.release.has_destination_nat:
        return None, ""
    if (
        name.endswith(("/upload_rules", "/download_rules", "/download_outbound"))
        and not firewall.release.outbound_mode_counts
    ):
        return None, ""
    return _ENDPOINTS.get(name), "/".join(parts[3:5])


def _body(request: Request) -> dict[str, Any] | None:
    """Only an *empty* body that claims to be JSON is refused, even on a GET. A malformed one counts as `{}`."""
    content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if content_type == "application/x-www-form-urlencoded":
        return dict(parse_qsl(request.body.decode(errors="replace")))
    if content_type != "application/json":
        return {}
    if not request.body:
        return None
    try:
        body = request.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}

"""The doctor's view of the settings that reach into pf: advice while one is off, and its privilege once it is on."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .._core.config.settings import PREFIX, Settings
from .._core.diagnosis.findings import Finding
from .client import Client, NotGrantedError
from .endpoints import LIVE_TABLES, LOAD_ERROR_PRIVILEGES, LOADED_RULES, PF_PRIVILEGES, QUERY_STATES

_BENEFITS = {
    "live_tables": "backends then change with no revision and no reload",
    "clear_states": "UDP flows and sticky clients then leave a dead node at once",
    "verify": "a Service then gets a Warning if pf has not loaded its forward",
}
# By GET none of these changes anything, or reads the states.
_PROBES = {"live_tables": f"{LIVE_TABLES}/list/lb_none", "clear_states": QUERY_STATES, "verify": LOADED_RULES}


def review_pf_privileges(client: Client, settings: Settings) -> Iterator[Finding]:
    for setting, path in _PROBES.items():
        try:
            if getattr(settings, setting):
                client.patiently(partial(client.call, path))
        except NotGrantedError as error:
            yield Finding("error", "firewall", f"{PREFIX}{setting} is on. {error}")


def recommend_pf_settings(settings: Settings) -> Iterator[Finding]:
    for setting, benefit in _BENEFITS.items():
        if not getattr(settings, setting):
            more = f" To see the firewall's own error, also grant {LOAD_ERROR_PRIVILEGES}." * (setting == "verify")
            advice = f'Set {PREFIX}{setting} to true, and grant "{PF_PRIVILEGES[setting]}": {benefit}.{more}'
            yield Finding("ok", "advice", advice)

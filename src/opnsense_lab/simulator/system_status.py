"""The notices at the top of the web interface, which alone tell of a rule set that pf refused."""

from __future__ import annotations

from opnsense_lab.simulator.call import Answer, Call

_LOG_PAGE = "/ui/diagnostics/log/core/firewall"


def status(call: Call) -> Answer:
    """The notice stays after a good load. A user who may not open the page that it links to is not told of it."""
    subsystems: Answer = {}
    if call.firewall.load_error and call.user.may_open(_LOG_PAGE):
        message, failed_at = call.firewall.load_error
        subsystems["firewall"] = {
            "title": "Firewall",
            "statusCode": -1,
            "message": message,
            "location": _LOG_PAGE,
            "timestamp": int(failed_at),
            "persistent": False,
            "isBanner": False,
            "priority": 20,
            "status": "ERROR",
            "age": f"{int(call.firewall.clock() - failed_at) // 60} minutes ago",
        }
    metadata = {
        "system": {"status": "ERROR" if subsystems else "OK", "message": "No pending messages", "title": "System"},
        "translations": {"dialogTitle": "System Status", "dialogCloseButton": "Close"},
        "subsystems": [],
    }
    # PHP writes an empty mapping as a list.
    return {"metadata": metadata, "subsystems": subsystems or []}

"""Which interface of this firewall each pool is on, and why a pool cannot be used there."""

from __future__ import annotations

from dataclasses import replace

from ..messages import quoted
from ..model.addresses import AddressSet
from ..model.pool import Pool
from ..resources.firewall import Firewall


def placed(pool: Pool, firewall: Firewall) -> Pool:
    """The pool with its interface's identifier, if it names one by its label or in another case."""
    for vip in firewall.foreign_vips if pool.may_exist else ():
        if pool.addresses & vip.addresses:
            return replace(pool, mode="existing", interface=vip.interface)
    typed = pool.interface.lower()
    matches = [name for name in firewall.labels if name.lower() == typed]
    matches = matches or [name for name, label in firewall.labels.items() if label.lower() == typed]
    return replace(pool, interface=matches[0]) if len(matches) == 1 else pool


def fault_of(pool: Pool, firewall: Firewall) -> str:
    """The cause and the fix, if a placed pool cannot be used. Subnets are known only if the overview was read."""
    if pool.interface not in firewall.labels:
        known = ", ".join(f"{name} ({label})" for name, label in sorted(firewall.labels.items()))
        return f"the firewall has no interface {quoted(pool.interface)}; use one of {known}"
    if firewall.interfaces is None:
        return ""
    if not firewall.interface(pool.interface).enabled:
        return f"its interface {pool.interface} is disabled; enable it under Interfaces, or choose another"
    astray = pool.addresses - AddressSet.of(firewall.interface(pool.interface).subnets)
    for name, other in sorted(firewall.overview.items()) if astray else ():
        if there := AddressSet.of(other.subnets) & astray:
            return (
                f"{there} lies in the subnet of {name} ({firewall.labels.get(name, name)}), but the pool is on "
                f"{pool.interface}; set the pool's interface to {name}, or give it other addresses"
            )
    return ""

"""How OPNsense's releases differ."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Release:
    has_destination_nat: bool = True
    deletes_lists: bool = False
    checks_rule_consistency: bool = False
    rule_apply_loads_aliases: bool = True
    groups_rules: bool = False


RELEASES = {
    "25.7": Release(has_destination_nat=False),
    "26.1": Release(),
    "26.7.2": Release(
        deletes_lists=True, checks_rule_consistency=True, rule_apply_loads_aliases=False, groups_rules=True
    ),
}
DEFAULT_RELEASE = "26.7.2"

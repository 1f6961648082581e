"""How OPNsense's releases differ."""

from dataclasses import dataclass, replace

_PORT_NAMES = frozenset(
    """
    any aol auth avt-profile-1 cvsup domain ftp hbci http https igmpv3lite imap imaps ipsec-msft isakmp l2f ldap
    microsoft-ds ms-streaming ms-wbt-server msnp nat-stun-port netbios-dgm netbios-ns netbios-ssn nntp ntp openvpn pop3
    pop3s pptp radius radius-acct rfb sip smtp snmp snmptrap ssh submission telnet teredo tftp urd wins
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Release:
    has_destination_nat: bool = True
    deletes_lists: bool = False
    checks_rule_consistency: bool = False
    checks_no_redirect: bool = False
    rule_apply_loads_aliases: bool = True
    defines_tables_before_reload: bool = True
    groups_rules: bool = False
    groups_invalid_rules: bool = False
    unassigning_deletes_rules: bool = False
    errors_have_level: bool = False
    pages_automatic_rules: bool = False
    searches_states_exactly: bool = False
    registers_pass_rules: bool = False  # before that, a forward with `pass` "rule" skips the filter too
    read_only_covers_tables: bool = False
    port_names: frozenset[str] = _PORT_NAMES
    # The mode decides whether source NAT rules are listed and loaded. `upload_rules` came with that.
    outbound_mode_counts: bool = False
    sets_source_nat: bool = True
    source_nat_needs_target: bool = True
    joins_automatic_source_nat: bool = False
    source_nat_lacks: frozenset[str] = frozenset({"nosync", "staticnatport", "tag", "endpoint-independent"})
    nests_host_aliases: bool = False
    counts_kea_leases: bool = False
    lockout_family: str = "inet46"  # as a search shows the anti-lockout rules


_26_1_10 = Release(
    deletes_lists=True,
    checks_rule_consistency=True,
    port_names=_PORT_NAMES | {"ipsec-nat-t"},
    searches_states_exactly=True,
    registers_pass_rules=True,
    source_nat_lacks=frozenset({"nosync", "tag", "endpoint-independent"}),
    nests_host_aliases=True,
    lockout_family="",
)
_26_1_11 = replace(
    _26_1_10,
    checks_no_redirect=True,
    rule_apply_loads_aliases=False,
    defines_tables_before_reload=False,
    groups_rules=True,
    outbound_mode_counts=True,
    counts_kea_leases=True,
    source_nat_needs_target=False,
    source_nat_lacks=frozenset({"endpoint-independent"}),
)
_26_7_2 = replace(
    _26_1_11,
    groups_invalid_rules=True,
    unassigning_deletes_rules=True,
    errors_have_level=True,
    sets_source_nat=False,
    joins_automatic_source_nat=True,
    source_nat_lacks=frozenset(),
    read_only_covers_tables=True,
)

RELEASES = {
    "25.7": Release(has_destination_nat=False),
    "26.1": Release(),
    "26.1.10": _26_1_10,
    "26.1.11": _26_1_11,
    "26.7.2": _26_7_2,
    "development": replace(
        _26_7_2,
        pages_automatic_rules=True,
        port_names=_26_7_2.port_names | {"domain-s", "ldaps", "sip-tls", "submissions"},
    ),
}
DEFAULT_RELEASE = "26.7.2"

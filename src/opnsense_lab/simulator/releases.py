"""How OPNsense's releases differ."""

from dataclasses import dataclass, replace

_PORT_NAMES = frozenset(
    """
    any aol auth avt-profile-1 cvsup domain ftp hbci http https igmpv3lite imap imaps ipsec-msft ipsec-nat-t isakmp l2f
    ldap microsoft-ds ms-streaming ms-wbt-server msnp nat-stun-port netbios-dgm netbios-ns netbios-ssn nntp ntp openvpn
    pop3 pop3s pptp radius radius-acct rfb sip smtp snmp snmptrap ssh submission telnet teredo tftp urd wins
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Release:
    """The defaults are those of 26.1.6, the oldest release that opnsense-lb serves."""

    has_destination_nat: bool = True
    deletes_lists: bool = True
    checks_deleted_lists: bool = False  # for being in use; it then also notes a list's addresses to take down
    checks_rule_consistency: bool = True
    checks_no_redirect: bool = False
    rule_apply_loads_aliases: bool = True
    defines_tables_before_reload: bool = True
    groups_rules: bool = False
    groups_invalid_rules: bool = False
    unassigning_deletes_rules: bool = False
    errors_have_level: bool = False
    pages_automatic_rules: bool = False
    registers_pass_rules: bool = True  # before that, a forward with `pass` "rule" skips the filter too
    network_label: str = "network"
    read_only_covers_tables: bool = False
    read_only_needs_group: bool = True  # "Deny config write" is overlooked among a user's own privileges
    port_names: frozenset[str] = _PORT_NAMES
    # The mode decides whether source NAT rules are listed and loaded. `upload_rules` came with that.
    outbound_mode_counts: bool = False
    sets_source_nat: bool = True
    source_nat_needs_target: bool = True
    joins_automatic_source_nat: bool = False
    source_nat_lacks: frozenset[str] = frozenset({"nosync", "tag", "endpoint-independent"})
    nests_host_aliases: bool = True
    counts_kea_leases: bool = False
    renames_aliases_in_forwards: bool = True
    lists_legacy_rules: bool = False  # unasked: `show_all` always lists them
    calls_unbound_mvc: bool = True
    has_one_access_privilege: bool = False


_26_1_10 = Release(checks_deleted_lists=True, calls_unbound_mvc=False, lists_legacy_rules=True)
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
    read_only_needs_group=False,
    has_one_access_privilege=True,
)

RELEASES = {
    # These two differ only as far as it takes to test that they are refused, and a teardown on 26.1.
    "25.7": Release(has_destination_nat=False),
    "26.1": Release(
        deletes_lists=False,
        checks_rule_consistency=False,
        registers_pass_rules=False,
        network_label="net",
        nests_host_aliases=False,
        renames_aliases_in_forwards=False,
    ),
    "26.1.6": Release(),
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

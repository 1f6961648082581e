"""Sets of addresses, and the claim that names some."""

from ipaddress import ip_address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.addresses import (
    EVERYWHERE,
    AddressMap,
    AddressSet,
    InterfaceAddress,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.cluster import read_claim, write_claim

# The top of IPv4 and the bottom of IPv6, where a slip would join the two.
FAMILIES = ([ip_address(f"255.255.255.{n}") for n in range(244, 256)], [ip_address(f"::{n:x}") for n in range(12)])
spans = st.builds(
    lambda family, start, length: family[start : start + length],
    st.sampled_from(FAMILIES),
    st.integers(0, 11),
    st.integers(1, 6),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(spans, max_size=4), st.lists(spans, max_size=4))
def test_a_set_of_spans_behaves_like_the_set_of_its_addresses(some, others):
    one, other = (AddressSet.parse(f"{span[0]}-{span[-1]}" for span in each) for each in (some, others))
    expanded, other_expanded = ({address for span in each for address in span} for each in (some, others))
    everyone = [*FAMILIES[0], *FAMILIES[1]]

    assert list(one.ascending()) == [each for each in everyone if each in one] == sorted(expanded, key=everyone.index)
    assert set((one - other).ascending()) == expanded - other_expanded
    assert set((one & other).ascending()) == expanded & other_expanded
    assert set(one.family(6).ascending(FAMILIES[1][5])) == expanded & set(FAMILIES[1][5:])
    assert one.meets(other) == bool(expanded & other_expanded)
    assert AddressSet.of(one.networks()) == one
    both = AddressMap([(one, "one"), (other, "other"), (one, "again")])
    for each in everyone:
        assert both[each] == ["one"] * (each in one) + ["other"] * (each in other) + ["again"] * (each in one)
    assert one.size == len(expanded)
    assert AddressSet.parse(one.entries()) == one


def test_the_whole_internet_is_two_spans():
    assert (EVERYWHERE.size, len(EVERYWHERE.entries())) == (2**32 + 2**128, 2)


@pytest.mark.parametrize("entry", ["host.example", "10.0.0.9-10.0.0.1", "10.0.0.1-::1", "fe80::1%em0", "!10.0.0.1", ""])
def test_what_is_not_an_address_is_passed_over(entry):
    assert AddressSet.parse([entry, "10.0.0.1"]).entries() == ["10.0.0.1"]


def test_a_claim_is_read_as_it_was_written():
    claim = {InterfaceAddress("wan", 4): "home", ip_address("2001:db8::1"): ""}
    assert write_claim(claim, "u") == "uid=u addresses=wan/IPv4@home,2001:db8::1"
    assert read_claim(write_claim(claim, "u"), "u") == claim


@pytest.mark.parametrize(
    "text",
    [
        "",
        "10.0.0.1",
        "uid=other addresses=10.0.0.1",
        "uid=u addresses=junk",
        pytest.param("uid=u addresses=" + "10.0.0.1," * 1000, id="endless"),
    ],
)
def test_anything_else_claims_nothing(text):
    assert read_claim(text, "u") == {}

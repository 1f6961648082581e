"""A pool's service_selector, as people type it."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.pools import read_pools

LABELS = {
    "none": {},
    "edge": {"tier": "edge"},
    "dmz": {"tier": "dmz"},
    "old": {"tier": "edge", "example.org/old": "true"},
}
OLD = "example.org/old"


def selectors(typed):
    return read_pools([{"addresses": "203.0.113.10", "service_selector": typed}])[0].service_selector


@pytest.mark.parametrize(
    ("typed", "matched"),
    [
        ("tier=edge", "edge old"),
        (" tier == edge , ", "edge old"),
        ("tier!=edge", "none dmz"),
        ("tier", "edge dmz old"),
        ("tier=", ""),
        (f"tier in (edge, dmz), !{OLD}", "edge dmz"),
        ("tier notin (edge,dmz)", "none"),
        (["tier=edge", f"!{OLD}"], "edge"),
        ({"tier": "edge"}, "edge old"),
        ([{"tier": "edge"}], "edge old"),
        ({"tier": "edge", OLD: True}, "old"),
        ({"operator": "x"}, ""),
        ({"matchLabels": {"tier": "dmz"}}, "dmz"),
        ({"match_labels": {"tier": "edge"}, "matchExpressions": [{"key": OLD, "operator": "DoesNotExist"}]}, "edge"),
        ({"matchExpressions": {"key": "tier", "operator": "NotIn", "values": "edge, dmz"}}, "none"),
        ([{"key": "tier", "operator": "In", "values": ["edge"]}, {"key": OLD, "operator": "Exists"}], "old"),
        ([{"matchLabels": {"tier": "dmz"}}, {"matchLabels": {OLD: "true"}}], "dmz old"),
    ],
    ids=str,
)
def test_each_spelling_selects_what_it_says(typed, matched):
    read = selectors(typed)
    assert [name for name, labels in LABELS.items() if any(each.matches(labels) for each in read)] == matched.split()
    assert tuple(selectors(str(each))[0] for each in read) == read


@pytest.mark.parametrize("typed", ["", {}, [], {"matchLabels": {}}, [{}, {"matchLabels": {"a": "b"}}]], ids=str)
def test_an_empty_selector_is_none(typed):
    assert selectors(typed) == ()


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ("tier: edge", "is not a label selector; write it as for kubectl -l"),
        (True, "put it in quotes"),
        ({"tier": ["edge", "dmz"]}, "must be one value"),
        ({"tier": "edge,old"}, "is not a label's value"),
        ({"my tier": "edge"}, "is not a label's name"),
        ([{"tier": "edge"}, {"app": "dns"}], "may mean all or any"),
        ({"matchLabels": {}, "matchExpression": []}, "did you mean matchexpressions"),
        ({"matchExpressions": ["tier"]}, "write a mapping of key, operator and values"),
        ({"matchExpressions": [{"key": "tier", "operator": "Is"}]}, "write one of in, notin"),
        ({"matchExpressions": [{"key": "tier", "operator": "In"}]}, "In with no values; list some"),
        ({"matchExpressions": [{"key": "tier", "operator": "Exists", "values": ["a"]}]}, "with values; remove them"),
    ],
    ids=str,
)
def test_what_is_not_understood_is_refused(typed, error):
    with pytest.raises(ValueError, match=f'pool "default": service_selector .*{error}'):
        selectors(typed)

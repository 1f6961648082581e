"""Programs that read a release's output can read today's."""

import pytest

from compatibility.comparison import differences
from compatibility.outputs import SOURCES, comparable, observe


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.__name__)
def test_the_output_keeps_each_key_and_value(lab, release, source):
    found = []
    for name, today in observe(lab, release, source).items():
        found += differences(comparable(release.read(f"output/{name}")), comparable(today), name)
    if found:
        advice = f"Public output differs from that of {release.name}. Keep each key and its meaning; only add keys."
        pytest.fail("\n".join([advice, *found]), pytrace=False)


@pytest.mark.parametrize(
    ("recorded", "today", "said"),
    [
        ({"a": [{"b": 1}]}, {"a": [{"b": 1, "c": 2}], "d": 3}, None),
        ({"message": "No pool."}, {"message": "There is no pool."}, None),
        ({"action": "create", "reason": "new"}, {"action": "create", "reason": "it is new"}, None),
        ({"a": [{"b": 1}]}, {"a": [{"c": 1}]}, "out.a[0].b is gone (renamed to one of ['c']?)"),
        ({"message": "No pool."}, {}, "out.message is gone"),
        ({"message": "No pool."}, {"message": ""}, "out.message was 'No pool.' and is now ''"),
        ({"message": "No."}, {"message": ["No."]}, "out.message was str and is now list: ['No.']"),
        ({"reason": "NoPool"}, {"reason": "Pending"}, "out.reason was 'NoPool' and is now 'Pending'"),
        ({"a": 1}, {"a": True}, "out.a was int and is now bool: True"),
        ({"a": None}, {"a": []}, "out.a was null and is now list: []"),
        ({"a": [1]}, {"a": [1, 2]}, "out.a had 1 items and now has 2"),
    ],
)
def test_only_new_keys_and_new_wording_count_as_compatible(recorded, today, said):
    assert list(differences(recorded, today, "out")) == ([said] if said else [])

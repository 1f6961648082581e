"""The random histories with publishing, takeover, hairpin and host names all at once."""

from core.test_lan_histories import LanHistories
from core.test_random_histories import run_histories
from core.test_takeover_histories import TakeoverHistories


class CombinedHistories(LanHistories, TakeoverHistories):
    switches = (*LanHistories.switches, *TakeoverHistories.switches)
    # Or the strangers would be taken over too, and the oracle would not know them.
    their_class = "example.org/other"


def test_the_promises_hold_where_publishing_takeover_and_the_lan_meet(monkeypatch):
    run_histories(monkeypatch, CombinedHistories, share=1)

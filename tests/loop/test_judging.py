"""From answers to the states of nodes, on a clock that the test moves."""

from ipaddress import ip_address

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.cluster import Node
from opnsense_lb.loop.nodes.judging import Judge

ANSWERS = {"+": "ok", "r": "alive", "5": "unavailable", ".": "silent"}


def node(name, *addresses, eligible=True):
    return Node(name, tuple(map(ip_address, addresses or [f"192.0.2.{ord(name)}"])), eligible)


class Rounds:
    def __init__(self, *nodes, insists=True):
        self.judge, self.now = Judge(insists), 0
        self.judge.follow(nodes or map(node, "abc"))

    def run(self, **answers):
        """Each node's answers, a character for each round, and a space for none. Other nodes answer 200."""
        for index in range(max(map(len, answers.values()))):
            said = {name: answers[name][index] if name in answers else "+" for name in self.judge.targets()}
            self.now += 0.5
            self.judge.hear({name: ANSWERS[each] for name, each in said.items() if each != " "}, self.now)
            yield self.judge.states()

    def end(self, **answers):
        return list(self.run(**answers))[-1]

    def ever_out(self, **answers):
        return {name for states in self.run(**answers) for name in states if states[name] in ("dead", "draining")}


@pytest.mark.parametrize(
    ("answers", "state"),
    [
        ("+..", "alive"),
        ("+...", "dead"),
        ("+..+..+..", "alive"),
        ("+..      ", "alive"),
        ("55", "alive"),
        ("555", "draining"),
        ("+.5.", "draining"),
        ("555...", "dead"),
        ("+...5", "dead"),
        ("+...555", "draining"),
        ("." * 100, "never_answered"),
        ("." * 100 + "+", "alive"),
    ],
)
def test_a_node_is_judged_by_three_failures_in_a_row(answers, state):
    assert Rounds().end(a=answers) == {"a": state, "b": "alive", "c": "alive"}


def test_a_node_returns_after_a_steady_spell_that_grows_and_is_forgotten():
    rounds = Rounds()
    for seconds in (5, 20, 80, 300, 300):
        assert rounds.end(a="+...++++." + "+" * 2 * seconds)["a"] == "dead"
        assert rounds.end(a="+")["a"] == "alive"
    assert rounds.end(a="+" * 1200 + "..." + "+" * 11)["a"] == "alive"


def test_a_replica_that_is_cut_off_takes_no_node_out_though_they_go_and_come_in_different_rounds():
    rounds = Rounds()
    assert rounds.ever_out(a="+........", b="++.......", c="+++......") == set()
    assert set(rounds.judge.states().values()) == {"not_judged"}
    assert rounds.ever_out(a="++++", b="++++", c="..++") == set()


def test_half_of_the_nodes_may_die_at_once_and_one_more_voids_every_verdict():
    rounds = Rounds(*map(node, "abcd"))
    assert rounds.end(a="+...", b="+555") == {"a": "dead", "b": "draining", "c": "alive", "d": "alive"}
    assert rounds.end(a="..", b="55", c="..")["a"] == "dead"
    assert rounds.end(a=".", b="5", c=".") == dict.fromkeys("abc", "not_judged") | {"d": "alive"}


def test_nodes_that_kubernetes_has_given_up_or_that_never_answered_do_not_shield_the_next_to_die():
    rounds = Rounds(node("a", eligible=False), *map(node, "bcde"))
    states = rounds.end(a="+......", b="++++...", d=".......", e=".......")
    assert (states["a"], states["b"]) == ("dead", "dead")


def test_nodes_that_a_replica_is_cut_off_from_do_not_become_dead_when_kubernetes_loses_sight_of_them_too():
    """They may still serve the firewall, and a verdict would delete their connections."""
    rounds, silent = Rounds(*map(node, "abcde")), dict.fromkeys("bcde", "......")
    rounds.end(a="+")
    for given_up in ("", "bc", "bcd", "bcde"):
        rounds.judge.follow(node(name, eligible=name not in given_up) for name in "abcde")
        assert rounds.ever_out(**silent) == set()
    assert rounds.end(e="......") == dict.fromkeys("abcd", "alive") | {"e": "dead"}
    rounds.judge.follow(node(name, eligible=name != "e") for name in "abcde")
    assert rounds.end(c="...", d="...", e="...") == {"a": "alive", "b": "alive"} | dict.fromkeys("cde", "dead")


def test_a_node_is_asked_at_the_address_that_answered_and_starts_afresh_with_another():
    rounds = Rounds(node("a", "192.0.2.1", "2001:db8::1"), node("b"))
    assert {str(rounds.judge.targets()["a"]) for _ in rounds.run(a=".+...")} == {"2001:db8::1"}
    rounds.judge.follow([node("a", "192.0.2.2"), node("b")])
    assert rounds.ever_out(a="......") == set()


def test_addresses_that_lead_elsewhere_are_no_targets():
    assert Rounds(node("a", "0.0.0.0", "::"), node("b", "169.254.0.1", "ff02::1")).judge.targets() == {}


@pytest.mark.parametrize(
    ("answers", "state"),
    [
        ("+..." + "r" * 600, "dead"),
        ("+..." + "r" * 601, "alive"),
        ("+..." + "r" * 400 + "." + "r" * 400, "dead"),
        ("+..." + "r" * 20 + "+" * 10, "dead"),
        ("+..." + "r" * 20 + "+" * 11, "alive"),
        ("r..." + "r" * 11, "alive"),
        ("+" + "r" * 20, "alive"),
    ],
    ids=range(7),
)
def test_a_node_that_used_to_answer_200_returns_by_a_200_or_after_five_minutes_of_refusals(answers, state):
    assert Rounds().end(a=answers)["a"] == state


def test_by_default_a_node_that_the_probes_never_reach_has_no_state():
    assert Rounds(insists=False).end(a="." * 50, b="r" * 50) == {"b": "alive", "c": "alive"}


def test_by_default_a_silence_that_kubernetes_does_not_confirm_ends_as_out_of_reach():
    rounds = Rounds(node("a"), node("b", eligible=False), *map(node, "cde"), insists=False)
    assert rounds.end(a="+" + "." * 240, b="+" + "." * 240)["a"] == "dead"
    assert rounds.end(a="." * 50, b="." * 50) == {"b": "dead"} | dict.fromkeys("cde", "alive")
    assert rounds.end(a="+...", b="....")["a"] == "dead"
    assert Rounds().end(a="+" + "." * 500)["a"] == "dead"


def test_by_default_a_new_network_policy_takes_no_node_out_and_leaves_no_warning():
    rounds = Rounds(insists=False)
    assert rounds.ever_out(a="++" + "." * 300, b="++" + "+" + "." * 299) == set()
    assert rounds.judge.states() == {"c": "alive"}

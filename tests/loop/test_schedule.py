"""When passes fall due, on a clock that the test moves."""

import pytest

from opnsense_lb.loop.backoff import Backoff
from opnsense_lb.loop.health import Health
from opnsense_lb.loop.schedule import Schedule, Urgency


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def schedule(clock):
    started = Schedule(clock)
    started.take()
    return started


def seconds_until_due(schedule, clock, meanwhile=lambda: None):
    started = clock.now
    while not schedule.take():
        clock.now += 0.25
        meanwhile()
    return clock.now - started


def test_with_no_change_it_waits_the_interval(schedule, clock):
    schedule.pass_ended(60, has_failed=False)
    assert seconds_until_due(schedule, clock) == 60


def test_a_change_at_rest_starts_one_pass_without_delay(schedule):
    schedule.pass_ended(60, has_failed=False)
    schedule.trigger("this")
    schedule.trigger("that")
    assert [schedule.take(), schedule.take()] == ["this", ""]


def test_changes_during_a_pass_wait_for_a_moment_of_silence(schedule, clock):
    schedule.trigger("a change")
    schedule.pass_ended(60, has_failed=False)
    assert seconds_until_due(schedule, clock) == 0.5


def test_a_cluster_that_is_never_silent_still_gets_passes(schedule, clock):
    schedule.trigger("a change")
    schedule.pass_ended(60, has_failed=False)
    assert seconds_until_due(schedule, clock, lambda: schedule.trigger("another")) == 5


def test_failures_back_off_up_to_a_minute_whatever_the_interval_and_a_success_starts_over(schedule, clock):
    for most in (2, 4, 8, 16, 32, 60, 60):
        schedule.pass_ended(1, has_failed=True)
        assert most / 2 <= seconds_until_due(schedule, clock) <= most
    schedule.pass_ended(1, has_failed=False)
    schedule.pass_ended(3600, has_failed=True)
    assert seconds_until_due(schedule, clock) <= 2


def test_changes_cut_a_long_backoff_short_but_cannot_make_it_spin(schedule, clock):
    for _ in range(10):
        schedule.pass_ended(60, has_failed=True)
    assert seconds_until_due(schedule, clock, lambda: schedule.trigger("a change")) == 5


def test_a_long_backoff_ends_when_a_firewall_that_is_away_would_count_as_down(schedule, clock):
    for _ in range(10):
        schedule.pass_ended(60, has_failed=True, at_latest=7)
    assert seconds_until_due(schedule, clock) == 7


def test_what_may_close_waits_for_no_burst_and_no_batch(schedule, clock):
    for _ in range(3):
        schedule.trigger("a new Service", Urgency.ARRIVAL)
        schedule.pass_ended(60, has_failed=False)
        schedule.trigger("a deleted Service", Urgency.CLOSING)
        assert schedule.take()


def test_only_a_verdict_waits_for_no_backoff(schedule):
    schedule.pass_ended(60, has_failed=True)
    schedule.trigger("a deleted Service", Urgency.CLOSING)
    assert not schedule.take()
    schedule.trigger("a dead node", Urgency.VERDICT)
    assert schedule.take()
    schedule.pass_ended(60, has_failed=True)
    schedule.trigger("a change")
    assert not schedule.take()


def test_runners_that_fail_together_retry_apart():
    assert len({Backoff(2, 60).pause() for _ in range(10)}) > 1


def test_only_a_loop_that_has_stopped_turning_is_dead(clock):
    health = Health(clock)
    clock.now = 59
    assert health.is_alive()
    clock.now = 61
    assert not health.is_alive()
    health.turn()
    assert health.is_alive()


def test_a_triggered_pass_does_not_put_off_the_intervals_which_counts_from_the_end_of_the_last(schedule, clock):
    schedule.pass_ended(60, has_failed=False)
    for _ in range(2):
        clock.now += 50
        schedule.trigger("a change")
        assert schedule.take()
        schedule.pass_ended(60, has_failed=False)
        assert seconds_until_due(schedule, clock) == 10
        clock.now += 3
        schedule.pass_ended(60, has_failed=False)

"""Services that keep arriving, served by whole passes at the times that the loop's schedule chooses."""

import pytest

from opnsense_lab.manifests import service
from opnsense_lb.loop.schedule import Schedule, Urgency


def serve(world, arrivals, pass_seconds, **spec):
    """Create a Service at each of those seconds. Return how long each waited for its pass to start."""
    clock, waits, waiting = world.clock, [], []
    schedule, coming, ends_at = Schedule(clock.monotonic), [clock.now + each for each in arrivals], clock.now
    schedule.take()
    while coming or waiting:
        if ends_at and clock.now >= ends_at:
            schedule.pass_ended(60, has_failed=False)
            ends_at = None
        while coming and clock.now >= coming[0]:
            waiting.append(coming.pop(0))
            world.create(service(f"web-{len(coming)}", **spec))
            schedule.trigger("a new Service", Urgency.ARRIVAL)
        if not ends_at and schedule.take():
            waits += [clock.now - each for each in waiting]
            waiting, ends_at = [], clock.now + pass_seconds
            world.reconcile()
        clock.sleep(0.125)
    assert all(world.addresses().values())
    return waits


@pytest.mark.parametrize(
    ("pass_seconds", "spec"), [(0.25, {}), (3, {}), (1.5, {"loadBalancerSourceRanges": ["198.51.100.0/24"]})]
)
def test_fifty_services_that_arrive_one_a_second_cost_at_most_sixteen_saves(world, pass_seconds, spec):
    waits = serve(world, range(50), pass_seconds, **spec)
    assert world.firewall.saves <= 16
    assert max(waits) <= 20


def test_a_lone_service_does_not_wait_even_soon_after_a_stream(world):
    waits = serve(world, [0, 3, 6, 9, 10, 11, 12, 13, 18], pass_seconds=0.5)
    assert waits == [0, 0, 0, 0, 0, 4, 3, 2, 0]

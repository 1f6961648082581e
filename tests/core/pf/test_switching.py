"""Live tables are turned on and off with no gap in traffic, whoever does it and wherever the pass dies."""

from contextlib import suppress
from itertools import count

import pytest
from core.pf.test_live_tables import serving, types

from opnsense_lab.simulator import PF_TABLES
from support.pf import ONE, THREE, after_each_request, grant, move_pods
from support.world import World


class Killed(BaseException):
    pass


def in_pf(world):
    return {name: world.firewall.tables.live.get(world.rules(name)[0]["target"]) for name in ("web", "local")}


def check_no_table_is_empty(world):
    assert all(in_pf(world).values())


def kill_after(world, requests):
    """Run a pass. Return whether it had that many requests to make."""
    made = count(1)

    def look():
        check_no_table_is_empty(world)
        if next(made) >= requests:
            raise Killed

    after_each_request(world, look)
    with suppress(Killed):
        world.attempt()
    after_each_request(world, lambda: check_no_table_is_empty(world))
    return next(made) > requests


@pytest.mark.parametrize(("release", "turned_on"), [("26.7.2", True), ("26.1.6", False)])
@pytest.mark.sweep
def test_a_switch_that_is_killed_at_any_request_survives_a_reboot_and_is_finished(release, turned_on):
    for requests in count(5):
        world = serving(World(release), live_tables=not turned_on)
        move_pods(world, "local", "node-2")
        world.reconcile()
        world.set_ready("node-2", False)
        move_pods(world, "local", "node-3")
        world.settings["live_tables"] = turned_on
        if not kill_after(world, requests):
            break
        if requests % 2:
            world.firewall.reboot()
        check_no_table_is_empty(world)
        world.settle()
        assert in_pf(world) == {"web": {ONE, THREE}, "local": {THREE}}
        assert types(world).count("networkgroup") == 2 * turned_on
    assert requests > 12


@pytest.mark.sweep
def test_an_edit_that_is_followed_by_a_kill_and_the_loss_of_the_privilege_is_undone():
    for requests in count(5):
        world = serving(World())
        move_pods(world, "local", "node-2")
        if not kill_after(world, requests):
            break
        grant(world, but=[PF_TABLES])
        move_pods(world, "local", "node-1")
        world.settle()
        assert in_pf(world)["local"] == {ONE}
    assert requests > 10

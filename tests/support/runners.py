"""Other runners in a World: the loop's passes, its leader Lease, and whoever else holds the lock."""

import os
from contextlib import contextmanager
from unittest.mock import patch

from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._kube.loop_pass import LoopPass

LOCK, STATE, LEADER = (f"kube-system/opnsense-org-opnsense-lb-{purpose}" for purpose in ("lock", "state", "leader"))


@contextmanager
def under_loop(identity="loop-1", interval=60, predecessor=""):
    with patch.dict(os.environ, LoopPass(identity, interval, predecessor).environment()):
        yield


def lease(world, key):
    return world.cluster.objects["Lease"][key]


def hold(world, key, holder, seconds=15, renewed_for=0):
    """Take a Lease as the first release did, and renew it for so many seconds."""
    namespace, name = key.split("/")
    blank = {"metadata": {"namespace": namespace, "name": name}}
    held = world.cluster.objects["Lease"].setdefault(key, blank)
    held["metadata"]["resourceVersion"] = f"{holder}-taken"
    held["spec"] = {"holderIdentity": holder, "leaseDurationSeconds": seconds, "acquireTime": str(world.clock.now)}
    until = world.clock.now + renewed_for

    def renew(request, proceed):
        if world.clock.now < until:
            held["metadata"]["resourceVersion"] = f"{holder}-{world.clock.now // 2}"
        return proceed()

    world.cluster.intercept = renew


def seconds_for(world, work):
    """By the World's clock, which moves only while a pass sleeps."""
    started = world.clock.now
    work()
    return round(world.clock.now - started)

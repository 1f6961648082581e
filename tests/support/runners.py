"""Other runners in a World: the loop's passes, its leader Lease, and whoever else holds the lock."""

import json
import os
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.lock import LoopPass

LOCK, STATE, LEADER = (f"kube-system/opnsense-org-opnsense-lb-{purpose}" for purpose in ("lock", "state", "leader"))
RECORD = "kube-system/opnsense-org-opnsense-lb-settings"


@contextmanager
def under_loop(identity="loop-1", interval=60, predecessor=""):
    with patch.dict(os.environ, LoopPass(identity, interval, predecessor).environment()):
        yield


@contextmanager
def as_runner(world, origin, **settings):
    """Within this block, the World's passes have just these settings, and come from this origin.

    It is "chart", "loop", "file" (as any other pass of a World) or "environment", which takes only `pools`.
    With no settings, the runner has no policy of its own. A loop goes on leading until `stop_loop`.
    """
    with ExitStack() as stack:
        environment = {"OPNSENSE_LB_CHART": "true"} if origin == "chart" else {}
        if origin == "environment":
            pools = settings.pop("pools")
            environment["VIP_POOL"] = pools if isinstance(pools, str) else json.dumps(pools)
        if origin == "loop":
            stack.enter_context(under_loop())
            namespace, name = LEADER.split("/")
            metadata = {"namespace": namespace, "name": name, "resourceVersion": "taken"}
            world.cluster.objects["Lease"][LEADER] = {"metadata": metadata, "spec": {"holderIdentity": "loop-1"}}
            world.cluster.renewed.add(LEADER)
        stack.enter_context(patch.dict(os.environ, environment))
        stack.enter_context(patch.object(world, "settings", settings))
        yield


def stop_loop(world):
    """It is killed, so its name stays on the Lease."""
    world.cluster.renewed.discard(LEADER)


def refusal(world, **settings):
    """Run one pass. Return why its settings were refused, or "" if they were not."""
    failed = world.play(**settings).failed or {}
    return failed.get("refusal", "")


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

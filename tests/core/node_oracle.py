"""Which nodes must get traffic and which must not, from verdicts and readiness alone."""

from collections import Counter

from core.oracle import family_of

ON_THE_WAN = "203.0.113."  # A node there gets no traffic while there are others.


class Nodes:
    def __init__(self, world):
        self._world, self._verdicts, self._judged_at = world, {}, 0
        self._ready, self._departures, self._ready_since = set(), Counter(), {}

    def note_verdicts(self, verdicts):
        self._verdicts, self._judged_at = verdicts, int(self._world.clock.now)

    def note_readiness(self):
        nodes = self._world.cluster.objects["Node"]
        ready = {name for name, node in nodes.items() if node["status"]["conditions"][0]["status"] == "True"}
        self._departures.update(self._ready - ready)
        self._ready_since |= dict.fromkeys(ready - self._ready)
        self._ready = ready

    def check_traffic_goes_to_healthy_nodes(self, now):
        world, seconds = self._world, int(self._world.clock.now)
        # A wait starts with the first pass that sees the node Ready, which is this one at the latest.
        self._ready_since = {name: since or seconds for name, since in self._ready_since.items()}
        healthy = self._ready - (self._verdicts.keys() if seconds - self._judged_at < 60 else set())
        steady = {name for name in healthy if self._departures[name] < 2 or seconds - self._ready_since[name] >= 300}
        for forward in (each for each in now.forwards if now.watches(each.service)):
            running, family = self._nodes_for(forward.service, family_of(forward.place)), family_of(forward.place)
            backends = set(world.members(forward.row["target"]))
            assert backends >= self._addresses(steady & running, family), forward.row
            if usable := self._addresses(healthy & running, family):
                assert set() < backends <= usable, forward.row

    def _nodes_for(self, service, family):
        """All, or for a Local Service those with a ready pod."""
        if self._world.services[service]["spec"].get("externalTrafficPolicy") != "Local":
            return self._ready
        pods = self._world.cluster.objects["EndpointSlice"].get(f"{service}-ipv{family}", {"endpoints": ()})
        return {each["nodeName"] for each in pods["endpoints"] if each["conditions"]["ready"]}

    def _addresses(self, names, family):
        nodes = self._world.cluster.objects["Node"]
        listed = (each["address"] for name in names for each in nodes[name]["status"]["addresses"])
        return {each for each in listed if family_of(each) == family and not each.startswith(ON_THE_WAN)}

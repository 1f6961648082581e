"""Save all that a lab stores, and load it into another.

An API server chooses each UID itself. So loading replaces the recorded UIDs, and the ID that follows from one of them,
with the new ones. It also moves the Leases' Unix times on, as if no time had passed since they were saved. All other
text is loaded as the release wrote it.
"""

import json
import re
import time
from dataclasses import asdict
from hashlib import sha256

from opnsense_lab.manifests import LOAD_BALANCER_CLASS
from opnsense_lab.simulator.configuration import Configuration

LEASES = "/apis/coordination.k8s.io/v1/leases?labelSelector=!apiserver.kubernetes.io/identity"
_LISTS = {
    "nodes": "/api/v1/nodes",
    "services": "/api/v1/services?labelSelector=provider!=kubernetes",
    "endpoint_slices": "/apis/discovery.k8s.io/v1/endpointslices",
    "events": "/api/v1/events?fieldSelector=source=opnsense-lb",
    "leases": LEASES,
}
_GIVEN_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")


def save(lab):
    return {
        "settings": lab.settings,
        "kube_system_uid": _kube_system_uid(lab),
        "saved_at": int(time.time()),
        "privileges": sorted(lab.user.privileges),
        "firewall": asdict(lab.firewall.backup()),
        "live_tables": {name: sorted(members) for name, members in lab.firewall.tables.live.items()},
        **{name: _objects(lab, path) for name, path in _LISTS.items()},
    }


def load(lab, recorded):
    """Return each recorded UID and ID with the one that it has now."""
    lab.reset()
    lab.cluster.delete(_LISTS["nodes"])
    renamed = {cluster_id(recorded["kube_system_uid"]): cluster_id(_kube_system_uid(lab))}
    for service in recorded["services"]:
        spec = {key: value for key, value in service["spec"].items() if key not in ("clusterIP", "clusterIPs")}
        renamed[service["metadata"]["uid"]] = _create(lab, service | {"spec": spec})["metadata"]["uid"]

    state = replaced(recorded, renamed)
    for service in state["services"]:
        path, metadata = lab.cluster.path(service), service["metadata"]
        lab.cluster.patch(path, {"metadata": {"annotations": metadata.get("annotations")}})
        if "deletionTimestamp" in metadata:
            lab.cluster.delete(path)
    leases = _as_if_saved_now(state["leases"], state["saved_at"]) if "saved_at" in state else state["leases"]
    for manifest in (*state["nodes"], *state["endpoint_slices"], *state["events"], *leases):
        _create(lab, manifest)
    _load_firewall(lab, state)
    lab.settings = state["settings"]
    return renamed


def cluster_id(kube_system_uid):
    """As docs/formats.md defines it."""
    digest = sha256(f"{kube_system_uid} {LOAD_BALANCER_CLASS}".encode())
    return "abcdef"[digest.digest()[-1] % 6] + digest.hexdigest()[:7]


def replaced(data, replacements):
    pattern = "|".join(map(re.escape, replacements))
    return json.loads(re.sub(pattern, lambda found: replacements[found[0]], json.dumps(data)))


def _load_firewall(lab, state):
    lab.grant(*state.get("privileges", ()))
    if state["firewall"].get("source_nat"):
        lab.firewall.admin.set_outbound_mode("hybrid")
    lab.firewall.restore(Configuration(**state["firewall"]))
    lab.firewall.tables.live |= {name: set(members) for name, members in state.get("live_tables", {}).items()}


def _as_if_saved_now(leases, saved_at):
    elapsed = int(time.time()) - saved_at
    return json.loads(re.sub(r"(?<==)\d{10}\b", lambda found: str(int(found[0]) + elapsed), json.dumps(leases)))


def _kube_system_uid(lab):
    return lab.cluster.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]


def _objects(lab, path):
    """Oldest first, because the order of Services and of Events has a meaning."""
    listed = lab.cluster.get(path)
    kind = {"apiVersion": listed["apiVersion"], "kind": listed["kind"].removesuffix("List")}
    age = "resourceVersion" if kind["kind"] == "Event" else "creationTimestamp"
    for each in listed["items"]:
        each["metadata"].pop("managedFields", None)
    items = sorted(listed["items"], key=lambda each: (len(each["metadata"][age]), each["metadata"][age]))
    return [kind | each for each in items]


def _create(lab, manifest):
    metadata = {key: value for key, value in manifest["metadata"].items() if key in _GIVEN_METADATA}
    return lab.cluster.create(manifest | {"metadata": metadata})

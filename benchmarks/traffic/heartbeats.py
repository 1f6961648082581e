"""The one job of a kubelet that matters here: telling the control plane that its node is there."""

from __future__ import annotations

import threading
import time
from datetime import UTC, datetime

from opnsense_lab.cluster import Cluster

SECONDS = 10  # a kubelet's default


class Heartbeats:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._lock = cluster, threading.Lock()
        self._beating: set[str] = set()
        self.last = time.monotonic()

    def add(self, node: str) -> None:
        metadata = {"name": node, "namespace": "kube-node-lease"}
        spec = {"holderIdentity": node, "leaseDurationSeconds": 4 * SECONDS, "renewTime": _now()}
        self._cluster.create(
            {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}
        )
        with self._lock:
            self._beating.add(node)

    def stop(self, node: str) -> None:
        with self._lock:
            self._beating.remove(node)

    def resume(self, node: str) -> None:
        self._renew(node)
        self._cluster.patch(
            f"/api/v1/nodes/{node}/status", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
        )
        with self._lock:
            self._beating.add(node)

    def beat(self) -> None:
        with self._lock:
            self.last = time.monotonic()
            for node in self._beating:
                self._renew(node)

    def _renew(self, node: str) -> None:
        path = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{node}"
        self._cluster.patch(path, {"spec": {"renewTime": _now()}})


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")

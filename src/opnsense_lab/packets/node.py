"""A Kubernetes node: real kube-proxy, and one pod in a namespace of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from opnsense_lab.cluster import Cluster
from opnsense_lab.daemon import Daemon
from opnsense_lab.packets.namespace import Namespace
from opnsense_lab.packets.traffic import Client, backend
from opnsense_lab.programs import locate

_KUBE_PROXY_FLAGS = (
    "--proxy-mode=nftables",
    "--nodeport-addresses=primary",
    "--oom-score-adj=0",
    # At zero it leaves these alone. The first is the whole machine's.
    "--conntrack-max-per-core=0",
    "--conntrack-tcp-timeout-established=0",
    "--conntrack-tcp-timeout-close-wait=0",
)
# What a network plugin does: a pod calls anything outside the cluster with its node's address.
_LEAVING_THE_CLUSTER = """table inet pods { chain leaving {
    type nat hook postrouting priority srcnat
    iifname pod ip daddr != 10.244.0.0/16 masquerade
    iifname pod ip6 daddr != fd00:10:244::/48 masquerade
}; }"""


@dataclass(frozen=True)
class Node:
    name: str
    namespace: Namespace
    addresses: dict[int, str]  # by family
    pod: Client

    @contextmanager
    def run_pod(self) -> Iterator[None]:
        """The node has one address on both its links, so a masqueraded connection names the node that it came by."""
        namespace = self.pod.namespace
        self.namespace.wire("pod", namespace, "eth0")
        for family, own in self.addresses.items():
            pod = self.pod.addresses[family]
            self.namespace.ip(f"address add {own} dev pod", f"route add {pod} dev pod")
            namespace.ip(f"address add {pod} dev eth0", f"route add {own} dev eth0", f"route add default via {own}")
        self.namespace.nft(_LEAVING_THE_CLUSTER)
        with backend(namespace, self.name):
            yield

    def route_to_pod_of(self, other: Node) -> None:
        self.namespace.ip(
            *(f"route add {other.pod.addresses[family]} via {via}" for family, via in other.addresses.items())
        )

    @contextmanager
    def kube_proxy(self, cluster: Cluster) -> Iterator[Daemon]:
        flags = (f"--kubeconfig={cluster.kubeconfig}", f"--hostname-override={self.name}", *_KUBE_PROXY_FLAGS)
        with self.running([locate("kube-proxy"), *flags], cluster.directory / f"kube-proxy-{self.name}.log") as daemon:
            yield daemon

    @contextmanager
    def running(self, command: Sequence[str | Path], log: Path) -> Iterator[Daemon]:
        with self.namespace.entered():
            daemon = Daemon(command, log)
        try:
            yield daemon
        finally:
            daemon.stop()

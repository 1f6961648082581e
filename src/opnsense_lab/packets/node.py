"""A Kubernetes node: real kube-proxy, and one pod in a namespace of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
        self.namespace.route_to("pod", self.addresses, self.pod.namespace, self._in_own_families(self.pod))
        self.namespace.nft(_LEAVING_THE_CLUSTER)
        with backend(self.pod.namespace, self.name):
            yield

    def attach_routed(self, pod: Client) -> None:
        """A second pod, which calls everything with its own address."""
        self.namespace.route_to("routed", self.addresses, pod.namespace, self._in_own_families(pod))

    def route_to(self, pod: Client, other: Node) -> None:
        self.namespace.ip(*(f"route add {pod.addresses[family]} via {via}" for family, via in other.addresses.items()))

    @contextmanager
    def listening(self, *ports: int) -> Iterator[None]:
        """Answer TCP and UDP on the node's own ports, as a pod on the host's network does."""
        with ExitStack() as running:
            for port in ports:
                running.enter_context(backend(self.namespace, self.name, port))
            yield

    def _in_own_families(self, pod: Client) -> dict[int, str]:
        return {family: pod.addresses[family] for family in self.addresses}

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

"""A Kubernetes node: real kube-proxy, and one pod in a namespace of its own."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from opnsense_lab.cluster import Cluster
from opnsense_lab.daemon import Daemon
from opnsense_lab.packets.namespace import Namespace
from opnsense_lab.packets.traffic import backend
from opnsense_lab.programs import locate
from opnsense_lab.relay import Relay
from opnsense_lab.server import Request, Response

_KUBE_PROXY_FLAGS = (
    "--proxy-mode=nftables",
    "--nodeport-addresses=primary",
    "--oom-score-adj=0",
    # At zero it leaves these alone. The first is the whole machine's.
    "--conntrack-max-per-core=0",
    "--conntrack-tcp-timeout-established=0",
    "--conntrack-tcp-timeout-close-wait=0",
)


@dataclass(frozen=True)
class Node:
    name: str
    namespace: Namespace
    addresses: dict[int, str]  # by family
    pod_addresses: dict[int, str]

    @contextmanager
    def pod(self, namespace: Namespace) -> Iterator[None]:
        """The node has one address on both its links, so a masqueraded connection names the node that it came by."""
        self.namespace.wire("pod", namespace, "eth0")
        for family, own in self.addresses.items():
            pod = self.pod_addresses[family]
            self.namespace.ip(f"address add {own} dev pod", f"route add {pod} dev pod")
            namespace.ip(f"address add {pod} dev eth0", f"route add {own} dev eth0", f"route add default via {own}")
        with backend(namespace, self.name):
            yield

    def route_to_pod_of(self, other: Node) -> None:
        self.namespace.ip(
            *(f"route add {other.pod_addresses[family]} via {via}" for family, via in other.addresses.items())
        )

    @contextmanager
    def kube_proxy(self, cluster: Cluster) -> Iterator[Daemon]:
        program = locate("kube-proxy")
        with _Uplink(cluster, self.namespace) as uplink:
            flags = (f"--kubeconfig={uplink.kubeconfig}", f"--hostname-override={self.name}", *_KUBE_PROXY_FLAGS)
            with self.namespace.entered():
                daemon = Daemon([program, *flags], cluster.directory / f"kube-proxy-{self.name}.log")
            try:
                yield daemon
            finally:
                daemon.stop()


class _Uplink(Relay):
    """Shows the API server on a node's loopback, so that no link joins the namespaces to the machine's own."""

    def __init__(self, cluster: Cluster, node: Namespace) -> None:
        self._outside = ThreadPoolExecutor(1)
        self._outside.submit(lambda: None).result()  # its one thread must start here, where the API server is
        with node.entered():
            super().__init__(cluster)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._outside.shutdown()

    def _forward(self, request: Request) -> Response:
        return self._outside.submit(super()._forward, request).result()

"""A control plane without nodes or controllers: real etcd and kube-apiserver on loopback."""

from __future__ import annotations

import base64
import json
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

import requests

from opnsense_lab.certificates import new_key, self_signed, write_private
from opnsense_lab.daemon import Daemon
from opnsense_lab.errors import ApiError
from opnsense_lab.manifests import Manifest
from opnsense_lab.programs import locate
from opnsense_lab.rest import RestClient
from opnsense_lab.server import LOOPBACK

# What `reset` removes: API root, resource, and a selector that spares the API server's own objects.
_TRANSIENT = (
    ("/api/v1", "services", "labelSelector=provider!=kubernetes"),
    ("/apis/discovery.k8s.io/v1", "endpointslices", ""),
    ("/api/v1", "nodes", ""),
    ("/api/v1", "events", ""),
    ("/api/v1", "secrets", ""),
    ("/api/v1", "configmaps", "labelSelector=app.kubernetes.io/managed-by=opnsense-lb"),
    ("/apis/coordination.k8s.io/v1", "leases", "labelSelector=!apiserver.kubernetes.io/identity"),
)


class Cluster(RestClient):
    """The cluster, and its administrator's client. All its files are kept in `directory`."""

    def __init__(self, directory: Path | str) -> None:
        self.directory = Path(directory).absolute()
        self.directory.mkdir(parents=True, exist_ok=True)
        self._port, self._etcd_port, self._peer_port = _free_ports(3)
        self.certificate = self_signed(self.directory, "kube-apiserver")
        super().__init__(f"https://{LOOPBACK}:{self._port}", self.certificate.file, secrets.token_urlsafe())
        self._token_file = write_private(self.directory / "tokens.csv", f"{self.token},admin,admin,system:masters\n")
        self._signing_key = self.directory / "service-accounts.key"
        new_key(self._signing_key)
        self.kubeconfig = self.kubeconfig_for(self.token)
        self._etcd: Daemon | None = None
        self._api_server: Daemon | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        try:
            self._start_etcd()
            self.start_api_server()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self.stop_api_server()
        if self._etcd:
            self._etcd.stop()
            self._etcd = None

    def start_api_server(self) -> None:
        if self._api_server is None:
            command = [str(locate("kube-apiserver")), *self._api_server_flags()]
            self._api_server = Daemon(command, self.directory / "kube-apiserver.log")
            self._api_server.wait_until(self._ready)

    def stop_api_server(self) -> None:
        if self._api_server:
            self._api_server.stop()
            self._api_server = None
        self._session.close()

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def kubeconfig_for(self, token: str, url: str | None = None) -> Path:
        """Write a kubeconfig for that token. Another `url` must show this cluster's certificate, as a relay does."""
        authority = base64.b64encode(self.ca_file.read_bytes()).decode()
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": "lab", "cluster": {"server": url or self.url, "certificate-authority-data": authority}}
            ],
            "users": [{"name": "lab", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "current-context": "lab",
        }
        return write_private(self.directory / f"kubeconfig-{secrets.token_hex(4)}", json.dumps(config, indent=2))

    def service_account_token(self, namespace: str, name: str) -> str:
        """Return a token of that ServiceAccount, which is created if it is missing."""
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": namespace, "name": name}}
        try:
            self.create(account)
        except ApiError as error:
            if error.status != 409:
                raise
        granted = self.post(f"{self.path(account)}/token", {"spec": {"expirationSeconds": 24 * 3600}})
        return str(granted["status"]["token"])

    def reset(self) -> None:
        """Remove what a test leaves behind. Namespaces stay, since no controller would finish deleting them."""
        for root, resource, selector in _TRANSIENT:
            objects = [item["metadata"] for item in self.get(f"{root}/{resource}?{selector}")["items"]]
            pinned = [f"{_collection(root, resource, meta)}/{meta['name']}" for meta in objects if "finalizers" in meta]
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(lambda path: self.patch(path, {"metadata": {"finalizers": None}}), pinned))
            for collection in {_collection(root, resource, meta) for meta in objects}:
                self.delete(f"{collection}?{selector}")

    def _start_etcd(self) -> None:
        if self._etcd:
            return
        clients, peers = f"http://{LOOPBACK}:{self._etcd_port}", f"http://{LOOPBACK}:{self._peer_port}"
        command = [
            str(locate("etcd")),
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            "--unsafe-no-fsync",
            # A lone member need not wait long before it elects itself.
            "--heartbeat-interval=10",
            "--election-timeout=100",
        ]
        self._etcd = Daemon(command, self.directory / "etcd.log")
        self._etcd.wait_until(lambda: _listening(self._etcd_port))

    def _api_server_flags(self) -> list[str]:
        return [
            f"--etcd-servers=http://{LOOPBACK}:{self._etcd_port}",
            f"--bind-address={LOOPBACK}",
            f"--secure-port={self._port}",
            # A loopback address may be advertised only if it is never written to the `kubernetes` Endpoints.
            f"--advertise-address={LOOPBACK}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.certificate.file}",
            f"--tls-private-key-file={self.certificate.key_file}",
            f"--token-auth-file={self._token_file}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._signing_key}",
            f"--service-account-signing-key-file={self._signing_key}",
            "--service-cluster-ip-range=10.96.0.0/16,fd00:10:96::/112",
            "--service-node-port-range=30000-39999",
            # It taints every new Node as not ready, and there is no controller to lift that.
            "--disable-admission-plugins=TaintNodesByCondition",
            "--delete-collection-workers=8",
            # With it, a watch that names no resourceVersion waits for progress reports, which etcd 3.4.16 lacks.
            "--feature-gates=WatchList=false",
        ]

    def _ready(self) -> bool:
        # The last two are made in the background, and may appear after the server calls itself ready.
        paths = ("/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/default/services/kubernetes")
        try:
            return all(self._session.get(self.url + path, timeout=5).ok for path in paths)
        except requests.RequestException:
            return False


def _collection(root: str, resource: str, metadata: Manifest) -> str:
    scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    return f"{root}{scope}/{resource}"


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _free_ports(count: int) -> set[int]:
    """Choose below the ephemeral range, where no outgoing connection takes a port while its server is down."""
    ports: set[int] = set()
    while len(ports) < count:
        port = 10_000 + secrets.randbelow(20_000)
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            ports.add(port)
    return ports

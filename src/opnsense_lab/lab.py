"""A cluster and a firewall, ready for a pass."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from opnsense_lab.certificates import write_private
from opnsense_lab.cluster import Cluster
from opnsense_lab.errors import LabError
from opnsense_lab.layout import NODES, POOL, SITES
from opnsense_lab.manifests import Manifest
from opnsense_lab.simulator import DEFAULT_RELEASE, Simulator

__all__ = ["NODES", "POOL", "Lab"]

_FEW = 20


class Lab:
    """Three dual-stack nodes behind a firewall, and a firewall user with a pass's four privileges and `privileges`."""

    def __init__(
        self,
        release: str = DEFAULT_RELEASE,
        nodes: Sequence[Manifest] = NODES,
        privileges: Sequence[str] = (),
        site: str | None = None,
    ) -> None:
        if site and site not in SITES:
            raise LabError(f"the lab has no site {site!r}. Choose one of {', '.join(SITES)}")
        self._site = SITES[site] if site else None
        self._nodes, self._privileges = nodes, [*privileges, *(self._site.privileges if self._site else ())]
        self.firewall = Simulator(release)
        self.user = self.firewall.add_user()
        self.grant()
        self._wire()
        self._temporary = TemporaryDirectory(prefix="opnsense-lb-lab-")
        self.directory = Path(self._temporary.name)
        self.cluster = Cluster(self.directory / "cluster")
        self.key_file = write_private(
            self.directory / "apikey.txt", f"key={self.user.key}\nsecret={self.user.secret}\n"
        )

    def __enter__(self) -> Self:
        with ExitStack() as running:
            running.enter_context(self._temporary)
            running.enter_context(self.firewall)
            running.enter_context(self.cluster)
            self._add_nodes()
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def environment(self) -> dict[str, str]:
        """Return the variables that point opnsense-lb and kubectl at this lab."""
        return {
            "KUBECONFIG": str(self.cluster.kubeconfig),
            "OPNSENSE_URL": self.firewall.url,
            "OPNSENSE_API_KEY_FILE": str(self.key_file),
            "OPNSENSE_CA_FILE": str(self.firewall.ca_file),
            "VIP_POOL": self._site.pool if self._site else POOL,
            # No setting, so that it needs no pools and no settings file wins over it.
            "OPNSENSE_LB_PROBE_ONLY_LOOPBACK": "true",
        }

    def make_admin_key(self) -> Path:
        """Return the file with a new administrator's key, for `init`."""
        admin = self.firewall.add_user(["All pages"])
        name = f"admin-{len(self.firewall.core.users)}.txt"
        return write_private(self.directory / name, f"key={admin.key}\nsecret={admin.secret}\n")

    def grant(self, *privileges: str) -> None:
        """Until the next reset, let the key have these privileges besides those that the lab began with."""
        self.user = self.firewall.grant(self.user.key, [*self._privileges, *privileges])

    def reset(self) -> None:
        """Return to the opening scene, which also ends any outage."""
        self.grant()
        self.firewall.reset()
        self._wire()
        self.firewall.start()
        self.cluster.start()
        self.cluster.reset()
        self._add_nodes()

    def create(self, *manifests: Manifest) -> list[Manifest]:
        """Create a few objects in order, or many at once, and return them as stored."""
        with ThreadPoolExecutor(1 if len(manifests) <= _FEW else 8) as pool:
            return list(pool.map(self.cluster.create, manifests))

    def addresses(self) -> dict[str, list[str]]:
        """Return what each LoadBalancer Service's status shows, by name, or by namespace/name outside `default`."""
        return {
            _name(each): [entry["ip"] for entry in each["status"]["loadBalancer"].get("ingress", []) if "ip" in entry]
            for each in self.cluster.get("/api/v1/services")["items"]
            if each["spec"]["type"] == "LoadBalancer"
        }

    def _wire(self) -> None:
        if self._site:
            self._site.wire(self.firewall)

    def _add_nodes(self) -> None:
        self.create(*self._nodes)


def _name(service: Manifest) -> str:
    return "{namespace}/{name}".format_map(service["metadata"]).removeprefix("default/")

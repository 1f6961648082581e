"""Services with no class, and the load balancer that has them before we do."""

from opnsense_lab.manifests import service


def status_showing(*addresses):
    """As MetalLB writes it, with the mode that the API server then adds."""
    return {"loadBalancer": {"ingress": [{"ip": each, "ipMode": "VIP"} for each in addresses]} if addresses else {}}


def classless(name, *ports, showing=(), **options):
    """Its port is 8080 unless given, since on a LAN the anti-lockout rule has port 80."""
    addresses = [showing] if isinstance(showing, str) else showing
    return service(name, *ports or [8080], loadBalancerClass=None, **options) | {"status": status_showing(*addresses)}


class OldBalancer:
    """While it runs in a World, it puts its own status back as soon as anyone writes another."""

    def __init__(self, world, **statuses):
        self._world, self._statuses, self.rewrites = world, statuses, 0
        world.cluster.intercept = self._after
        self.rewrite()
        self.rewrites = 0

    def stop(self):
        self._world.cluster.intercept = None

    def rewrite(self):
        for name, addresses in self._statuses.items():
            status, own = self._world.services[name]["status"], status_showing(*addresses)
            self.rewrites += status["loadBalancer"] != own["loadBalancer"]
            status |= own

    def _after(self, request, proceed):
        answer = proceed()
        self.rewrite()
        return answer


def custom(kind, name, version="metallb.io/v1beta1", labels=None, status=None, **spec):
    metadata = {"name": name, "labels": labels or {}} | ({} if "cilium" in version else {"namespace": "default"})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec} | (
        {"status": status} if status else {}
    )


def definition_of(manifest):
    """The least CustomResourceDefinition that lets the API server store this object."""
    (group, version), kind = manifest["apiVersion"].split("/"), manifest["kind"]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced" if "namespace" in manifest["metadata"] else "Cluster",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }

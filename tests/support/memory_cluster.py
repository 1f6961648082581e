"""The API server, imitated in memory as far as a pass depends on it."""

import json
from collections import defaultdict
from copy import deepcopy
from email.utils import formatdate
from itertools import count
from urllib.parse import parse_qsl

from urllib3 import HTTPResponse
from urllib3.exceptions import ProtocolError

from opnsense_lab.server import Request, Response

KINDS = {"services": "Service", "nodes": "Node", "endpointslices": "EndpointSlice", "events": "Event"}
KUBE_SYSTEM_UID = "uid-of-kube-system"


def status(code, message):
    return Response(code, {"kind": "Status", "message": message})


class MemoryCluster:
    """Stores manifests by kind and name. `intercept(request, proceed)` works as it does on the lab's servers."""

    def __init__(self, clock):
        self.objects, self._clock = defaultdict(dict), clock
        self.uid, self.intercept, self.requests = KUBE_SYSTEM_UID, None, []
        self.renewed = set()  # the keys of Leases whose holder is alive
        self._serial, self._versions, self._node_ports = count(1), count(1), count(30000)

    def create(self, manifest):
        """One of the same name is replaced. Each is a second younger than the last."""
        serial, metadata = next(self._serial), manifest["metadata"]
        created = f"2026-01-01T{serial // 3600:02}:{serial // 60 % 60:02}:{serial % 60:02}Z"
        metadata |= {"uid": f"uid-{serial}", "creationTimestamp": created}
        name = _key(metadata.get("namespace", "default"), metadata["name"])
        self.objects[manifest["kind"]][name] = manifest
        if manifest["kind"] == "Service":
            metadata |= {"annotations": dict(metadata.get("annotations", {})), "finalizers": []}
            manifest.setdefault("status", {"loadBalancer": {}})
            self.admit(name)

    def admit(self, name):
        """What follows any write to a Service."""
        service = self.objects["Service"][name]
        spec = service["spec"]
        for port in spec["ports"] if spec.get("allocateLoadBalancerNodePorts", True) else ():
            if "nodePort" not in port:
                port["nodePort"] = next(self._node_ports)
        if spec["type"] != "LoadBalancer":
            spec.pop("loadBalancerClass", None)
            service["status"]["loadBalancer"] = {}
        if "deletionTimestamp" in service["metadata"] and not service["metadata"]["finalizers"]:
            del self.objects["Service"][name]

    def send(self, method, path, body, seconds):
        """The client's transport."""
        if (answer := self.answer(method, path, body)) is None:
            raise ProtocolError
        # The server's clock is not the one that a test steps.
        date = formatdate(int(self._clock.now) + 1_800_000_000, usegmt=True)
        return HTTPResponse(json.dumps(answer.body).encode(), {"Date": date}, answer.status)

    def answer(self, method, path, body):
        self.requests.append((method, path))
        request = Request(method, path, json.dumps(body).encode(), {})
        return self.intercept(request, lambda: self._answer(request)) if self.intercept else self._answer(request)

    def _answer(self, request):
        path, _, query = request.path.partition("?")
        if path == "/api/v1/namespaces/kube-system":
            return Response(200, {"metadata": {"uid": self.uid}})
        if path.endswith("/selfsubjectaccessreviews"):
            return Response(201, {"status": {"allowed": True}})
        if path.startswith("/apis/cilium.io/"):
            return status(404, "not found")
        parts = path.partition("/v1/")[2].split("/")
        namespace, (resource, *rest) = (parts[1], parts[2:]) if parts[0] == "namespaces" else ("", parts)
        if resource == "leases":
            return self._lease(request, namespace, *rest)
        if resource == "configmaps":
            return self._config_map(request, namespace, *rest)
        if resource == "gateways":
            gateway = self.objects["Gateway"].get(_key(namespace, rest[0]))
            return Response(200, gateway) if gateway else status(404, "not found")
        if request.method == "GET":
            return self._list(KINDS[resource], namespace, self.objects[KINDS[resource]], dict(parse_qsl(query)))
        if resource == "events":
            event = request.json()
            event["metadata"] |= {"namespace": namespace, "resourceVersion": str(next(self._versions))}
            self.objects["Event"][event["metadata"]["resourceVersion"]] = event
            return Response(201, event)
        return self._patch(_key(namespace, rest[0]), request.json())

    def _list(self, kind, namespace, objects, query):
        items = [each for each in objects.values() if namespace in ("", each["metadata"].get("namespace"))]
        if unwanted := query.get("fieldSelector", "").partition("reason!=")[2]:
            items = [each for each in items if each["reason"] != unwanted]
        if kind == "EndpointSlice" and (name := query.get("labelSelector", "").partition("=")[2]):
            items = [each for each in items if name in each["metadata"]["labels"].values()]
        if kind == "Node" and (selector := query.get("labelSelector")):
            wanted = dict(term.split("=") for term in selector.split(","))
            items = [each for each in items if wanted.items() <= each["metadata"].get("labels", {}).items()]
        return Response(200, {"kind": f"{kind}List", "metadata": {"resourceVersion": "1"}, "items": items})

    def _lease(self, request, namespace, name=""):
        leases = self.objects["Lease"]
        stored = leases.get(key := f"{namespace}/{name}")
        if not name:
            return self._list("Lease", namespace, deepcopy(leases), {})
        if stored and key in self.renewed:
            stored["metadata"]["resourceVersion"] = str(next(self._versions))
        if request.method == "PUT":
            lease = request.json()
            if lease["metadata"].get("resourceVersion") != (stored and stored["metadata"]["resourceVersion"]):
                return status(409, "the object has been modified")
            lease["metadata"] |= {"namespace": namespace, "resourceVersion": str(next(self._versions))}
            stored = leases[key] = lease
        elif request.method == "DELETE":
            leases.pop(key, None)
        return Response(200, deepcopy(stored)) if stored else status(404, "not found")

    def _config_map(self, request, namespace, name):
        maps, key = self.objects["ConfigMap"], f"{namespace}/{name}"
        if request.method == "PATCH":  # a server-side apply
            applied = request.json()
            maps[key] = applied | {"data": maps.get(key, {}).get("data", {}) | applied["data"]}
        stored = maps.pop(key, None) if request.method == "DELETE" else maps.get(key)
        return Response(200, deepcopy(stored)) if stored else status(404, "not found")

    def _patch(self, name, patch):
        if not (service := self.objects["Service"].get(name)):
            return status(404, "not found")
        metadata, asked = service["metadata"], patch["metadata"]
        if asked["uid"] != metadata["uid"]:
            return status(409, "UID in precondition does not match")
        merge(metadata["annotations"], asked.get("annotations", {}))
        finalizers = dict.fromkeys(metadata["finalizers"] + asked.get("finalizers", []))
        removed = asked.get("$deleteFromPrimitiveList/finalizers", ())
        metadata["finalizers"] = [each for each in finalizers if each not in removed]
        if "loadBalancer" in (changed := patch.get("status", {})):
            merge(service["status"]["loadBalancer"], changed["loadBalancer"])
        for condition in changed.get("conditions", ()):
            conditions = {each["type"]: each for each in service["status"].get("conditions", ())}
            conditions[condition["type"]] = conditions.get(condition["type"], {}) | condition
            service["status"]["conditions"] = [each for each in conditions.values() if "$patch" not in each]
        metadata["resourceVersion"] = str(next(self._versions))
        self.admit(name)
        return Response(200, service)


def merge(target, patch):
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        else:
            target[key] = value


def _key(namespace, name):
    return f"{namespace}/{name}".removeprefix("default/")

"""Builders of the Kubernetes objects that a scene is made of."""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence
from typing import Any

Manifest = dict[str, Any]

LOAD_BALANCER_CLASS = "opnsense.org/opnsense-lb"
_POD_NETWORKS = {"IPv4": ipaddress.ip_network("10.244.0.0/16"), "IPv6": ipaddress.ip_network("fd00:10:244::/64")}


def service(
    name: str, *ports: int | str, namespace: str = "default", annotations: dict[str, str] | None = None, **spec: Any
) -> Manifest:
    """A LoadBalancer Service of our class, with ports like 80 or "53/udp". In `spec`, None removes a key."""
    defaults = {
        "type": "LoadBalancer",
        # The API server refuses a class on any other type.
        "loadBalancerClass": LOAD_BALANCER_CLASS if spec.get("type", "LoadBalancer") == "LoadBalancer" else None,
        "ports": [_port(port) for port in ports or [80]],
    }
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": _present({"name": name, "namespace": namespace, "annotations": annotations}),
        "spec": _present(defaults | spec),
    }


def node(
    name: str,
    *addresses: str,
    ready: bool = True,
    labels: dict[str, str] | None = None,
    taints: list[Manifest] | None = None,
    probed: bool = False,
) -> Manifest:
    """A Node with those InternalIPs.

    Outside loopback they may be someone else's, so it is marked to get no health checks. The mark holds whatever
    settings and environment a loop has. `probed` is for a loop in a network namespace that leads nowhere else.
    """
    is_own = probed or all(address.startswith("127.") or address == "::1" for address in addresses)
    annotations = None if is_own else {"opnsense.org/health-check": "false"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": _present({"name": name, "labels": labels, "annotations": annotations}),
        "spec": _present({"taints": taints}),
        "status": {
            "addresses": [{"type": "InternalIP", "address": address} for address in addresses],
            "conditions": [{"type": "Ready", "status": str(ready)}],
        },
    }


def endpoint_slice(
    service: str,
    *node_names: str,
    namespace: str = "default",
    name: str | None = None,
    ready: bool = True,
    serving: bool | None = None,
    terminating: bool = False,
    family: str = "IPv4",
    ports: Sequence[int | str] = (),
) -> Manifest:
    """An EndpointSlice with one endpoint on each of those nodes. `serving` follows `ready` unless it is given."""
    conditions = {"ready": ready, "serving": ready if serving is None else serving, "terminating": terminating}
    return {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {
            "name": name or f"{service}-{family.lower()}",
            "namespace": namespace,
            "labels": {"kubernetes.io/service-name": service},
        },
        "addressType": family,
        **({"ports": [_port(port) for port in ports]} if ports else {}),
        "endpoints": [
            {"addresses": [str(_POD_NETWORKS[family][number])], "nodeName": node_name, "conditions": dict(conditions)}
            for number, node_name in enumerate(node_names, start=1)
        ],
    }


def secret(name: str, namespace: str = "default", **entries: str) -> Manifest:
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": entries}


def _port(port: int | str) -> Manifest:
    number, _, protocol = str(port).partition("/")
    protocol = protocol or "tcp"
    return {"name": f"{protocol.lower()}-{number}", "port": int(number), "protocol": protocol.upper()}


def _present(fields: Manifest) -> Manifest:
    return {key: value for key, value in fields.items() if value is not None}

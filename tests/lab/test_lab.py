"""The lab's cluster and relay, on a real API server."""

import json
import stat

import pytest
import requests
from kubernetes import client, config

from opnsense_lab import Lab
from opnsense_lab.errors import ApiError
from opnsense_lab.manifests import endpoint_slice, node, service
from opnsense_lab.relay import Relay
from opnsense_lab.rest import RestClient, direct_session
from opnsense_lab.server import Response

SERVICES = "/api/v1/namespaces/default/services"


@pytest.fixture(scope="module")
def own_lab():
    """Not shared with other modules, because it has its API server restarted."""
    with Lab() as lab:
        yield lab


@pytest.fixture
def lab(own_lab):
    own_lab.reset()
    return own_lab


@pytest.fixture
def relay(lab):
    with Relay(lab.cluster) as relay:
        yield relay


def names(listing):
    return [each["metadata"]["name"] for each in listing["items"]]


def test_the_environment_leads_to_three_ready_nodes(lab):
    with config.new_client_from_config(lab.environment()["KUBECONFIG"]) as api:
        nodes = client.CoreV1Api(api).list_node().items
    assert [each.metadata.name for each in nodes] == ["node-1", "node-2", "node-3"]
    assert [each.address for each in nodes[0].status.addresses] == ["192.0.2.11", "2001:db8:2::11"]
    assert (nodes[0].status.conditions[0].status, nodes[0].spec.taints) == ("True", None)


def test_the_key_file_is_private(lab):
    assert lab.key_file.read_text().split() == [f"key={lab.user.key}", f"secret={lab.user.secret}"]
    assert stat.S_IMODE(lab.key_file.stat().st_mode) == 0o600


def test_creating_makes_the_namespace_and_writes_the_status(lab):
    served = service("dns", "53/udp", namespace="infra") | {
        "status": {"loadBalancer": {"ingress": [{"ip": "203.0.113.9"}]}}
    }
    lab.create(served, service("web"), service("internal", type="ClusterIP"))
    assert lab.addresses() == {"infra/dns": ["203.0.113.9"], "web": []}


def test_services_can_be_dual_stack(lab):
    created, _ = lab.create(
        service("web", ipFamilyPolicy="RequireDualStack"), endpoint_slice("web", "node-1", family="IPv6")
    )
    assert created["spec"]["ipFamilies"] == ["IPv4", "IPv6"]


def test_a_reset_removes_what_a_test_left_even_under_finalizers(lab):
    pinned = service("pinned", namespace="infra")
    pinned["metadata"]["finalizers"] = ["example.com/never"]
    lease = {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": "lock", "namespace": "kube-system"},
    }
    lab.create(pinned, lease, node("extra"), endpoint_slice("web", "node-1"), *(service(f"s{n}") for n in range(30)))
    lab.cluster.delete(lab.cluster.path(pinned))
    lab.reset()
    assert names(lab.cluster.get("/api/v1/services")) == ["kubernetes"]
    assert names(lab.cluster.get("/api/v1/nodes")) == ["node-1", "node-2", "node-3"]
    assert names(lab.cluster.get("/apis/discovery.k8s.io/v1/endpointslices")) == []
    assert "lock" not in names(lab.cluster.get("/apis/coordination.k8s.io/v1/leases"))


def test_a_restart_keeps_the_objects_and_the_tokens(lab):
    lab.create(service("web"))
    account = RestClient(lab.cluster.url, lab.cluster.ca_file, lab.cluster.service_account_token("infra", "early"))
    lab.cluster.restart_api_server()
    assert lab.addresses() == {"web": []}
    assert account.get("/api")["kind"] == "APIVersions"


def test_the_relay_counts_requests(relay):
    with config.new_client_from_config(str(relay.kubeconfig)) as api:
        assert len(client.CoreV1Api(api).list_node(limit=2).items) == 2
    assert relay.requests == [("GET", "/api/v1/nodes?limit=2")]


def test_the_relay_adds_no_rights_to_a_service_accounts(lab, relay):
    account = RestClient(relay.url, lab.cluster.ca_file, lab.cluster.service_account_token("infra", "nobody"))
    with pytest.raises(ApiError, match="system:serviceaccount:infra:nobody") as refusal:
        account.get(SERVICES)
    assert refusal.value.status == 403


def test_the_relay_fails_a_request_before_or_after_its_effect(lab, relay):
    def lose_the_answer(request, proceed):
        proceed()

    admin = RestClient(relay.url, lab.cluster.ca_file, lab.cluster.token)
    relay.intercept = lambda request, proceed: Response(500, {"kind": "Status"})
    with pytest.raises(ApiError):
        admin.post(SERVICES, service("refused"))
    relay.intercept = lose_the_answer
    with pytest.raises(requests.ConnectionError):
        admin.post(SERVICES, service("unanswered"))
    assert lab.addresses() == {"unanswered": []}


def test_the_relay_passes_on_a_watch_event_by_event(lab, relay):
    url = f"{relay.url}{SERVICES}?watch=true&fieldSelector=metadata.name=web"
    headers = {"Authorization": f"Bearer {lab.cluster.token}"}
    with direct_session(lab.cluster.ca_file).get(url, headers=headers, stream=True, timeout=180) as watch:
        events = (json.loads(line)["type"] for line in watch.iter_lines(chunk_size=None))
        lab.create(service("web"))
        assert next(events) == "ADDED"
        lab.cluster.delete(f"{SERVICES}/web")
        assert "DELETED" in events

"""The steps of "Take over" in docs/migrating.md, with a controller that behaves as MetalLB's does."""

import json
from contextlib import ExitStack, suppress

import pytest
import yaml

from opnsense_lab.errors import ApiError
from opnsense_lab.rest import direct_session
from support.loop import wait_until
from support.old_balancer import classless, custom, definition_of, status_showing

SERVICES = "/api/v1/namespaces/default/services"
SHARED = {"metallb.universe.tf/allow-shared-ip": "pihole"}
POOLS = [
    custom("IPAddressPool", "home", addresses=["192.0.2.240-192.0.2.250"]),
    custom("L2Advertisement", "all"),
    custom("CiliumLoadBalancerIPPool", "dmz", "cilium.io/v2", blocks=[{"cidr": "198.51.100.64/28"}]),
]
NO_POOL = {"VIP_POOL": ""}


@pytest.fixture
def pool_objects(lab):
    def is_stored(manifest):
        with suppress(ApiError):  # The kind is served a moment after its definition is stored.
            return lab.cluster.create(manifest)

    with ExitStack() as definitions:
        for manifest in POOLS:
            lab.create(definition := definition_of(manifest))
            definitions.callback(lab.kubectl, "delete", "crd", definition["metadata"]["name"])
            wait_until(lambda manifest=manifest: is_stored(manifest))
        yield


def watch(lab, since):
    """Each version of each Service, until one named "end" appears."""
    path, login = f"{SERVICES}?watch=1&resourceVersion={since}", {"Authorization": f"Bearer {lab.cluster.token}"}
    with direct_session(lab.cluster.ca_file).get(lab.cluster.url + path, headers=login, stream=True) as events:
        for service in (json.loads(line)["object"] for line in events.iter_lines()):
            if service["metadata"]["name"] == "end":
                return
            yield service["metadata"]["name"], service["status"]["loadBalancer"].get("ingress", [])


@pytest.mark.usefixtures("pool_objects")
def test_five_services_are_taken_over_and_no_status_is_ever_empty_or_different(lab, tmp_path):
    lab.create(
        classless("web", showing="192.0.2.243", annotations={"metallb.io/ip-allocated-from-pool": "home"}),
        classless("dns-tcp", 53, showing="192.0.2.250", annotations=SHARED),
        classless("dns-udp", "53/udp", showing="192.0.2.250", annotations=SHARED),
        classless("mqtt", 1883, showing="192.0.2.241", annotations={"metallb.io/loadBalancerIPs": "192.0.2.241"}),
        classless("game", "27015/udp", showing="198.51.100.70"),
    )
    before, since = lab.addresses(), lab.cluster.get(SERVICES)["metadata"]["resourceVersion"]
    settings = tmp_path / "settings.yml"

    def run(*arguments):
        done = lab.run("opnsense-lb", *arguments, env=NO_POOL)
        assert done.returncode == 0, done
        return done.stdout

    def put_back(request, proceed):
        answer = proceed()
        if request.method == "PATCH" and request.path.endswith("/status"):
            lab.cluster.patch(request.path, {"status": status_showing(*before[request.path.split("/")[-2]])})
        return answer

    settings.write_text(run("import"))
    assert yaml.safe_load(settings.read_text())["opnsense_lb_default_class"] is True
    assert "2 pools: home, dmz" in run("check", settings)

    lab.relay.intercept = put_back
    with lab.nothing_written():
        rehearsed = json.loads(run("plan", "--json", "--config", settings))["clusters"][0]["services"]
    assert {row["service"]: row["addresses"] for row in rehearsed if row["state"] == "served"} == {
        f"default/{name}": addresses for name, addresses in before.items()
    }
    assert (run("once", "--config", settings).count("StatusConflict"), lab.vips()) == (5, [])

    lab.relay.intercept = None
    lab.kubectl("annotate", "service", *before, "opnsense.org/status-rewrites-")
    run("once", "--config", settings)

    assert (lab.vips(), len(lab.rules())) == (sorted({each for [each] in before.values()}), 5)
    assert lab.service("web")["metadata"]["annotations"]["opnsense.org/taken-over"].endswith(" shown=192.0.2.243")
    lab.create(classless("end"))
    seen = list(watch(lab, since))
    assert {(name, *(each["ip"] for each in ingress)) for name, ingress in seen} == {(n, *a) for n, a in before.items()}
    assert {name: ingress[0]["ipMode"] for name, ingress in seen} == dict.fromkeys(before, "Proxy")

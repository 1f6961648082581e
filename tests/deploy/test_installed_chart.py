"""The chart on the real API server, and its pods under their own ServiceAccount."""

import copy
import json
import re

import pytest
import requests
from deploy.permissions import Audit, granted
from deploy.pod import Pod
from deploy.release import NAMESPACE, only, pod_template, render

from opnsense_lab.errors import ApiError
from opnsense_lab.health_ports import UNAVAILABLE, HealthPorts
from opnsense_lab.manifests import endpoint_slice, service
from opnsense_lab.rest import RestClient
from support.loop import wait_until
from support.scene import RECORDS

MODES = ("Deployment", "CronJob")
EVERYWHERE = {}
# Every setting that a permission depends on, away from its default.
NARROWED = {
    "namespaces": ["shop", "games"],
    "class": "example.org/Edge_LB",
    "secret_name": "firewall",
    "secret_namespace": "vault",
    "lease_namespace": NAMESPACE,
    "lease_name": "leader",
}


def serve_a_service_in_each_namespace(lab, release, mode, settings):
    """Install the chart. Return the addresses that the Services should get."""
    namespaces = settings.get("namespaces", ["shop"])
    for namespace in [*namespaces, "vault"]:
        release.add_namespace(namespace)
    release.install(mode=mode, settings=settings)
    release.add_secret(settings.get("secret_name", "opnsense-api-key"), settings.get("secret_namespace", NAMESPACE))
    spec = {"loadBalancerClass": settings.get("class", "opnsense.org/opnsense-lb"), "externalTrafficPolicy": "Local"}
    expected = {f"{namespace}/web": [f"203.0.113.1{n}"] for n, namespace in enumerate(namespaces)}
    for namespace, [address] in zip(namespaces, expected.values(), strict=True):
        lab.create(
            endpoint_slice("web", "node-2", namespace=namespace),
            service("web", namespace=namespace, loadBalancerIP=address, **spec),
        )
        hand_to_a_cilium_gateway(lab, namespace)
    return expected


def hand_to_a_cilium_gateway(lab, namespace):
    """So that a pass asks for that Gateway."""
    path, publish = f"/api/v1/namespaces/{namespace}/services/web", "opnsense.org/publish"
    owner = {"apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway", "name": "web", "uid": "gateway"}
    metadata = {"annotations": {publish: "wan"}, "ownerReferences": [owner]}
    lab.cluster.patch(f"{path}?fieldManager=cilium-operator-generic", {"metadata": metadata})


@pytest.mark.parametrize("settings", [EVERYWHERE, NARROWED], ids=["everywhere", "narrowed"])
def test_the_loop_serves_services_with_all_of_its_permissions_and_no_more(lab, release, settings):
    expected = serve_a_service_in_each_namespace(lab, release, "Deployment", settings)
    audit = Audit(lab.relay)

    with Pod(lab, release) as pod:
        pod.wait_until(lambda: lab.addresses() == expected)
        assert lab.backends("shop/web") == ["192.0.2.12"]
        assert pod.passes_its_probes()

        # The interval is an hour, so only a watch can bring this about.
        lab.delete("shop/web")
        pod.wait_until(lambda: lab.service("shop/web") is None)
        assert lab.rules("shop/web") == []
        assert pod.terminate() == 0

    assert audit.refused == []
    assert audit.unused(release.objects) == set()


@pytest.mark.parametrize("settings", [EVERYWHERE, NARROWED], ids=["everywhere", "narrowed"])
def test_a_job_serves_services_with_all_of_its_permissions_and_no_more(lab, release, settings):
    expected = serve_a_service_in_each_namespace(lab, release, "CronJob", settings)
    audit = Audit(lab.relay)

    with Pod(lab, release) as pod:
        assert pod.exit_status() == 0, pod.log()

    assert lab.addresses() == expected
    assert lab.backends("shop/web") == ["192.0.2.12"]

    # Its address is remembered on the state Lease.
    lab.delete("shop/web")
    with Pod(lab, release) as pod:
        assert pod.exit_status() == 0, pod.log()

    assert audit.refused == []
    assert audit.unused(release.objects) == set()


@pytest.mark.parametrize("mode", MODES)
def test_the_charts_settings_are_in_force_for_every_other_runner(lab, release, mode):
    expected = serve_a_service_in_each_namespace(lab, release, mode, EVERYWHERE)
    with Pod(lab, release) as pod:
        if mode == "CronJob":
            assert pod.exit_status() == 0, pod.log()
        else:
            pod.wait_until(lambda: 'result="success"} 0' not in pod.get("metrics", "/metrics").text)
            assert pod.terminate() == 0
    assert lab.addresses() == expected

    lab.reset_counters()
    stale = lab.config(pools="203.0.113.100-203.0.113.110")
    played = lab.run("ansible-playbook", "playbooks/reconcile.yml", "-e", f"@{stale}")
    status = lab.run("opnsense-lb", "status", env={"VIP_POOL": ""})
    assert (played.returncode, "come from the Helm chart" in played.stdout) == (2, True), played.stdout
    assert (status.returncode, "203.0.113.10" in status.stdout) == (0, True), status.stderr
    assert ({method for method, _ in lab.relay.requests}, lab.firewall.saves) == ({"GET"}, 0)

    with lab.nothing_written(), Pod(lab, release) as pod:
        if mode == "CronJob":
            assert pod.exit_status() == 0, pod.log()
        else:
            pod.wait_until(lambda: 'result="success"} 0' not in pod.get("metrics", "/metrics").text)
    written = {path.rpartition("-")[2] for method, path in lab.relay.requests if method != "GET"}
    assert written - {"leader"} == {"lock"}


def test_the_account_may_make_no_other_config_map(lab, release):
    release.install(mode="CronJob")
    token, session = release.token(), requests.Session()
    session.trust_env = False

    def status(method, name):
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
        path = RECORDS if method == "POST" else f"{RECORDS}/{name}"
        media = "application/apply-patch+yaml" if method == "PATCH" else "application/json"
        return session.request(
            method,
            f"{lab.cluster.url}{path}?fieldManager=test&dryRun=All",
            data=json.dumps(manifest),
            headers={"Authorization": f"Bearer {token}", "Content-Type": media},
            verify=lab.cluster.ca_file,
            timeout=60,
        ).status_code

    wait_until(lambda: status("PATCH", "opnsense-org-opnsense-lb-settings") == 201)
    assert [status(method, "coredns") for method in ("PATCH", "POST", "GET")] == [403] * 3


def test_doctor_under_a_cronjobs_account_misses_nothing_until_it_has_a_part_of_the_loops_rights(lab, release):
    def doctor():
        kubeconfig = lab.cluster.kubeconfig_for(release.token())
        config = lab.config(kubeconfig=str(kubeconfig), secret_name="opnsense-api-key", secret_namespace=NAMESPACE)
        return lab.run("opnsense-lb", "doctor", "--config", config).stdout

    release.install(mode="CronJob")
    release.add_secret()
    said = doctor()
    assert said.endswith("0 errors, 0 warnings.\n"), said
    assert "health_checks: Off: only `opnsense-lb run` checks" in said

    [role] = [each for each in release.objects if each["kind"] == "ClusterRole" and "nodes" in str(each["rules"])]
    rules = [*role["rules"], {"apiGroups": [""], "resources": ["nodes"], "verbs": ["watch"]}]
    lab.cluster.patch(f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{role['metadata']['name']}", {"rules": rules})
    wait_until(lambda: "may not watch services" in doctor())


def test_a_narrowed_loop_may_take_a_node_out_and_say_so_on_the_node(lab, release):
    with HealthPorts(2) as ports:
        lab.replace_nodes(ports.addresses)
        checks = {"health_checks": True, "health_check_port": ports.port}
        serve_a_service_in_each_namespace(lab, release, "Deployment", NARROWED | checks)
        audit = Audit(lab.relay)
        ports.answers[ports.addresses[0]] = UNAVAILABLE

        with Pod(lab, release) as pod:
            pod.wait_until(lambda: lab.node_events("node-1") == ["NodeUnhealthy"])

    assert audit.refused == []


def test_a_narrowed_account_reaches_no_other_secret_lease_or_namespace(lab, release):
    serve_a_service_in_each_namespace(lab, release, "Deployment", NARROWED)
    account = RestClient(lab.cluster.url, lab.cluster.ca_file, release.token())
    leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"

    def status(method, path):
        lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": path.split("/")[-1]}}
        try:
            account._call(method, path, None if method == "GET" else lease)
        except ApiError as error:
            return error.status
        return 200

    wait_until(lambda: status("PUT", f"{leases}/example-org-edge-lb-lock") == 200)
    assert status("GET", "/api/v1/namespaces/vault/secrets/firewall") == 200
    for method, path in [
        ("PUT", f"{leases}/kube-scheduler"),
        ("POST", leases),
        ("GET", "/api/v1/namespaces/vault/secrets"),
        ("GET", "/api/v1/namespaces/vault/secrets/other"),
        ("GET", "/api/v1/namespaces/default/services"),
        ("GET", "/api/v1/namespaces/default"),
    ]:
        assert status(method, path) == 403, f"{method} {path}"
    cluster_wide = {(each.resource, each.name) for each in granted(release.objects) if not each.namespace}
    assert cluster_wide == {("nodes", ""), ("namespaces", "kube-system")}


@pytest.mark.parametrize("mode", MODES)
def test_the_pod_is_admitted_as_restricted_and_has_a_read_only_root(release, mode):
    # The longest name that Helm allows, and one that would not do for a Service.
    release.install("1.x" + "y" * 50, mode=mode, nodeSelector={"edge": "true"}, tolerations=[{"operator": "Exists"}])
    template = pod_template(release.objects)

    pod = release.admit(template)["spec"]

    assert pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    assert (pod["nodeSelector"], pod["tolerations"]) == ({"edge": "true"}, [{"operator": "Exists"}])
    lax = copy.deepcopy(template)
    del lax["spec"]["securityContext"]
    with pytest.raises(ApiError, match=r"violates PodSecurity.*restricted"):
        release.admit(lax)


def test_an_upgrade_changes_the_mode(lab, release):
    release.install(mode="Deployment")

    release.install(mode="CronJob", schedule="*/5 * * * *")

    assert lab.cluster.get(f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments")["items"] == []
    [job] = lab.cluster.get(f"/apis/batch/v1/namespaces/{NAMESPACE}/cronjobs")["items"]
    assert (job["spec"]["schedule"], job["spec"]["concurrencyPolicy"]) == ("*/5 * * * *", "Forbid")


def test_text_in_values_stays_text(lab, release):
    pools = [{"name": "no", "addresses": ["203.0.113.10"], "interface": "{{ 1 + 1 }}"}]
    lab.firewall.interfaces["wan"].description = "{{ 1 + 1 }}"
    release.install(mode="CronJob", settings={"name": "010", "pools": pools})
    release.add_secret()
    lab.create(service("web", annotations={"opnsense.org/pool": "no"}))

    with Pod(lab, release) as pod:
        assert pod.exit_status() == 0, pod.log()

    [rule] = lab.rules("web")
    assert rule["interface"] == "wan"
    assert rule["descr"].startswith("opnsense-lb:010:")


def test_the_service_monitor_finds_every_metric_that_the_alerts_read(lab, release):
    objects = render(monitoring={"serviceMonitor": True, "alerts": True})
    monitor, scraped = only("ServiceMonitor", objects)["spec"], only("Service", objects)
    serve_a_service_in_each_namespace(lab, release, "Deployment", EVERYWHERE)
    [port] = lab.create(scraped)[0]["spec"]["ports"]

    assert monitor["selector"]["matchLabels"].items() <= scraped["metadata"]["labels"].items()
    assert monitor["endpoints"] == [{"port": port["name"]}]
    assert scraped["spec"]["selector"].items() <= pod_template(objects)["metadata"]["labels"].items()
    with Pod(lab, release) as pod:
        pod.wait_until(lambda: 'result="success"} 0' not in pod.get(port["targetPort"], "/metrics").text)
        metrics = pod.get(port["targetPort"], "/metrics").text
    for alert in only("PrometheusRule", objects)["spec"]["groups"][0]["rules"]:
        read = set(re.findall(r"opnsense_lb_\w+", alert["expr"]))
        assert read
        assert read <= set(re.findall(r"^# TYPE (\w+)", metrics, re.MULTILINE)), alert["alert"]

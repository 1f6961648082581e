"""The real image under the chart's own pod template. `make image-test` runs this file, and `make test` does not."""

import os
from contextlib import ExitStack

import pytest
from deploy.checkout import SECRET
from image.container import Container

from opnsense_lab.manifests import service
from opnsense_lb.shutdown import TERMINATED
from support.loop import LEADER, holding, is_running, is_save, wait_until
from support.scene import LOCK

MOST_MIB = 130
MODES = ("Deployment", "CronJob")
SERVED = {"web": ["203.0.113.10"]}
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


@pytest.fixture
def container(lab, release, image):
    """Install the chart with these values beside a new Service, and prepare its pod."""

    def prepare(mode, **values):
        release.install(mode=mode, **values)
        return Container(lab, release, image)

    release.add_secret()
    lab.create(service("web"))
    return prepare


def files(root):
    found = (os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names)  # noqa: PTH118
    return {path.removeprefix(str(root)): os.lstat(path) for path in found}


def changed(before, after):
    def content(status):
        return status and (status.st_size, int(status.st_mtime))

    return {name: status for name, status in after.items() if content(status) != content(before.get(name))}


def variables(**values):
    return [{"name": name, "value": str(value)} for name, value in values.items()]


def test_it_adds_at_most_130_mib_to_the_base_and_only_its_own_files(image):
    added = changed(files(image.unpack("base")), files(image.root))

    # In whole blocks of 4 KiB, as on a node's disk.
    mebibytes = sum(-(-each.st_size // 4096) for each in added.values()) / 256
    print(f"\nThe image adds {mebibytes:.0f} MiB in {len(added)} files to its base.")
    assert mebibytes <= MOST_MIB
    ours = {name for name in added if name.startswith("/opt/opnsense-lb/")}
    # buildah leaves an empty file wherever it mounted one.
    assert [name for name in added.keys() - ours if added[name].st_size and not name.endswith(".pyc")] == []
    paths = (image.root / name[1:] for name in ours)
    assert [path for path in paths if not path.is_symlink() and SECRET.encode() in path.read_bytes()] == []


def test_a_job_serves_a_service(lab, container):
    with container("CronJob") as job:
        assert job.exit_status() == 0, job.log()

    assert (lab.addresses(), lab.forwards()) == (SERVED, ["203.0.113.10 80/tcp"])


def test_the_loop_serves_services_answers_its_probes_and_stops_while_it_waits(lab, container):
    with container("Deployment") as pod:
        pod.wait_until(lambda: lab.addresses() == SERVED)
        lab.create(service("mail", 25))
        pod.wait_until(lambda: lab.addresses()["mail"] == ["203.0.113.11"])
        pod.wait_until(lambda: not lab.cluster.get(LOCK)["spec"].get("holderIdentity"))
        print(f"\nThe container's memory peaked at {pod.peak_memory() >> 20} MiB.")

        assert pod.passes_its_probes()
        assert "opnsense_lb_leader 1.0" in pod.get("metrics", "/metrics").text
        first = dict(line.split(":\t") for line in pod.execute("cat", "/proc/1/status").stdout.splitlines())
        assert (first["Name"], first["Uid"].split()[0], int(first["CapBnd"], 16)) == ("opnsense-lb", "65532", 0)
        assert "Read-only file system" in pod.execute("touch", "/var/tmp/file").stderr
        doctor = pod.execute("opnsense-lb", "doctor", "--config", "/etc/opnsense-lb/settings.yml")
        assert doctor.returncode == 0, doctor.stdout + doctor.stderr

        assert pod.terminate() == 0, pod.log()
    assert lab.forwards() == ["203.0.113.10 80/tcp", "203.0.113.11 25/tcp"]
    assert not lab.cluster.get(LEADER)["spec"].get("holderIdentity")


@pytest.mark.parametrize("mode", MODES)
def test_k8s_auth_variables_choose_the_cluster_and_no_module_lacks_its_byte_code(lab, container, image, mode):
    # Not the relay, which the pod would use by itself.
    login = {"K8S_AUTH_HOST": lab.cluster.url, "K8S_AUTH_API_KEY": lab.cluster.token}
    pod = container(mode, extraEnv=variables(**login, K8S_AUTH_SSL_CA_CERT=f"{ACCOUNT}/ca.crt"))
    # Where Python may write, it stores the byte-code that it had to compile.
    root = image.unpack()
    pod.runtime_spec["root"] = {"path": str(root), "readonly": False}
    pod.runtime_spec["process"]["user"] = {"uid": 0, "gid": 0}
    before = files(root)

    with pod:
        if mode == "Deployment":
            pod.wait_until(lambda: lab.addresses() == SERVED)
            pod.process.terminate()
        assert pod.exit_status() == 0, pod.log()

    assert (lab.addresses(), lab.relay.requests) == (SERVED, [])
    assert list(changed(before, files(root))) == []


@pytest.mark.parametrize(("mode", "status"), [("Deployment", 0), ("CronJob", TERMINATED)])
@pytest.mark.parametrize("module", ["sitecustomize", "yaml"], ids=["before our first line", "while modules load"])
def test_it_stops_on_a_sigterm_during_its_start(lab, container, mode, status, module):
    pod = container(mode, extraEnv=variables(PYTHONPATH="/tmp"))
    # Python imports this in place of the real module, and stays in it until the signal has been sent.
    arrived, sent = (pod.mounts["/tmp"] / name for name in ("arrived", "sent"))
    (pod.mounts["/tmp"] / f"{module}.py").write_text(
        "import os, time\nopen('/tmp/arrived', 'w').close()\nwhile not os.path.exists('/tmp/sent'): time.sleep(0.01)"
    )

    with pod:
        pod.wait_until(arrived.exists)
        first = pod.process
        first.terminate()
        sent.touch()
        wait_until(lambda: not is_running(first) or lab.relay.requests)

        assert lab.relay.requests == [], "it lost the signal, and went to work"
        assert (pod.exit_status(), pod.log()) == (status, "")


def test_the_loop_stops_on_a_sigterm_while_it_checks_its_settings(container):
    with container("Deployment") as pod:
        pod.wait_until(pod.process.children)

        assert pod.terminate() == 0, pod.log()


def test_a_standby_stops_on_a_sigterm(lab, container):
    held = {"holderIdentity": "rival", "leaseDurationSeconds": 3600}
    lab.cluster.post(LEADER.rpartition("/")[0], {"metadata": {"name": LEADER.rpartition("/")[2]}, "spec": held})
    with container("Deployment") as pod:
        pod.wait_until(pod.passes_its_probes)

        assert pod.terminate() == 0, pod.log()
    assert (lab.addresses(), lab.cluster.get(LEADER)["spec"]) == ({"web": []}, held)


@pytest.mark.parametrize("mode", MODES)
def test_a_sigterm_in_a_pass_lets_the_pass_finish(lab, container, mode):
    pod = container(mode)
    with ExitStack() as firewall_hangs:
        in_mid_pass = firewall_hangs.enter_context(holding(lab.firewall, is_save))
        with pod:
            pod.wait_until(in_mid_pass.is_set)
            pod.process.terminate()
            if mode == "Deployment":
                pod.wait_until(lambda: not pod.get("probes", "/readyz").ok)
            firewall_hangs.close()

            assert pod.exit_status() == 0, pod.log()
    assert lab.addresses() == SERVED
    assert not lab.cluster.get(LOCK)["spec"].get("holderIdentity")


@pytest.mark.parametrize(("mode", "status"), [("Deployment", 0), ("CronJob", 1)])
def test_a_sigterm_ends_a_pass_that_hangs(lab, container, mode, status):
    pod = container(mode)
    with holding(lab.firewall, is_save) as in_mid_pass, pod:
        pod.wait_until(in_mid_pass.is_set)

        assert pod.terminate() == status, pod.log()

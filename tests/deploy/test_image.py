"""No container engine is used. This runs the Containerfile's install step, and the chart's pods on the result."""

import re
import shutil
import subprocess
import sys
import warnings
from importlib.util import cache_from_source
from pathlib import Path

import pytest
from deploy.pod import CONTAINERFILE, ConfinedPod, Pod

from opnsense_lab.manifests import service
from support.loop import LEADER, holding
from support.scene import ROOT


@pytest.fixture
def image(tmp_path):
    """The installation, made from only the files that the ignore file lets through."""
    context, installed = tmp_path / "context", tmp_path / "image"
    for name in re.findall(r"^!(.+)", (ROOT / "deploy/Containerfile.dockerignore").read_text(), re.MULTILINE):
        (context / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / name)
    script = re.search(r"^RUN python /source/(\S+) ", CONTAINERFILE, re.MULTILINE)[1]
    subprocess.run([sys.executable, context / script, installed], check=True, umask=0o022, timeout=1800)
    yield installed
    shutil.rmtree(installed)


@pytest.fixture
def pod_kind():
    if ConfinedPod.is_possible():
        return ConfinedPod
    warnings.warn(
        "Not checked, for want of root and namespaces: a user with no passwd entry, a read-only root, "
        "the mounted ServiceAccount token, and running as process 1.",
        stacklevel=1,
    )
    return Pod


# One story, since each worker that took a part of it would build the installation again.
def test_the_images_installation_is_small_and_runs_both_modes(lab, release, image, pod_kind):
    [packages] = image.glob("lib/*/site-packages")
    collections = sorted(f"{each.parent.name}.{each.name}" for each in packages.glob("ansible_collections/*/*"))
    assert collections == ["kubernetes.core", "opnsense_lb.kubernetes"]
    not_compiled = [each for each in packages.rglob("*.py") if not Path(cache_from_source(each)).exists()]
    assert {each.relative_to(packages).parts[0] for each in not_compiled} == {"kubernetes"}

    release.add_secret()
    release.install(mode="CronJob")
    lab.create(service("web"))
    with pod_kind(lab, release, image / "bin") as job:
        assert job.exit_status() == 0, job.log()
    assert lab.addresses() == {"web": ["203.0.113.10"]}

    release.install(mode="Deployment")
    with pod_kind(lab, release, image / "bin") as pod:
        lab.create(service("mail", 25))
        pod.wait_until(lambda: lab.addresses()["mail"] == ["203.0.113.11"])
        assert pod.passes_its_probes()
        if pod_kind is ConfinedPod:
            assert pod.process.uids().effective == pod.spec["securityContext"]["runAsUser"]

        # Losing the lead stops a pass midway, which orphans Ansible's worker. Not even a zombie may stay.
        with holding(lab.firewall) as in_mid_pass:
            lab.create(service("dns", "53/udp"))
            pod.wait_until(in_mid_pass.is_set)
            of_the_pass = pod.process.children(recursive=True)
            lab.cluster.patch(LEADER, {"spec": {"holderIdentity": "rival", "leaseDurationSeconds": 3600}})
            pod.wait_until(lambda: not any(each.is_running() for each in of_the_pass))

        assert pod.terminate() == 0
    assert [each for each in pod.mounts["/tmp"].rglob("*") if each.is_file()] == []

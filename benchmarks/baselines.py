"""What a pass is measured against."""

from __future__ import annotations

import os
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

import ansible_runner

from benchmarks.gauges import seconds
from opnsense_lab import Lab
from opnsense_lab.manifests import service
from opnsense_lab.rest import direct_session

SAMPLE = 10


def empty_playbook() -> None:
    _play("empty.yml", {}, {})


def empty_command() -> None:
    """Plain ansible-playbook, in a folder with no ansible.cfg."""
    program, playbook = Path(sysconfig.get_path("scripts"), "ansible-playbook"), Path(__file__).with_name("empty.yml")
    with TemporaryDirectory() as directory:
        command = [str(program), "--inventory", "localhost,", str(playbook)]
        subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, check=True)


def direct_reads(lab: Lab) -> None:
    with direct_session(lab.cluster.ca_file) as cluster, direct_session(lab.firewall.ca_file) as firewall:
        cluster.headers["Authorization"] = f"Bearer {lab.cluster.token}"
        for path in ("/api/v1/services", "/apis/discovery.k8s.io/v1/endpointslices", "/api/v1/nodes"):
            cluster.get(lab.cluster.url + path).json()["items"]
        for path in ("firewall/d_nat/search_rule", "firewall/alias/search_item", "interfaces/vip_settings/search_item"):
            firewall.get(f"{lab.firewall.url}/api/{path}", auth=(lab.user.key, lab.user.secret)).json()["rows"]


def usual_way(lab: Lab, services: int) -> float:
    """Seconds for a first pass, extrapolated from runs with no Service and with a sample."""
    variables = {"firewall_key": lab.user.key, "firewall_secret": lab.user.secret, "cluster_token": lab.cluster.token}
    variables |= {"cluster_url": lab.cluster.url, "cluster_ca_file": str(lab.cluster.ca_file)}
    fixed = seconds(lambda: _play("usual_way.yml", lab.environment(), variables))
    lab.firewall.reset()
    lab.create(*(service(f"usual-{n}", 80, 443, loadBalancerIP=f"203.0.113.{10 + n}") for n in range(SAMPLE)))
    sampled = seconds(lambda: _play("usual_way.yml", lab.environment(), variables))
    if len(lab.firewall.applied.rules) != 2 * SAMPLE or not all(lab.addresses().values()):
        raise RuntimeError("the baseline did not do its work")
    return fixed + (sampled - fixed) * services / SAMPLE


def _play(playbook: str, environment: dict[str, str], variables: dict[str, str]) -> None:
    """With the options that a pass gives ansible-runner, so that the floor is no higher than it need be."""
    with TemporaryDirectory() as directory:
        runner = ansible_runner.run(
            private_data_dir=directory,
            playbook=str(Path(__file__).with_name(playbook)),
            cmdline="--inventory localhost,",
            extravars=variables,
            envvars={**environment, "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]},
            settings={"pexpect_timeout": 0.1, "suppress_output_file": True},
            suppress_env_files=True,
            fact_cache_type="memory",
            quiet=True,
            event_handler=lambda _: False,
            cancel_callback=lambda: False,
        )
    if runner.rc:
        raise RuntimeError(f"{playbook} failed")

"""A release's pod, run as a process: the kubelet's part, as far as it can be played without a container engine."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import psutil
from deploy.release import only, pod_template

from support.guard import connection_guard
from support.loop import ON_LOOPBACK, http_get, wait_while_running
from support.scene import ROOT, SCRIPTS

CONTAINERFILE = (ROOT / "deploy/Containerfile").read_text()
_UNSHARE = ("unshare", "--mount", "--pid", "--fork", "--kill-child")
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64")


class Pod:
    """It has the chart's arguments, environment and ServiceAccount, and nothing of ours but loopback ports.

    Its volumes are directories elsewhere, and a kubeconfig stands in for the mounted token.
    """

    def __init__(self, lab, release, scripts=SCRIPTS):
        self._lab, self._scripts, self._token = lab, scripts, release.token()
        self._directory = Path(mkdtemp(dir=lab.directory))
        self._log = self._directory / "log"
        self.spec = release.admit(pod_template(release.objects))["spec"]
        [self.container] = self.spec["containers"]
        volumes = {volume["name"]: self._fill(volume, release) for volume in self.spec["volumes"]}
        self.mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in self.container["volumeMounts"]}

    def __enter__(self):
        entrypoint = json.loads(re.search(r"^ENTRYPOINT (.*)", CONTAINERFILE, re.MULTILINE)[1])
        command = [entrypoint[-1], *self.container["args"], *(ON_LOOPBACK if "ports" in self.container else ())]
        command, environment = self._adapt(command, self._environment())
        environment["PATH"] = f"{self._scripts}:/usr/sbin:/usr/bin:/sbin:/bin"
        self._start(command, environment)
        return self

    def __exit__(self, *_):
        if self._process.poll() is None:
            started = psutil.Process(self._process.pid)
            for each in [started, *started.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        self._process.wait()

    @property
    def process(self):
        return psutil.Process(self._process.pid)

    def log(self):
        return self._log.read_text()

    def wait_until(self, condition):
        return wait_while_running(self._process, condition, self.log)

    def exit_status(self):
        return self._process.wait(timeout=300)

    def terminate(self):
        self.process.terminate()
        return self.exit_status()

    def port_number(self, name):
        return next(each["containerPort"] for each in self.container["ports"] if each["name"] == name)

    def get(self, port, path):
        """Ask at the port that stands in for the container's port of that name."""
        flag = next(each for each in self.container["args"] if each.endswith(f"=:{self.port_number(port)}"))
        label = {"--probe-address": "Probes", "--metrics-address": "Metrics"}[flag.partition("=")[0]]
        address = self.wait_until(lambda: re.search(rf"{label}: (127\.0\.0\.1:\d+)", self.log()))[1]
        return http_get(address, path)

    def passes_its_probes(self):
        probes = [self.container[f"{each}Probe"]["httpGet"] for each in ("startup", "liveness", "readiness")]
        return all(self.get(probe["port"], probe["path"]).ok for probe in probes)

    def _start(self, command, environment=None):
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                command, env=environment, cwd="/", stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _environment(self):
        def value(variable):
            if "valueFrom" not in variable:
                return variable["value"]
            return {"spec.nodeName": "node-1"}[variable["valueFrom"]["fieldRef"]["fieldPath"]]

        return {each["name"]: value(each) for each in self.container["env"]}

    def _in_cluster(self):
        return {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(self._lab.relay.port)}

    def _writable(self):
        return [mount["mountPath"] for mount in self.container["volumeMounts"] if not mount.get("readOnly")]

    def _fill(self, volume, release):
        directory = self._directory / volume["name"]
        directory.mkdir()
        directory.chmod(0o777 if "emptyDir" in volume else 0o755)
        files = {}
        if "configMap" in volume:
            assert volume["configMap"]["name"] == only("ConfigMap", release.objects)["metadata"]["name"]
            files = only("ConfigMap", release.objects)["data"]
        elif "projected" in volume:
            files = {"token": self._token, "ca.crt": self._lab.cluster.ca_file.read_text()}
        for name, text in files.items():
            (directory / name).write_text(text)
            (directory / name).chmod(0o644)
        return directory

    def _adapt(self, command, environment):
        def moved(text):
            return re.sub("|".join(self.mounts), lambda mount: str(self.mounts[mount[0]]), text)

        kubeconfig = self._lab.cluster.kubeconfig_for(self._token, self._lab.relay.url)
        environment = {name: moved(value) for name, value in environment.items()}
        environment = connection_guard.environment() | environment
        return list(map(moved, command)), environment | {"KUBECONFIG": str(kubeconfig), "HOME": "/nonexistent"}


class ConfinedPod(Pod):
    """Also as a container has it: process 1, the pod's user, no /etc/passwd, a read-only root and real mounts."""

    @staticmethod
    def is_possible():
        if sys.platform != "linux" or os.geteuid() != 0:
            return False
        return subprocess.run([*_UNSHARE, "--mount-proc", "true"], capture_output=True).returncode == 0

    @property
    def process(self):
        [first] = super().process.children()
        return first

    def _adapt(self, command, environment):
        root = self._directory / "root"
        programs = [path for path in (*_SYSTEM, sys.base_prefix, self._scripts.parent) if Path(path).exists()]
        steps = [["umask", "022"], ["mkdir", root], ["mount", "-t", "tmpfs", "-o", "mode=755", "root", root]]
        # The volumes come first, since the installation may lie below /tmp.
        for inside, source in [*self.mounts.items(), *zip(programs, programs, strict=True)]:
            steps += [["mkdir", "-p", f"{root}{inside}"], ["mount", "--bind", source, f"{root}{inside}"]]
            if inside not in self._writable():
                steps += [["mount", "-o", "remount,bind,ro", f"{root}{inside}"]]
        user = "{runAsUser}:{runAsGroup}".format_map(self.spec["securityContext"])
        steps += [
            ["mkdir", root / "dev", root / "proc"],
            ["mount", "--rbind", "/dev", root / "dev"],
            ["mount", "-t", "proc", "proc", root / "proc"],
            ["mount", "-o", "remount,bind,ro", root],
            ["exec", "chroot", f"--userspec={user}", "--groups=", root, *command],
        ]
        script = "\n".join(shlex.join(map(str, step)) for step in steps)
        return [*_UNSHARE, "sh", "-ec", script], environment | self._in_cluster() | {"HOME": "/"}

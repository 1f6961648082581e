"""A release's pod in a container of the built image. The test plays the kubelet, and runc is the runtime."""

import json
import subprocess
from uuid import uuid4

import psutil
from deploy.pod import Pod

from support.loop import http_get


class Container(Pod):
    """It shares the network namespace of the thread that starts it, which is the lab's."""

    def __init__(self, lab, release, image):
        super().__init__(lab, release)
        self._image, self._name = image, f"opnsense-lb-{uuid4().hex}"
        self._pid_file = self._directory / "pid"
        subprocess.run(self._runc("spec"), cwd=self._directory, check=True)
        self.runtime_spec = json.loads((self._directory / "config.json").read_text())
        self._describe_process(self.runtime_spec["process"])
        self._describe_surroundings(self.runtime_spec)

    def __enter__(self):
        (self._directory / "config.json").write_text(json.dumps(self.runtime_spec))
        self._start(self._runc("run", "--bundle", self._directory, "--pid-file", self._pid_file, self._name))
        return self

    def __exit__(self, *_):
        subprocess.run(self._runc("delete", "--force", self._name), check=False, capture_output=True)
        self._process.wait()

    @property
    def process(self):
        self.wait_until(self._pid_file.exists)
        return psutil.Process(int(self._pid_file.read_text()))

    def get(self, port, path):
        self.wait_until(lambda: "Probes: " in self.log())
        return http_get(f"127.0.0.1:{self.port_number(port)}", path)

    def execute(self, *command):
        """As `kubectl exec` does."""
        return subprocess.run(self._runc("exec", self._name, *command), input="", capture_output=True, text=True)

    def peak_memory(self):
        stats = json.loads(subprocess.check_output(self._runc("events", "--stats", self._name)))
        return stats["data"]["memory"]["usage"]["max"]

    def _describe_process(self, process):
        user, rights = self.spec["securityContext"], self.container["securityContext"]
        assert rights["capabilities"] == {"drop": ["ALL"]}
        environment = dict(each.split("=", 1) for each in self._image.config["Env"])
        environment |= self._in_cluster() | self._environment()
        process.update(
            terminal=False,
            args=[*self._image.config["Entrypoint"], *self.container["args"]],
            env=[f"{name}={value}" for name, value in environment.items()],
            user={"uid": user["runAsUser"], "gid": user["runAsGroup"]},
            capabilities={},
            noNewPrivileges=not rights["allowPrivilegeEscalation"],
        )

    def _describe_surroundings(self, spec):
        is_read_only = self.container["securityContext"]["readOnlyRootFilesystem"]
        spec["root"] = {"path": str(self._image.root), "readonly": is_read_only}
        spec["mounts"] += [
            {
                "destination": inside,
                "source": str(source),
                "options": ["bind", "rw" if inside in self._writable() else "ro"],
            }
            for inside, source in self.mounts.items()
        ]
        linux = spec["linux"]
        linux["namespaces"].remove({"type": "network"})
        mebibytes = int(self.container["resources"]["limits"]["memory"].removesuffix("Mi"))
        linux["resources"]["memory"] = {"limit": mebibytes << 20}

    def _runc(self, *arguments):
        return ["runc", "--root", self._directory / "runc", *arguments]

"""A real `opnsense-lb run`, as its operator sees it: log, probes, metrics and processes."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from uuid import uuid4

import psutil
import requests
from prometheus_client.parser import text_string_to_metric_families

from opnsense_lab import manifests

LEADER = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/opnsense-org-opnsense-lb-leader"
ON_LOOPBACK = ("--probe-address", "127.0.0.1:0", "--metrics-address", "127.0.0.1:0")
_HUNG_SECONDS = 180


def wait_until(condition, explain=str):
    deadline = time.monotonic() + _HUNG_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still not so after {_HUNG_SECONDS} s\n{explain()}"
        time.sleep(0.1)
    return found


def wait_while_running(process, condition, output):
    def holds():
        assert process.poll() is None, output()
        return condition()

    return wait_until(holds, explain=output)


def http_get(address, path):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"http://{address}{path}", timeout=60)


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Replica:
    """Only a change makes it run a pass, unless the arguments give another --interval."""

    def __init__(self, lab, *arguments, env=None, verbose=True, **settings):
        self.config = lab.config(**settings)
        self.temporary = lab.directory / f"replica-{uuid4().hex}"
        self.temporary.mkdir()
        self._output = self.temporary.with_suffix(".log")
        self._seen = set()
        flags = ("--config", self.config, "--interval", 3600, "--log-format", "json", *ON_LOOPBACK)
        flags += ("--verbose",) if verbose else ()
        with self._output.open("w") as output:
            environment = {"TMPDIR": str(self.temporary), **(env or {})}
            self.process = lab.start(
                "opnsense-lb", "run", *flags, *arguments, env=environment, stdin=None, stdout=output, stderr=output
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.children()
        self.process.kill()
        self.process.wait()
        for child in self._seen:
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def output(self):
        return self._output.read_text()

    def log(self, level=None):
        lines = [json.loads(line) for line in self.output().split("\n")[:-1]]
        return [line for line in lines if level in (None, line["level"])]

    def said(self, text, level=None):
        return [line["message"] for line in self.log(level) if text in line["message"]]

    def causes(self):
        """Why each pass so far was started."""
        return [line["cause"] for line in self.log() if "cause" in line]

    def wait_until(self, condition):
        return wait_while_running(self.process, condition, self.output)

    def settle(self):
        """Wait until a pass has completed and no other is due. Return how many have been started."""
        return self.wait_until(self._passes_if_idle)

    def probe(self, path):
        return self._get("probes", path).status_code

    def metric(self, name, **labels):
        """The value of opnsense_lb_NAME, or None."""
        families = text_string_to_metric_families(self._get("metrics", "/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return next(
            (each.value for each in samples if (each.name, each.labels) == (f"opnsense_lb_{name}", labels)), None
        )

    def children(self):
        found = psutil.Process(self.process.pid).children(recursive=True) if self.process.poll() is None else []
        self._seen.update(found)
        return found

    def exit_status(self):
        return self.process.wait(timeout=120)

    def _passes_if_idle(self):
        steps = [line for line in self.log() if line["level"] == "debug" or line["message"].startswith("Leading")]
        return (
            bool(steps) and steps[-1]["message"] == "Waiting for a change." and sum("cause" in each for each in steps)
        )

    def _get(self, which, path):
        address = self.wait_until(lambda: next((line[which] for line in self.log() if which in line), None))
        return http_get(address, path)


@contextmanager
def holding(server, matches=lambda request: True):
    """Leave such requests unanswered until the block ends. Yield an Event that is set when the first has come."""
    arrived, released = threading.Event(), threading.Event()

    def hold(request, proceed):
        if matches(request):
            arrived.set()
            released.wait()
        return proceed()

    server.intercept = hold
    try:
        yield arrived
    finally:
        server.intercept = None
        released.set()


def is_save(request):
    return request.path.endswith("/set")


def secret(user, name="opnsense", namespace="kube-system"):
    return manifests.secret(name, namespace, **credentials(user))


def credentials(user):
    return {"key": user.key, "secret": user.secret}

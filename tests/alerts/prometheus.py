"""A real Prometheus on loopback, and the queries that Grafana would send it for a dashboard."""

import json
import re
import shutil
import subprocess
import time
from string import Template

import psutil
import pytest
import requests

from support.loop import wait_while_running


class Prometheus:
    """`targets` are pairs of an address and the labels that the Prometheus Operator would give to its series."""

    def __init__(self, directory, targets):
        if not shutil.which("prometheus"):
            pytest.fail("This test needs prometheus on PATH. On Debian: apt-get install prometheus", pytrace=False)
        groups = [{"targets": [address], "labels": labels} for address, labels in targets]
        job = {"job_name": "lab", "scrape_interval": "500ms", "static_configs": groups}
        (directory / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        self._directory, self._log, self._targets = directory, directory / "prometheus.log", len(targets)

    def __enter__(self):
        flags = ("--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
        with self._log.open("w") as log:
            self._process = subprocess.Popen(["prometheus", *flags], cwd=self._directory, stdout=log, stderr=log)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def catch_up(self, gone=0):
        """Wait for a new scrape of each target, of which `gone` fail. Return a moment at which queries see them."""
        self._wait_until(lambda: "Server is ready" in self._log.read_text())
        self._next_scrapes()

        def moment():
            now = round(time.time(), 3)
            self._next_scrapes()  # One that is under way would still change what that moment shows.
            return self.query("sum(up)", now) == [({}, self._targets - gone)] and now

        return self._wait_until(moment)

    def query(self, expression, at):
        found = self._get("query", query=expression, time=at)["result"]
        return [(each["metric"], float(each["value"][1])) for each in found]

    def label_values(self, selector, label):
        return self._get(f"label/{label}/values", **{"match[]": selector})

    def _next_scrapes(self):
        newer = f"timestamp(up) > {time.time()}"
        self._wait_until(lambda: len(self.query(newer, time.time())) == self._targets)

    def _wait_until(self, condition):
        return wait_while_running(self._process, condition, self._log.read_text)

    def _get(self, path, **parameters):
        sockets = psutil.Process(self._process.pid).net_connections()
        [port] = (each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN)
        with requests.Session() as session:
            session.trust_env = False
            answer = session.get(f"http://127.0.0.1:{port}/api/v1/{path}", params=parameters, timeout=60).json()
        assert answer["status"] == "success", (parameters, answer)
        return answer["data"]


class Dashboard:
    """With its variables as they are when it is opened."""

    def __init__(self, model, prometheus):
        self._panels, self._prometheus = model["panels"], prometheus
        self._variables = [each for each in model["templating"]["list"] if each["type"] != "datasource"]
        self.chosen = {each["name"]: each["current"]["value"] for each in self._variables}

    def choices(self):
        def values(query):
            arguments = re.fullmatch(r"label_values\((.+), (\w+)\)", Template(query).substitute(self.chosen))
            return self._prometheus.label_values(*arguments.groups())

        return {each["name"]: values(each["query"]) for each in self._variables}

    def shown(self, start, end, **chosen):
        """Each panel's values at `end`, by legend or table row. Rates are over the time since `start`."""
        variables = self.chosen | chosen | {"__rate_interval": f"{round((end - start) * 1000)}ms"}
        shown = {}
        for panel in self._panels:
            series = [
                (_name(panel, target, labels), value)
                for target in panel["targets"]
                for labels, value in self._prometheus.query(Template(target["expr"]).substitute(variables), end)
            ]
            assert panel["title"] not in shown
            assert len(dict(series)) == len(series), f"{panel['title']} shows a name twice: {series}"
            shown[panel["title"]] = dict(series)
        return shown


def _name(panel, target, labels):
    if panel["type"] == "table":
        columns = panel["transformations"][0]["options"]["renameByName"]
        return ", ".join(sorted(f"{columns[label]}: {value}" for label, value in labels.items()))
    return re.sub(r"{{(\w+)}}", lambda found: labels[found[1]], target.get("legendFormat", ""))

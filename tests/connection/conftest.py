import os
import sys
from base64 import b64encode
from contextlib import ExitStack
from string import Template
from types import SimpleNamespace

import pytest
from connection.kubeconfigs import LOGIN_COMMAND
from connection.servers import Authority, serving

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.variables import (
    Variables,
    task_environment,
    with_cluster,
)
from opnsense_lb.collection import PassError

NO_TEMPLATES = SimpleNamespace(template=lambda value: value)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """What `$name` stands for in a kubeconfig, and the list in which the servers note each visit."""
    folder, visits = tmp_path_factory.mktemp("site"), []
    authority, stranger = Authority(folder, "ca"), Authority(folder, "stranger")
    files = dict(zip(("crt", "key"), authority.issue("alice"), strict=True)) | {"ca": authority.file}
    files |= {"stranger": stranger.file, "stranger_key": folder / "stranger.key"}
    names = {f"{name}_file": str(path) for name, path in files.items()}
    names |= {f"{name}_pem": path.read_text() for name, path in files.items()}
    names |= {f"{name}_data": b64encode(path.read_bytes()).decode() for name, path in files.items()}
    with ExitStack() as stack:
        for name in ("a", "b", "named", "plain", "proxy", "nowhere"):
            tls = authority.server_context(name, name != "named") if name in ("a", "b", "named") else None
            names[name] = stack.enter_context(serving(name, visits, tls))
            names[f"{name}_port"] = names[name].rpartition(":")[2]
        yield SimpleNamespace(names=names | {"python": sys.executable}, visits=visits, authority=authority)


class Desk:
    """A user's folder and environment."""

    def __init__(self, site, folder, monkeypatch):
        self.folder, self._site, self._monkeypatch = folder, site, monkeypatch

    def fill(self, text):
        return Template(text).safe_substitute(self._site.names, here=self.folder)

    def save(self, name, text, encoding="utf-8"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.fill(text).encode(encoding))
        path.chmod(0o700)
        return path

    def export(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, self.fill(value))

    def settings(self, **given):
        variables = Variables({f"opnsense_lb_{name}": value for name, value in given.items()}, NO_TEMPLATES)
        return with_cluster(variables.usable_settings()[0], variables)

    def visit(self, settings=None, play=None, **given):
        """Who we were to which server, or why we refused."""
        self._site.visits.clear()
        layers = [{name: self.fill(value) for name, value in (play or {}).items()}]
        try:
            with (
                task_environment({"environment": layers}, NO_TEMPLATES),
                Api(settings or self.settings(**given)) as api,
            ):
                api.request_once("GET", "/version")
        except PassError as error:
            return f"refused: {error}"
        return self.visited()

    def visited(self):
        return " > ".join(dict.fromkeys(self._site.visits))

    def logins(self):
        """How often the login command has run."""
        return len((self.folder / "runs").read_text().splitlines())


@pytest.fixture
def desk(site, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("KUBE", "SSL_CERT")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    site.visits.clear()
    desk = Desk(site, tmp_path, monkeypatch)
    desk.export(
        HOME="$here",
        KUBECONFIG="$here/config",
        OPNSENSE_LB_LOGINS="$here/logins",
        PATH=f"$here/bin:{os.environ['PATH']}",
    )
    desk.save("bin/login", LOGIN_COMMAND)
    return desk

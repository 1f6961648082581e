"""A variable wins, then the play's environment, then the process's. And a cluster once chosen is kept."""

import os

import pytest
from connection.conftest import NO_TEMPLATES
from connection.kubeconfigs import AT_A, B, at, config

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.connection import kubeconfig
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import VARIABLES
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.variables import (
    Variables,
    task_environment,
)

AT_B = "b Bearer other"
HOST = {"K8S_AUTH_HOST": "$b", "K8S_AUTH_API_KEY": "auth\n", "K8S_AUTH_CA_CERT": "$ca_file"}
BOTH = "config:other"


@pytest.mark.parametrize(
    ("process", "play", "variables", "leads_to"),
    [
        (HOST, {}, {}, "b Bearer auth"),
        (HOST | {"KUBECONFIG": ""}, {}, {}, "b Bearer auth"),
        ({}, HOST, {}, "b Bearer auth"),
        (HOST, {}, {"context": "x"}, AT_A),
        (HOST, {}, {"kubeconfig": "config"}, AT_A),
        ({}, HOST, {"context": "x"}, AT_A),
        (HOST, {"KUBECONFIG": "config"}, {}, AT_A),
        (HOST, {"K8S_AUTH_CONTEXT": "x"}, {}, AT_A),
        ({}, {"KUBECONFIG": "other"}, {}, AT_B),
        ({}, {"K8S_AUTH_KUBECONFIG": "other"}, {}, AT_B),
        ({}, {"KUBECONFIG": "other"}, {"kubeconfig": "config"}, AT_A),
        ({"KUBECONFIG": "", "K8S_AUTH_KUBECONFIG": "other"}, {}, {}, AT_B),
        ({"K8S_AUTH_CONTEXT": "z"}, {}, {"kubeconfig": BOTH}, AT_B),
        ({"K8S_AUTH_CONTEXT": "z"}, {}, {"kubeconfig": BOTH, "context": "x"}, AT_A),
        ({"K8S_AUTH_HOST": "$b/"}, {}, {}, "b Bearer s3cret"),
        ({"K8S_AUTH_API_KEY": "auth"}, {}, {}, "a Bearer auth"),
        ({"K8S_AUTH_API_KEY": "auth"}, {}, {"context": "x"}, AT_A),
        ({"K8S_AUTH_API_KEY": "auth"}, {}, {"kubeconfig": "no-user"}, "a Bearer auth"),
        ({"K8S_AUTH_HOST": "$plain", "K8S_AUTH_API_KEY": "auth"}, {}, {}, "plain Bearer auth"),
        ({"K8S_AUTH_HOST": "$named", "K8S_AUTH_VERIFY_SSL": "false"}, {}, {}, "named Bearer s3cret"),
        ({"K8S_AUTH_CERT_FILE": "$crt_file", "K8S_AUTH_KEY_FILE": "$key_file"}, {}, {}, "a CN=alice Bearer s3cret"),
        ({"K8S_AUTH_IMPERSONATE_USER": "jo"}, {}, {"context": "x"}, f"{AT_A} user=jo"),
        ({"K8S_AUTH_PROXY": "$proxy", "K8S_AUTH_PROXY_HEADERS_PROXY_BASIC_AUTH": "a:b"}, {}, {}, f"proxy a:b > {AT_A}"),
        ({"K8S_AUTH_PROXY": "$proxy", "K8S_AUTH_NO_PROXY": "127.0.0.1"}, {}, {}, AT_A),
    ],
)
def test_the_nearest_choice_of_a_cluster_wins(desk, process, play, variables, leads_to):
    desk.save("config", config())
    desk.save("other", B)
    desk.save("no-user", config(user=None))
    desk.export(**process)
    assert desk.visit(play=play, **variables) == leads_to


@pytest.mark.parametrize(("setting", "name"), [(row.name, name) for row in VARIABLES.values() for name in row.env])
def test_each_setting_takes_the_variable_then_the_play_then_the_process(monkeypatch, setting, name):
    def given(variables, *layers):
        with task_environment({"environment": list(layers)}, NO_TEMPLATES):
            return Variables(variables, NO_TEMPLATES).given(setting).value

    for each in VARIABLES[setting].env:
        monkeypatch.setenv(each, "process")
    before = dict(os.environ)
    assert given({}) == "process"
    assert given({}, {name: "play"}) == "play"
    assert given({}, {name: "play"}, {name: "task"}) == "task"
    assert given({f"opnsense_lb_{setting}": "variable"}, {name: "play"}) == "variable"
    assert os.environ == before


def test_a_pod_uses_its_service_account_unless_it_has_a_kubeconfig(desk, monkeypatch):
    monkeypatch.setattr(kubeconfig, "SERVICE_TOKEN_FILENAME", str(desk.save("token", "pod\n")))
    monkeypatch.setattr(kubeconfig, "SERVICE_CERT_FILENAME", desk.fill("$ca_file"))
    desk.export(KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT="$b_port")
    assert "is not a file" in desk.visit()
    desk.export(KUBECONFIG="")
    assert (desk.visit(), str(desk.settings().cluster)) == ("b Bearer pod", desk.fill("the cluster at $b"))
    desk.save(".kube/config", config())
    assert desk.visit() == AT_A


def test_settings_keep_their_context_and_refuse_another_server_under_its_name(desk):
    desk.export(KUBECONFIG=BOTH)
    desk.save("config", config())
    desk.save("other", B)
    settings = desk.settings()

    desk.save("config", config({"token": "rotated"}, current="z"))
    assert (desk.visit(settings), desk.visit()) == ("a Bearer rotated", AT_B)

    desk.save("config", config(cluster=at("$b")))
    assert desk.fill('it now leads to $b, but this run serves the context "x" at $a') in desk.visit(settings)


def test_a_password_in_the_servers_url_is_never_shown(desk):
    desk.save("config", config(cluster=at("https://jo:pw@127.0.0.1:$a_port")))
    assert desk.settings().cluster.server == desk.fill("$a")

"""What the loop refuses to start with."""

import os
import socket

import pytest

from opnsense_lb.collection import SettingsError
from opnsense_lb.loop.listeners import listening, read_address
from support.loop import ON_LOOPBACK, Replica


def refusal(lab, *arguments, **options):
    ran = lab.run("opnsense-lb", "run", *ON_LOOPBACK, *arguments, **options)
    assert (ran.returncode, ran.stdout) == (2, ""), ran.stderr
    [line] = ran.stderr.splitlines()
    return line


def test_a_bad_setting_ends_it_with_one_message(lab):
    assert "ends before it starts" in refusal(lab, env={"VIP_POOL": "203.0.113.20-203.0.113.10"})


def test_a_missing_kubeconfig_is_a_bad_setting(lab, tmp_path):
    assert "is not a file" in refusal(lab, env={"KUBECONFIG": str(tmp_path / "none")})


def test_settings_in_a_pipe_are_refused_since_only_one_pass_could_read_them(lab, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "give a file" in refusal(lab, "--config", tmp_path / "pipe")


def test_of_several_hosts_it_serves_the_one_that_limit_names(lab, tmp_path):
    inventory = tmp_path / "hosts.yml"
    inventory.write_text("all: {hosts: {home: {opnsense_lb_class: example.org/home}, office: {}}}")
    assert "home, office; choose one with --limit" in refusal(lab, "-i", inventory)
    assert "--limit" in refusal(lab, "-i", inventory, "--limit", "garage")
    with Replica(lab, "-i", inventory, "--limit", "home") as loop:
        assert loop.settle() == 1
        assert loop.said("Serving example.org/home")


def test_a_port_that_is_taken_is_named(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"--metrics-address: cannot listen on {address}" in refusal(lab, "--metrics-address", address)


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        (":8080", ("", 8080)),
        ("127.0.0.1:1", ("127.0.0.1", 1)),
        ("[::1]:80", ("::1", 80)),
        ("localhost:0", ("localhost", 0)),
    ],
)
def test_addresses_are_written_as_for_other_controllers(typed, address):
    assert read_address("--probe-address", typed) == address


@pytest.mark.parametrize(
    "typed", ["", "8080", "localhost", ":http", ":65536", "::1:80", "[localhost]:80", "http://a:1"]
)
def test_anything_else_is_refused_with_examples(typed):
    with pytest.raises(SettingsError, match=r"--probe-address: .* write :8080"):
        read_address("--probe-address", typed)


def test_0_turns_a_listener_off():
    with listening("--probe-address", "0", {}) as address:
        assert address == "off"

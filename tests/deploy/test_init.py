"""The real `opnsense-lb init`, and the commands that it prints."""

import os
import pty
import re
import shlex
import subprocess

from opnsense_lab.manifests import service
from opnsense_lab.programs import locate
from support.newcomer import prepare
from support.scene import ROOT

NOTHING_SET = dict.fromkeys(("OPNSENSE_URL", "OPNSENSE_API_KEY_FILE", "OPNSENSE_CA_FILE", "VIP_POOL"), "")


def test_the_printed_commands_serve_a_service_and_install_the_chart(lab, tmp_path):
    words = ["init", "--url", lab.firewall.url, "--admin-key-file", prepare(lab), "--out", "my {{ lb }}"]

    def init(*more):
        return lab.run("opnsense-lb", *words, *more, env=NOTHING_SET, cwd=tmp_path)

    lab.reset_counters()
    assert "no terminal" in init().stderr
    fingerprint = re.search(r"\S{95}", init("--yes").stdout)[0]
    assert "no key was sent" in init("--yes", "--fingerprint", "0" * 64).stderr
    assert (lab.firewall.requests, list(tmp_path.iterdir())) == ([], [])

    done = init("--yes", "--fingerprint", fingerprint)

    assert (done.returncode, "0 errors, 0 warnings" in done.stdout) == (0, True), done.stdout + done.stderr
    written = "".join(path.read_text() for path in tmp_path.glob("*/*"))
    users = lab.firewall.core.users.values()
    assert not any(user.secret in done.stdout + done.stderr for user in users)
    assert [bool(user.account) for user in users if user.secret in written] == [True]
    annotate, once, *install = map(shlex.split, re.findall(r"^  ((?:kubectl|opnsense-lb|helm) .*)", done.stdout, re.M))
    lab.create(service("web", 443))
    lab.kubectl(*(word.replace("NAME", "web") for word in annotate[1:]))
    assert lab.run(*once, env=NOTHING_SET | {"KUBECONFIG": ""}, cwd="/").returncode == 0
    assert (lab.addresses(), "wanip 443/tcp" in lab.forwards()) == ({"web": ["192.0.2.231"]}, True)
    environment = os.environ | {"KUBECONFIG": str(lab.relay.kubeconfig)}
    for program, *rest in (*install, ["helm", "-n", "opnsense-lb", "uninstall", "opnsense-lb"]):
        ran = subprocess.run([locate(program), *rest], cwd=ROOT, env=environment, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
    print(done.stdout)


def test_at_a_terminal_it_asks_for_what_it_lacks_and_before_each_change(lab, tmp_path):
    ours, theirs = pty.openpty()
    os.write(ours, f"{lab.firewall.url}\n{prepare(lab)}\n".encode() + b"y\n" * 4 + b"n\ny\n")
    try:
        done = lab.run("opnsense-lb", "init", env=NOTHING_SET, cwd=tmp_path, stdin=theirs, typed=None)
    finally:
        os.close(ours)
        os.close(theirs)
    assert (done.returncode, (done.stdout + done.stderr).count("[y/N]")) == (0, 6), done.stdout + done.stderr
    assert (lab.firewall.core.outbound_mode, "0 errors, 1 warning" in done.stdout) == ("automatic", True)
    assert sorted(path.name for path in tmp_path.glob("lb/*")) == ["apikey.txt", "settings.yml", "values.yaml"]


def test_a_second_run_reads_edited_settings_as_the_other_commands_do(lab, tmp_path):
    admin_key, settings = prepare(lab), tmp_path / "lb/settings.yml"

    def init(*more):
        done = lab.run("opnsense-lb", "init", "-y", "--admin-key-file", admin_key, *more, env=NOTHING_SET, cwd=tmp_path)
        return done.returncode, done.stdout + done.stderr

    assert "--fingerprint: " in init("--fingerprint", "AB:CD")[1]
    code, said = init("--url", f"{lab.firewall.url}/firewall_rules.php", "--fingerprint", lab.firewall.fingerprint)
    assert (code, "differs" in said) == (0, False), said
    written = settings.read_text()
    lab.reset_counters()
    code, said = init("--context", "another")
    assert (code, "--context differs" in said) == (2, True), said
    settings.write_text(written + "opnsense_lb_pools: 192.0.2.20\n")
    code, said = init()
    assert (code, "set twice" in said, lab.firewall.requests) == (2, True, []), said

    edited = written.replace("192.0.2.231-192.0.2.250", "\"{{ '192.0.2.20' }}\"") + "opnsense_lb_verify:\u00a0no\n"
    settings.write_text(edited, "utf-16")
    code, said = init()
    assert (code, "values.yaml differs" in said) == (0, True), said

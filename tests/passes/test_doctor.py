import shlex

from opnsense_lab.manifests import service
from opnsense_lab.simulator import ALIASES, FOUR_PRIVILEGES, HA_STATUS, INTERFACE_STATUS, VIRTUAL_IPS


def examine(lab, env=None, **settings):
    before = lab.firewall.backup()
    lab.reset_counters()
    printed = lab.run("opnsense-lb", "doctor", "--config", lab.config(**settings), env=env)
    assert (lab.firewall.saved, lab.firewall.applies, printed.stderr) == (before, 0, "")
    assert all(method == "GET" or path.endswith("accessreviews") for method, path in lab.relay.requests)
    return printed.returncode, printed.stdout.splitlines()


def missing(lines, *expected):
    """Each expectation is the parts, problem and fix, that one line must have."""
    return [parts for parts in expected if not any(all(part in line for part in parts) for line in lines)]


def test_a_sound_set_up_has_nothing_to_report(lab):
    lab.create(service("web"))
    lab.reconcile()
    code, lines = examine(lab)
    assert (code, lines[-1]) == (0, "0 errors, 0 warnings.")
    assert f'ok      connection: Using the context "lab" at {lab.relay.url}.' in lines
    assert lab.run("ansible-playbook", "playbooks/doctor.yml").returncode == 0


def test_bad_settings_hide_no_missing_permission_or_privilege(lab):
    token = lab.cluster.service_account_token("default", "nobody")
    user = lab.firewall.add_user(FOUR_PRIVILEGES - {ALIASES, VIRTUAL_IPS, INTERFACE_STATUS})
    kubeconfig = str(lab.cluster.kubeconfig_for(token, lab.relay.url))

    code, lines = examine(
        lab, kubeconfig=kubeconfig, api_key=user.key, api_secret=user.secret, ha_sync=True, renumber="maybe", pool="x"
    )

    assert code == 2
    assert not missing(
        lines,
        ("error", "opnsense_lb_renumber", "maybe", "write one of those"),
        ("error", "did you mean opnsense_lb_pools?"),
        ("error", "may not patch services/status", "Grant"),
        ("error", "may not update leases.coordination.k8s.io opnsense-org-opnsense-lb-lock in kube-system", "Grant"),
        ("warning", "may not watch nodes", "opnsense-lb run"),
        *(("error", privilege, "Grant it") for privilege in (ALIASES, VIRTUAL_IPS, INTERFACE_STATUS, HA_STATUS)),
    )


def test_each_way_of_not_reaching_the_firewall_is_named(lab):
    def error(**options):
        code, lines = examine(lab, **options)
        assert code == 1
        return [line for line in lines if line.startswith("error")]

    assert not missing(
        error(env={"OPNSENSE_CA_FILE": ""}), (lab.firewall.fingerprint.upper(), "opnsense_lb_fingerprint")
    )
    assert not missing(error(api_key="a", api_secret="b"), ("rejects the API key", "System: Access: Users"))
    lab.firewall.install("25.7")
    assert not missing(error(), ("no destination NAT API", "Upgrade to OPNsense 26.1.6"))
    lab.firewall.stop()
    lab.relay.stop()
    assert not missing(
        error(), ("Cannot reach the firewall", "opnsense_lb_url"), ("Cannot reach the cluster", "kubeconfig")
    )


def test_every_problem_of_the_wiring_is_named_in_one_run(lab):
    admin = lab.firewall.admin
    admin.add_vip("203.0.113.3", descr="opnsense-lb:k8s:abcdef12")
    admin.add_rule(destination="203.0.113.4", port=25, descr="mail")
    admin.add_rule(destination="wanip", port="8000-8010", descr="cameras")
    admin.add_vip("198.51.100.2/24", "opt1", mode="carp")
    lab.create(service("forgot", loadBalancerClass=None), service("typo", loadBalancerClass="opnsense.org/opnsense"))
    lab.create(service("theirs", loadBalancerClass="metallb.io/metallb"))
    pools = [
        {"name": "public", "addresses": "203.0.113.1-9"},
        {"name": "home", "mode": "interface", "ports": [8005]},
        {"name": "dmz", "addresses": "198.51.100.64/28", "interface": "DMZ"},
        {"name": "unanswered", "addresses": "198.51.100.2-3", "interface": "DMZ", "mode": "existing"},
        {"name": "inside", "addresses": "192.0.2.200", "interface": "lan"},
        {"name": "lost", "addresses": "10.0.0.1", "interface": "igb7"},
    ]

    code, lines = examine(lab, pools=pools, validate_certs=False)

    assert code == 1
    assert not missing(
        lines,
        ('"lost"', 'no interface "igb7"', "use one of lan (LAN), opt1 (DMZ), wan (WAN)"),
        ('"public"', "203.0.113.1 is a gateway", "203.0.113.2 is the firewall's own", "Take those out"),
        ('"public"', "203.0.113.3 is someone else's virtual IP", '203.0.113.4 is used by the rule "mail"'),
        ('"home"', '"cameras"', "Leave those out"),
        ('"inside"', "keeps its own ports", "proxy_arp"),
        ("opnsense_lb_ha_sync", "System: High Availability"),
        ('"unanswered"', "does not answer for 198.51.100.3.", "Make virtual IPs"),
        ('"inside"', "get no answer", "opnsense_lb_hairpin"),
        ("settings", "certificate is not checked", "opnsense_lb_fingerprint"),
        ("error", "another cluster", "opnsense_lb_name", "opnsense_lb_adopt: [abcdef12]"),
        ("default/typo has the class opnsense.org/opnsense,", "kubectl"),
    )
    assert not any("default/theirs" in line for line in lines)

    [advice] = [line for line in lines if "default/forgot lacks" in line]
    for command in advice.partition("run: ")[2].split("&&"):
        lab.kubectl(*shlex.split(command)[1:])
    assert lab.service("forgot")["spec"]["loadBalancerClass"] == "opnsense.org/opnsense-lb"

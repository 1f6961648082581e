"""What a release is given to serve while it is recorded. Extend it freely: the tests read only the recordings."""

from opnsense_lab.manifests import endpoint_slice, node, service
from opnsense_lab.simulator import SOURCE_NAT, UNBOUND
from support.old_balancer import classless
from support.pf import PF_PRIVILEGES
from support.publishing import LAN, PUBLISH, TARGETS, theirs

DUAL_STACK = {"ipFamilyPolicy": "RequireDualStack", "ipFamilies": ["IPv4", "IPv6"]}
POOL, SHARING_KEY = "opnsense.org/pool", "opnsense.org/sharing-key"
HOSTNAMES = "opnsense.org/hostnames"


def set_up(lab, cluster_id):
    switches = ("ready_condition", "default_class", "hairpin", "live_tables", "clear_states", "verify")
    lab.settings = {"name": "prod", "dns_domains": ["home.example"], "pools": _pools(routed_on="opt1")}
    lab.settings |= dict.fromkeys(switches, True)
    lab.grant(SOURCE_NAT, UNBOUND, *PF_PRIVILEGES)
    admin = lab.firewall.admin
    admin.set_outbound_mode("hybrid")
    admin.add_vip("203.0.113.5/24", mode="carp", descr="Shared with the backup")
    admin.add_vip("203.0.113.10/32", descr="Mail")
    admin.add_alias("mail_ports", ["25", "587"], type="port")
    admin.add_rule(destination="203.0.113.10", port="mail_ports", descr="Mail")
    admin.add_rule(port=2222, descr="SSH")
    admin.add_alias(f"lb_{cluster_id}_nodes6", "2001:db8:2::99", description="Has the name that ours would take")
    admin.add_vip("203.0.113.200/32", descr="opnsense-lb:staging:a1234567")
    admin.add_rule(destination="203.0.113.200", port=80, descr="opnsense-lb:staging:a1234567 default/web")
    # In the order of their names, so that it does not matter in which second each is created.
    lab.create(
        node("node-4", "192.0.2.14", ready=False),
        node("node-5", "192.0.2.15"),
        service("carp", 443, annotations={POOL: "carp"}),
        service("chat", 5222, annotations={POOL: "lan", PUBLISH: "edge", HOSTNAMES: "chat.home.example"}),
        service("dns-tcp", 53, annotations={SHARING_KEY: "dns"}),
        service("dns-udp", "53/udp", annotations={SHARING_KEY: "dns"}),
        service("game", "27015/udp", annotations={POOL: "home"}),
        service("gone", loadBalancerIP="203.0.113.45"),
        classless("inherited", showing="192.0.2.245"),
        service("local", externalTrafficPolicy="Local", sessionAffinity="ClientIP"),
        endpoint_slice("local", "node-1", "node-2"),
        service("not-ours", loadBalancerClass="example.com/other"),
        service("office", 22, loadBalancerSourceRanges=["198.51.100.0/24", "2001:db8:7::/48"], **DUAL_STACK),
        service("old", loadBalancerSourceRanges=["198.51.100.7/32"]),
        service("pending", annotations={POOL: "missing"}),
        service("reserved", 443),
        service("routed", annotations={POOL: "routed"}),
        service("stopped"),
        theirs("theirs", annotations={PUBLISH: "edge"}),
        service("web", 80, 443, **DUAL_STACK),
        service("wiki", 443, annotations={POOL: "staff"}),
        service("cart", namespace="shop", loadBalancerIP="203.0.113.40"),
    )


def add_history(lab, run_pass):
    """Leave an address remembered, a rule disabled, and a node that has flapped out of the live tables only."""
    lab.delete("gone")
    _disable_rule(lab, "default/stopped")
    run_pass()
    for is_ready in (False, True, False):
        lab.set_ready("node-5", is_ready)
        run_pass()


def without_source_ranges(settings):
    pools = [{key: value for key, value in pool.items() if key != "source_ranges"} for pool in settings["pools"]]
    return settings | {"pools": pools}


def change(lab):
    """Leave the next pass something of each kind to create, update, replace and delete."""
    lab.settings |= {"pools": _pools(routed_on="wan")}
    lab.create(service("young", loadBalancerIP="203.0.113.30", loadBalancerSourceRanges=["198.51.100.128/25"]))
    lab.delete("old")
    lab.edit("office", sessionAffinity="ClientIP")
    lab.set_ready("node-3", False)

    lab.cluster.patch("/api/v1/namespaces/shop/services/cart", {"metadata": {"finalizers": None}})
    lab.delete("shop/cart")
    admin, saved = lab.firewall.admin, lab.firewall.saved
    admin.add_rule(destination="203.0.113.40", port=8443, descr="Uses the address that the cart had")
    [web] = [uuid for uuid, vip in saved.vips.items() if vip["subnet"] == lab.addresses()["web"][0]]
    admin.edit(web, {"subnet_bits": "24"})
    _disable_rule(lab, "default/game")


def _disable_rule(lab, service_key):
    [uuid] = [uuid for uuid, rule in lab.firewall.saved.rules.items() if rule["descr"].endswith(f" {service_key}")]
    lab.firewall.admin.edit(uuid, {"disabled": True})


def _pools(routed_on):
    return [
        {"name": "public", "addresses": ["203.0.113.10-203.0.113.50", "2001:db8:1::100/120"]},
        {"name": "carp", "addresses": ["203.0.113.5"], "mode": "existing", "auto_assign": False, "shared": True},
        {"name": "home", "mode": "interface", "ports": ["27000-27020/udp"], "namespaces": ["default"]},
        {"name": "routed", "addresses": ["100.64.0.8/30"], "interface": routed_on, "auto_assign": False},
        LAN,
        {
            "name": "staff",
            "addresses": ["203.0.113.60-203.0.113.69"],
            "auto_assign": False,
            "source_ranges": ["198.51.100.0/25"],
            "reservations": {"default/reserved": "203.0.113.65"},
            "max_per_namespace": 2,
            "log": True,
        },
        {
            "name": "edge",
            "addresses": ["203.0.113.70-203.0.113.79"],
            "auto_assign": False,
            "publish": True,
            "publish_targets": TARGETS,
        },
    ]

from opnsense_lab.manifests import node, secret, service
from support.scene import FINALIZER, NO_KEY_FILE

OURS = "opnsense.org/opnsense-lb"


def showing(manifest, address, finalizers=()):
    manifest["metadata"]["finalizers"] = list(finalizers)
    return manifest | {"status": {"loadBalancer": {"ingress": [{"ip": address}]}}}


def test_services_of_metallb_kube_vip_and_cilium_keep_their_addresses(lab):
    asked = {
        "metallb": {"metallb.universe.tf/loadBalancerIPs": "203.0.113.31", "metallb.io/address-pool": "default"},
        "kube-vip": {"kube-vip.io/loadbalancerIPs": "203.0.113.32"},
        "cilium": {"lbipam.cilium.io/ips": "203.0.113.33"},
        "unpinned": None,
    }
    for number, (name, annotations) in enumerate(asked.items(), start=31):
        lab.create(showing(service(name, annotations=annotations, loadBalancerClass=None), f"203.0.113.{number}"))
    before = lab.addresses()

    # The steps of docs/migrating.md.
    lab.kubectl("annotate", "service", "unpinned", f"opnsense.org/addresses={before['unpinned'][0]}")
    for name in asked:
        lab.edit(name, type="NodePort")
        lab.edit(name, type="LoadBalancer", loadBalancerClass=OURS)
    lab.create(service("a-newcomer"))
    lab.reconcile(pools="203.0.113.31-40")

    assert lab.addresses() == before | {"a-newcomer": ["203.0.113.35"]}


def test_the_go_controllers_environment_secret_and_finalizers_carry_over(lab):
    own = "example.org/edge"
    lab.create(
        secret("opnsense-api", apiKey=lab.user.key, apiSecret=lab.user.secret),
        showing(service("web", loadBalancerClass=own), "203.0.113.12", [FINALIZER]),
        showing(service("stuck", loadBalancerClass=own), "203.0.113.10", [FINALIZER]),
    )
    lab.delete("stuck")
    env = {
        **NO_KEY_FILE,
        "OPNSENSE_SECRET_NAME": "opnsense-api",
        "LOAD_BALANCER_CLASS": own,
        "VIP_POOL": "203.0.113.10, 203.0.113.11, 203.0.113.12,",
    }

    lab.reconcile(env=env)

    assert lab.addresses() == {"web": ["203.0.113.12"]}
    web = lab.service("web")
    assert (web["metadata"]["finalizers"], web["status"]["loadBalancer"]["ingress"][0]["ipMode"]) == ([own], "Proxy")


def test_a_rebuilt_cluster_adopts_its_addresses(lab):
    # The ID is a hash of the cluster and the class, so another class is another cluster to the firewall.
    lab.create(service("web", loadBalancerClass="example.org/former", loadBalancerIP="203.0.113.77"))
    former = lab.reconcile(**{"class": "example.org/former"}).id
    lab.cluster.reset()
    lab.create(node("new-1", "192.0.2.21"), service("web"))

    current = lab.reconcile(adopt=[former]).id

    assert (lab.addresses(), lab.backends("web")) == ({"web": ["203.0.113.77"]}, ["192.0.2.21"])
    assert (former in str(lab.firewall.saved), current in str(lab.firewall.saved)) == (False, True)
    assert lab.reconcile().changes == ()

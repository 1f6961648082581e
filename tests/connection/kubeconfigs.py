"""Kubeconfigs as people have them, and where each leads. The `site` fixture says what each `$name` stands for."""

import json
from dataclasses import dataclass, field

import yaml
from connection.servers import RENEWED, id_token

V1 = "client.authentication.k8s.io/v1"
TRUSTING = {"server": "$a", "certificate-authority-data": "$ca_data"}
TOKEN = {"token": "s3cret"}
AT_A = "a Bearer s3cret"
VALID = id_token("jo", 2**32)

LOGIN_COMMAND = """#!$python -I
import json, os, subprocess, sys
asked = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
with open("$here/runs", "a") as runs:
    print("run", file=runs)
how = sys.argv[1:] or ["token"]
status = {"token": os.environ.get("PROFILE", "s3cret")}
if how[0] == "certificate":
    status = {"clientCertificateData": open("$crt_file").read(), "clientKeyData": open("$key_file").read()}
elif how[0] == "cluster":
    status = {"token": asked["spec"]["cluster"]["config"]["audience"] + asked["spec"]["cluster"]["server"][:5]}
elif how[0] == "until":
    status["expirationTimestamp"] = how[1]
elif how[0] == "file":
    status = {"token": open(how[1]).read()}
elif how[0] == "fail":
    sys.exit("Your session has ended: run cloud login")
elif how[0] == "tunnel":
    subprocess.Popen(["cat", how[1]], stdout=subprocess.DEVNULL)
elif how[0] == "yaml":
    print(f"apiVersion: {asked['apiVersion']}", "kind: ExecCredential", "status:", "  token: s3cret", sep=os.linesep)
    print("  expirationTimestamp: 2100-01-01T00:00:00Z")
    sys.exit()
print("s3cret" if how[0] == "bare" else json.dumps({**asked, "status": status}))
"""


def config(user=TOKEN, cluster=TRUSTING, name="x", current=None):
    return yaml.safe_dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name if current is None else current,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": cluster and [{"name": name, "cluster": cluster}],
            "users": user and [{"name": name, "user": user}],
        }
    )


def at(server, **more):
    return TRUSTING | {"server": server} | {key.replace("_", "-"): value for key, value in more.items()}


def plugin(*arguments, **more):
    return {"exec": {"apiVersion": V1, "interactiveMode": "Never", "command": "login", "args": list(arguments), **more}}


def oidc(token, refresh="first-s3cret"):
    issuer = {"idp-issuer-url": "$b", "idp-certificate-authority": "$ca_file", "client-id": "me", "client-secret": "x"}
    return {"auth-provider": {"name": "oidc", "config": {**issuer, "id-token": token, "refresh-token": refresh}}}


@dataclass
class Case:
    """`leads_to` is who arrives at which server, or "refused: " and a part of our message."""

    leads_to: str
    text: str
    files: dict = field(default_factory=dict)
    environment: dict = field(default_factory=dict)
    encoding: str = "utf-8"
    context: str = ""


def merged(leads_to, first, second, **more):
    return Case(leads_to, first, {"team/config": second}, {"KUBECONFIG": "config:team/config"}, **more)


def proxied(leads_to, cluster=None, **environment):
    # 0.0.0.0 reaches our own listener on loopback, yet is no loopback address to the proxy rules.
    cluster = at("https://0.0.0.0:$a_port", tls_server_name="api.internal", **cluster or {})
    return Case(leads_to, config(cluster=cluster), environment=environment)


B = config({"token": "other"}, at("$b"), "z")
CERTIFICATE = {"client-certificate-data": "$crt_data", "client-key-data": "$key_data"}
BESIDE = {"client-certificate": "pki/me.crt", "client-key": "./pki/../pki/me.key"}
PKI = {"team/pki/me.crt": "$crt_pem", "team/pki/me.key": "$key_pem", "team/pki/ca.crt": "$ca_pem"}
EXTENSION = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "east"}}]
TWICE = config().replace("users:\n", "users:\n- {name: x, user: {token: s3cret2}}\n")

CASES = {
    "a token": Case(AT_A, config()),
    "the default path": Case(AT_A, B, {".kube/config": config()}, {"KUBECONFIG": ""}),
    "JSON with tabs": Case(AT_A, json.dumps(yaml.safe_load(config()), indent="\t")),
    "saved on Windows": Case(AT_A, "\ufeff" + config().replace("\n", "\r\n")),
    "redirected in PowerShell": Case(AT_A, config().replace("\n", "\r\n"), encoding="utf-16"),
    "no kind or version": Case(AT_A, config().replace("apiVersion: v1\n", "").replace("kind: Config\n", "")),
    "two documents": Case(AT_A, f"{config()}---\n{B}"),
    "two files run together": Case("b Bearer other", config() + B),
    "a date for a name": Case(AT_A, config(name="DAY").replace("DAY", "2030-01-01")),
    "a number for a name": Case("refused: quote it", config(name=1234)),
    "a name that YAML takes for true": Case("refused: quote it", config(name="y")),
    "a flag in quotes": Case(
        "refused: true or false", config(cluster={"server": "$a", "insecure-skip-tls-verify": "true"})
    ),
    "broken YAML": Case("refused: is not valid YAML", config().replace("token: ", "token: [")),
    "a name twice": Case('refused: the user "x" twice', TWICE),
    "another kind": Case("refused: another kind", config().replace("kind: Config", "kind: Secret")),
    "an empty file": Case("refused: no current context", ""),
    "no current context": Case("refused: set opnsense_lb_context to one of x", config(current="")),
    "a current context that is gone": Case('refused: no context "old"', config(current="old")),
    "a cluster that is gone": Case('refused: no server for the cluster "x"', config(cluster=None)),
    "a user that is gone": Case("refused: no user with a way to log in", config(user=None)),
    "merged: the first current context": merged(AT_A, config(), B),
    "merged: only the second has one": merged("b Bearer other", config(current=""), B),
    "merged: it names one in the second": merged("b Bearer other", config(current="z"), B),
    "merged: the same names twice": merged(AT_A, config(), config({"token": "other"}, at("$b"))),
    "merged: entries are never mixed": merged(AT_A, config(), config({"token": "other", "as": "root"}, at("$b"))),
    "merged: the user is kept apart": merged("a Bearer other", config(user=None), config({"token": "other"}, None)),
    "merged: a context is asked for": merged("b Bearer other", config(), B, context="z"),
    "merged: the second is broken": merged("refused: is not valid YAML", config(), "a: [b"),
    "merged: missing and empty files": Case(
        AT_A, config(), {"empty": ""}, {"KUBECONFIG": ":gone:empty:config:config:"}
    ),
    "paths relative to their file": Case(
        "a CN=alice",
        "current-context: x",
        {"team/config": config(BESIDE, {"server": "$a", "certificate-authority": "pki/ca.crt"}), **PKI},
        {"KUBECONFIG": "config:team/config"},
    ),
    "a client certificate": Case("a CN=alice", config(CERTIFICATE)),
    "a certificate and a token": Case("a CN=alice Bearer s3cret", config(CERTIFICATE | TOKEN)),
    "a certificate with no key": Case("refused: no client-key", config({"client-certificate-data": "$crt_data"})),
    "a certificate with another key": Case(
        "refused: no pair", config(CERTIFICATE | {"client-key-data": "$stranger_key_data"})
    ),
    "a certificate file that is gone": Case("refused: cannot read", config(BESIDE)),
    "a token file with a final newline": Case(AT_A, config({"tokenFile": "token"}), {"token": "s3cret\r\n"}),
    "a token file beside a token": Case(AT_A, config({"tokenFile": "token", "token": "old"}), {"token": "s3cret"}),
    "a token beside a token file that is gone": Case(AT_A, config({"tokenFile": "token"} | TOKEN)),
    "a token file that is gone": Case("refused: cannot read", config({"tokenFile": "token"})),
    "a token file of two lines": Case(
        "refused: line break", config({"tokenFile": "token"}), {"token": "s3cret\ns3cret"}
    ),
    "a token with a final newline": Case("refused: line break", config({"token": "s3cret\n"})),
    "a password": Case("a Basic am86czNjcmV0", config({"username": "jo", "password": "s3cret"})),
    "a password and a token": Case("refused: remove one", config({"username": "jo", "password": "s3cret"} | TOKEN)),
    "impersonation": Case(
        f"{AT_A} extra-example.org%2fteam=net,sec group=ops,dev uid=7 user=jörg",
        config(
            TOKEN
            | {
                "as": "jörg",
                "as-uid": "7",
                "as-groups": ["ops", "dev"],
                "as-user-extra": {"example.org/team": ["net", "sec"]},
            }
        ),
    ),
    "impersonating only groups": Case('refused: add "as"', config(TOKEN | {"as-groups": ["ops"]})),
    "exec": Case(AT_A, config(plugin())),
    "exec as EKS writes it": Case(AT_A, config(plugin(apiVersion=f"{V1}beta1", interactiveMode=None, env=None))),
    "exec with env": Case(
        "a Bearer mine", config(plugin(env=[{"name": "PROFILE", "value": "mine"}])), {}, {"PROFILE": "shell"}
    ),
    "exec relative to its file": merged(AT_A, "", config(plugin(command="../bin/login"))),
    "exec that gives a certificate": Case("a CN=alice", config(plugin("certificate"))),
    "exec that asks for the cluster": Case(
        "a Bearer easthttps", config(plugin("cluster", provideClusterInfo=True), at("$a", extensions=EXTENSION))
    ),
    "exec beside a token": Case(AT_A, config(plugin("fail") | TOKEN)),
    "exec that is missing": Case(
        "refused: brew install it", config(plugin(command="no-such-login", installHint="brew install it"))
    ),
    "exec that fails": Case("refused: Your session has ended: run cloud login", config(plugin("fail"))),
    "exec that prints a bare token": Case("refused: printed no ExecCredential", config(plugin("bare"))),
    "exec that prints YAML": Case(AT_A, config(plugin("yaml"))),
    "exec of v1alpha1": Case("refused: needs the apiVersion", config(plugin(apiVersion=f"{V1}alpha1"))),
    "exec that needs a terminal": Case("refused: there is no terminal", config(plugin(interactiveMode="Always"))),
    "OIDC": Case(f"a Bearer {VALID}", config(oidc(VALID))),
    "OIDC that has expired": Case(f"a Bearer {RENEWED}", config(oidc(id_token("jo", 1)))),
    "OIDC that cannot be renewed": Case("refused: Log in again", config(oidc(id_token("jo", 1), "spent-s3cret"))),
    "the former gcp provider": Case("refused: gke-gcloud-auth-plugin", config({"auth-provider": {"name": "gcp"}})),
    "a server with a path, as Rancher's": Case(
        "a/k8s/clusters/c-1 Bearer s3cret", config(cluster=at("$a/k8s/clusters/c-1"))
    ),
    "a server that redirects": Case(AT_A, config(cluster=at("$a/moved"))),
    "a server with a final slash": Case(AT_A, config(cluster=at("$a/"))),
    "plain HTTP gets no credential": Case("plain", config(cluster={"server": "$plain"})),
    "a server with no scheme": Case("plain", config(cluster=at("127.0.0.1:$plain_port"))),
    "no check of the certificate": Case(AT_A, config(cluster={"server": "$a", "insecure-skip-tls-verify": True})),
    "an authority and no check": Case("refused: remove one", config(cluster=at("$a", insecure_skip_tls_verify=True))),
    "an authority twice": Case("refused: remove one", config(cluster=at("$a", certificate_authority="$ca_file"))),
    "an authority that is not base64": Case(
        "refused: not base64", config(cluster=at("$a", certificate_authority_data="a b"))
    ),
    "another authority": Case(
        "refused: CERTIFICATE_VERIFY_FAILED", config(cluster=at("$a", certificate_authority_data="$stranger_data"))
    ),
    "the system's authorities": Case(AT_A, config(cluster={"server": "$a"}), {}, {"SSL_CERT_FILE": "$ca_file"}),
    "an authority unknown to the system": Case("refused: CERTIFICATE_VERIFY_FAILED", config(cluster={"server": "$a"})),
    "a certificate for another name": Case("refused: mismatch", config(cluster=at("$named"))),
    "tls-server-name": Case("named Bearer s3cret", config(cluster=at("$named", tls_server_name="api.internal"))),
    "proxy-url, even for loopback": Case(f"proxy > {AT_A}", config(cluster=at("$a", proxy_url="$proxy"))),
    "proxy-url with a password": proxied(
        f"proxy jo:s3cret@ > {AT_A}", {"proxy_url": "http://jo:s3cret%40@127.0.0.1:$proxy_port"}
    ),
    "proxy-url of another kind": proxied(
        "refused: not an http, https or socks5", {"proxy_url": "ftp://jo:s3cret@127.0.0.1:$proxy_port"}
    ),
    "proxy-url despite NO_PROXY": proxied(f"proxy > {AT_A}", {"proxy_url": "$proxy"}, NO_PROXY="*"),
    "HTTPS_PROXY": proxied(f"proxy > {AT_A}", HTTPS_PROXY="$proxy"),
    "https_proxy with no scheme": proxied(f"proxy > {AT_A}", https_proxy="127.0.0.1:$proxy_port"),
    "HTTPS_PROXY spares loopback": Case(AT_A, config(), {}, {"HTTPS_PROXY": "$proxy"}),
    "HTTP_PROXY and ALL_PROXY are not for HTTPS": proxied(AT_A, HTTP_PROXY="$proxy", ALL_PROXY="$proxy"),
    "NO_PROXY with a network": proxied(AT_A, HTTPS_PROXY="$proxy", NO_PROXY="example.org, 0.0.0.0/8"),
    "NO_PROXY with the port": proxied(AT_A, HTTPS_PROXY="$proxy", no_proxy="0.0.0.0:$a_port"),
    "NO_PROXY with another port": proxied(f"proxy > {AT_A}", HTTPS_PROXY="$proxy", NO_PROXY="0.0.0.0:1,0.0"),
}

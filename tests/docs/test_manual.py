"""The docs say what the product does."""

import json
import os
import re
import subprocess
import textwrap
from itertools import takewhile

import pytest
import yaml

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.allocate import asks, publishing, sources
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.allocate import ports as port_selection
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model import annotations
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model import parsing as size
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.notices import REASONS
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.endpoints import privileges
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan import host_names as split_dns
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings import pools
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.forms import MOST_ENTRIES
from opnsense_lab.manifests import service
from opnsense_lab.programs import locate
from opnsense_lb.cli import main
from support.newcomer import prepare
from support.old_balancer import classless
from support.publishing import theirs
from support.scene import ROOT, SCRIPTS, Scene

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = (
    "init",
    "once",
    "run",
    "plan",
    "status",
    "explain",
    "check",
    "doctor",
    "import",
    "pause",
    "resume",
    "selftest",
    "settings",
    "teardown",
    "demo",
    "lab",
    "simulate",
)

# By heading, the Service as the other load balancer has left it.
BEFORE_MIGRATING = {
    "Publish: keep your load balancer": [theirs("web", 80, 443)],
    "Take over": [classless("web", showing="192.0.2.245")],
}


def page(name):
    return next(path for path in PAGES if path.stem == name).read_text()


def blocks(text, language):
    return [textwrap.dedent(block) for block in re.findall(rf"```{language}\n(.*?) *```", text, re.DOTALL)]


# These need a prepared firewall or a pod, and have tests of their own.
NEED_PREPARING = ("The whole home", "A game or TURN server", "A Service for one country only")


def sections_with_settings():
    for name in ("recipes", "migrating", "tenants"):
        for section in page(name).split("\n## "):
            documents = [each for block in blocks(section, "yaml") for each in yaml.safe_load_all(block)]
            if any("opnsense_lb_pools" in each for each in documents) and not section.startswith(NEED_PREPARING):
                heading = section.splitlines()[0]
                yield pytest.param([*documents, *BEFORE_MIGRATING.get(heading, ())], id=f"{name}: {heading}")


def test_each_reason_privilege_and_limit_is_documented():
    assert sorted(re.findall(r"^\| `(\w+)`", page("troubleshooting"), re.M)) == sorted(REASONS)
    assert [each for each in privileges().values() if f"| {each} |" not in page("firewall")] == []
    limits = (
        pools.MOST_POOLS,
        MOST_ENTRIES,
        size.MOST_LEVELS,
        size.MOST_REPEATED,
        port_selection.MOST_PORTS,
        port_selection.MOST_SELECTIONS,
        annotations.MOST_HOST_RANGES,
        asks.MOST_FRONTENDS,
        publishing.MOST_POOLS,
        sources.MOST_SOURCE_RANGES,
        annotations.MOST_ALLOWED,
        annotations.MOST_DENIED,
        split_dns.MOST_HOSTNAMES,
    )
    sizes = page("limits").partition("## Sizes")[2]
    assert re.findall(r"\| (\d+(?:,\d+)*)", sizes) == [f"{limit:,}" for limit in limits]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("documents", list(sections_with_settings()))
def test_the_settings_serve_the_manifests_beside_them(lab, documents):
    written = {name: value for each in documents if "kind" not in each for name, value in each.items()}
    settings = {name.removeprefix("opnsense_lb_"): value for name, value in written.items()}
    the_labs = {"url": lab.firewall.url, "api_key": lab.firewall.key, "api_secret": lab.firewall.secret}
    lab.grant("Firewall: NAT: Source NAT")
    lab.firewall.admin.set_outbound_mode("hybrid")
    lab.firewall.admin.add_interface("opt2", "WAN2", "198.19.0.2/24", gateways=["198.19.0.1"])
    lab.create(*([each for each in documents if "kind" in each] or [service("web", 8080)]))

    summary = lab.reconcile(**settings | the_labs | {"fingerprint": lab.firewall.fingerprint})

    assert (summary.problems, summary.states["served"]) == ((), len(lab.addresses()))


def bash(script, env):
    done = subprocess.run(["bash", "-ec", script], input="", cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done
    return done.stdout


def shell(lab, script):
    path = f"{SCRIPTS}:{locate('kubectl').parent}:{os.environ['PATH']}"
    env = os.environ | lab.environment() | {"PATH": path, "KUBECACHEDIR": str(lab.directory)}
    return bash(f"exec < <(yes)\n{script}", env)


def initialise(lab, folder, again=False):
    """Run the README's `init` in the folder. Return the lines that lead a shell there, with no setting in it."""
    install, init = blocks(page("README"), "sh")[1].splitlines()
    assert install == "pipx install ."  # tests/deploy installs the package.
    if not again:
        (folder / "apikey.txt").write_text(prepare(lab).read_text())
    start = f"cd {folder}; unset OPNSENSE_URL OPNSENSE_API_KEY_FILE OPNSENSE_CA_FILE VIP_POOL\n"
    typed = f"{init.replace('https://192.0.2.1', lab.firewall.url)} --yes --fingerprint {lab.firewall.fingerprint}"
    assert "0 errors, 0 warnings." in shell(lab, start + typed)
    return start


def test_the_readmes_walk_serves_and_publishes_a_service(lab, tmp_path):
    *_, serve, publish = blocks(page("README"), "sh")
    [selftest] = blocks(page("firewall"), "sh")
    start = initialise(lab, tmp_path)

    assert "The selftest passed." in shell(lab, start + selftest)
    assert blocks(page("README"), "text")[0] in shell(lab, start + serve)
    assert lab.addresses() == {"web": ["192.0.2.231"]}
    assert "wanip 80/tcp" not in lab.forwards()

    shell(lab, start + publish)
    assert "wanip 80/tcp" in lab.forwards()


def test_the_readmes_service_works_with_what_the_lab_prints_whatever_was_set_before(tmp_path):
    [walk] = [block for block in blocks(page("README"), "sh") if "kubectl apply" in block]
    walk = walk.replace(" --config lb/settings.yml", "")
    walk += "".join(blocks(page("recipes").partition("## Pods and nodes in the lab")[2], "sh"))
    before = {"PATH": os.defpath, "HOME": str(tmp_path), "OPNSENSE_FINGERPRINT": "00" * 32, "VIP": "203.0.113.99"}
    with subprocess.Popen([SCRIPTS / "opnsense-lb", "lab"], stdout=subprocess.PIPE, text=True) as lab:
        try:
            pasted = "".join(takewhile(lambda line: not line.startswith("#"), lab.stdout))
            printed = bash(pasted + walk, before)
        finally:
            lab.terminate()
    assert lab.returncode == 0
    assert re.search(r"wan +203\.0\.113\.10 .* default/web +3/3", printed)
    assert re.search(r"No step is seen to be broken.*default/web +2/3", printed, re.DOTALL)


def test_the_migration_and_the_commands_work_as_written(lab):
    # Publishing and giving the class are two ways in, each with settings of its own.
    settings = lab.directory / "settings.yml"
    pools = blocks(page("migrating"), "yaml")[0], f"opnsense_lb_pools: {lab.environment()['VIP_POOL']}"
    for way, written in zip(page("migrating").split("## Give each Service the class"), pools, strict=True):
        lab.reset()
        lab.create(classless("web", showing="203.0.113.77"))
        settings.write_text(written)
        shell(lab, "".join(blocks(way, "sh")).replace("lb/settings.yml", str(settings)))
    assert lab.addresses() == {"web": ["203.0.113.77"]}

    shell(lab, "".join(blocks(page("commands"), "sh")))
    assert (lab.addresses(), lab.vips()) == ({"web": []}, [])


def test_the_version_is_the_collections(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"opnsense-lb {yaml.safe_load((ROOT / 'galaxy.yml').read_text())['version']}\n"


@pytest.mark.parametrize("arguments", [["--help"], *([name, "--help"] for name in COMMANDS)], ids=" ".join)
def test_each_command_explains_itself(arguments, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(arguments)
    assert " ".join(["opnsense-lb", *arguments[:-1], ""]) in capsys.readouterr().out


def test_ansible_doc_knows_each_plugin_and_their_examples_run(lab, tmp_path):
    def documented(kind, names):
        full = [f"opnsense_lb.kubernetes.{name}" for name in names]
        found = json.loads(lab.run("ansible-doc", "--json", "--type", kind, *full).stdout)
        assert sorted(found) == sorted(full)
        return found.values()

    [role] = documented("role", ["opnsense_lb"])
    entry_points = ["doctor", "explain", "main", "pause", "resume", "selftest", "status", "teardown"]
    assert sorted(role["entry_points"]) == entry_points
    modules = documented("module", [path.stem for path in (ROOT / "plugins/modules").glob("[a-z]*.py")])
    tasks = [task for module in modules for task in yaml.safe_load(module["examples"]) or ()]
    play = {"hosts": "localhost", "connection": "local", "gather_facts": False}
    roles = yaml.safe_load(role["entry_points"]["main"]["examples"])
    (tmp_path / "examples.yml").write_text(yaml.safe_dump([play | {"tasks": tasks}, *roles]))
    lab.create(service("web"))

    played = lab.run("ansible-playbook", tmp_path / "examples.yml")

    assert (played.returncode, lab.addresses()) == (0, {"web": ["203.0.113.10"]}), played.stdout


@pytest.fixture
def own_lab(request):
    """A namespace can never be deleted in the lab, so the shared one may have any."""
    with Scene() as lab:
        lab.firewall.install(request.config.getoption("--release"))
        lab.reset()
        yield lab


def test_the_charts_install_upgrade_and_removal_work_as_written(own_lab, tmp_path):
    lab = own_lab
    _build, install, upgrade, remove, plain, _collection = blocks(page("deploying"), "sh")
    for name in ("deploy", ".venv", "playbooks", "ansible.cfg", "inventory", "src"):
        (tmp_path / name).symlink_to(ROOT / name)
    start = initialise(lab, tmp_path) + f"PATH=$PATH:{locate('helm').parent}\n"
    # No kubelet runs the pod, so there is nothing to exec in, and a pass with its settings stands in for it.
    save, *leave = remove.splitlines(keepends=True)
    lab.create(service("web"))

    shell(lab, start + re.sub(r".* exec .*\n", "", install) + upgrade + save + plain)
    assert lab.addresses() == {"web": ["192.0.2.231"]}

    shell(lab, start + upgrade + "".join(leave))
    assert (lab.addresses(), lab.vips()) == ({"web": []}, [])

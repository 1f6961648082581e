"""The wheel, the git URL and the collection, each installed away from the checkout.

Their dependencies are borrowed from this environment, which saves minutes. The checkout is not.
"""

import re
import sys
import tarfile

from deploy.release import EXAMPLE

from opnsense_lab.manifests import service
from support.newcomer import prepare
from support.scene import ROOT, SCRIPTS

COLLECTION = ("meta", "playbooks", "plugins", "roles")


def files(root, *directories):
    found = (each for directory in directories for each in (root / directory).rglob("*"))
    return {str(each.relative_to(root)) for each in found if each.is_file() and "__pycache__" not in each.parts}


def assert_the_demo_runs(elsewhere):
    elsewhere.borrow_dependencies()
    shown = elsewhere.run(elsewhere.scripts / "opnsense-lb", "demo")
    assert re.search(r"^web +203\.0\.113\.\d+$", shown, re.MULTILINE)
    assert "0 saves and 0 applies" in shown


def assert_init_runs(lab, elsewhere):
    command = [elsewhere.scripts / "opnsense-lb", "init", "--yes", "--admin-key-file", prepare(lab)]
    assert "0 errors, 0 warnings" in elsewhere.run(*command, env=lab.environment())
    assert (elsewhere.directory / "lb/values.yaml").exists()


def test_a_wheel_holds_everything_and_runs_init_and_the_demo(lab, elsewhere):
    # By way of the source distribution, which so is tested too.
    elsewhere.run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
    [wheel] = elsewhere.directory.glob("dist/*.whl")

    elsewhere.install(wheel)

    assert f"\nversion: {wheel.name.split('-')[1]}\n" in (ROOT / "galaxy.yml").read_text()
    assert files(elsewhere.packages, "opnsense_lb") == files(ROOT / "src", "opnsense_lb")
    installed = elsewhere.packages / "ansible_collections/opnsense_lb/kubernetes"
    assert files(installed, ".") == files(ROOT, *COLLECTION)
    assert [each.name for each in elsewhere.packages.iterdir() if each.is_file()] == []
    assert_the_demo_runs(elsewhere)
    assert_init_runs(lab, elsewhere)
    assert "0 errors" in elsewhere.run(elsewhere.scripts / "opnsense-lb", "check", EXAMPLE)


def test_the_last_commit_installs_from_a_git_url_and_runs_init_and_the_demo(lab, elsewhere):
    elsewhere.install(f"git+{ROOT.as_uri()}")

    assert_the_demo_runs(elsewhere)
    assert_init_runs(lab, elsewhere)


def test_the_built_collection_holds_no_stray_file_and_runs_by_its_full_name(lab, elsewhere):
    elsewhere.run(SCRIPTS / "ansible-galaxy", "collection", "build", ROOT)
    [built] = elsewhere.directory.glob("opnsense_lb-kubernetes-*.tar.gz")
    with tarfile.open(built) as archive:
        held = {each.name for each in archive if not each.isdir()}
    about = {"CHANGELOG.md", "CONTRIBUTING.md", "FILES.json", "LICENSE", "MANIFEST.json", "README.md"}
    manual = {name for name in files(ROOT, "docs") if name.endswith(".md")}
    assert held == files(ROOT, *COLLECTION) | manual | about

    elsewhere.run(SCRIPTS / "ansible-galaxy", "collection", "install", "--offline", "--no-deps", "--force", built)
    elsewhere.borrow_dependencies()
    lab.create(service("web"))
    elsewhere.run(elsewhere.scripts / "ansible-playbook", "opnsense_lb.kubernetes.reconcile", env=lab.environment())

    assert lab.addresses() == {"web": ["203.0.113.10"]}
    assert lab.forwards() == ["203.0.113.10 80/tcp"]

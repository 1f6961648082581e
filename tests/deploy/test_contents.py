"""The packages hold all of the product's files, and no file that lay beside them."""

import sys
import tarfile
from pathlib import Path
from zipfile import ZipFile

from deploy.checkout import FOLDERS, KEYS, SECRET, littered_checkout, tracked

from support.scene import SCRIPTS

COLLECTION = ("meta", "playbooks", "plugins", "roles")


def contents(package):
    if package.suffix == ".whl":
        with ZipFile(package) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    with tarfile.open(package) as archive:
        return {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}


def strays(package):
    return [name for name, content in contents(package).items() if SECRET.encode() in content]


def test_make_dist_takes_no_untracked_file_whatever_its_name(elsewhere):
    checkout = littered_checkout(elsewhere.directory / "checkout", (*KEYS, "a.py", "a.md"), (*FOLDERS, "deploy/chart"))

    elsewhere.run(sys.executable, checkout / "deploy/package.py", "dist")

    assert [strays(each) for each in elsewhere.directory.glob("dist/*")] == [[]] * 4


def test_the_wheel_that_pip_and_the_image_build_has_the_products_files_and_no_other(elsewhere):
    checkout = littered_checkout(elsewhere.directory / "checkout")

    elsewhere.run(sys.executable, "-m", "build", "--wheel", "--sdist", "--outdir", "dist", checkout)

    [wheel], [source] = (elsewhere.directory.glob(f"dist/*.{ending}") for ending in ("whl", "tar.gz"))
    expected = {f"ansible_collections/opnsense_lb/kubernetes/{name}" for name in tracked(*COLLECTION)}
    expected |= {name.removeprefix("src/") for name in tracked("src/opnsense_lb", "src/opnsense_lab")}
    held = {name for name in contents(wheel) if ".dist-info/" not in name}
    assert held == expected, "a new file needs git add and, unless it is Python, a line in [tool.hatch.build]"
    assert strays(source) == []


def test_galaxy_by_itself_takes_no_file_that_is_unlike_the_products(elsewhere):
    checkout = littered_checkout(elsewhere.directory / "checkout")

    elsewhere.run(SCRIPTS / "ansible-galaxy", "collection", "build", checkout)

    [built] = elsewhere.directory.glob("*.tar.gz")
    assert tracked(*COLLECTION) <= contents(built).keys(), "build_ignore in galaxy.yml leaves out too much"
    like_ansible_files = {Path("playbooks/secrets.yml"), Path("roles/opnsense_lb/tasks/secrets.yml")}
    like_a_folder = Path("plugins/modules/kubeconfig")
    assert set(map(Path, strays(built))) <= {*like_ansible_files, like_a_folder}

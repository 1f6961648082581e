"""A copy of this checkout, in which someone has left files of their own."""

import runpy
import subprocess

from support.scene import ROOT

SECRET = "stray-" + "secret"  # In two parts, so that this file does not hold it.
KEYS = ("apikey.txt", "firewall.pem", "server.key", "kubeconfig", "prod.yaml", "secrets.yml", ".env", "main.yml.bak")
FOLDERS = (".", "docs", "meta", "playbooks", "plugins/modules", "roles", "roles/opnsense_lb/tasks", "src/opnsense_lb")


def tracked(*folders):
    return set(subprocess.check_output(["git", "ls-files", *folders], cwd=ROOT, text=True).splitlines())


def littered_checkout(directory, names=KEYS, folders=FOLDERS):
    """Each of the folders has an untracked file of each name, with SECRET in it."""
    runpy.run_path(ROOT / "deploy/package.py")["copy_tracked"](ROOT, directory)
    for command in (["init", "--quiet"], ["add", "--all"]):
        subprocess.run(["git", *command], cwd=directory, check=True)
    for folder in folders:
        for name in names:
            (directory / folder / name).write_text(SECRET)
    return directory

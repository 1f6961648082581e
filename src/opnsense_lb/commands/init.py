"""Make a user and a key on the firewall, and write settings. No playbook does this, so Ansible never has the key."""

from __future__ import annotations

import os
import shlex
import sys
from argparse import Namespace
from pathlib import Path

import yaml

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.access import Access, check_ca_file
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.certificate import read_certificate
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.access_forms import FINGERPRINT
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.policy import differences
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import (
    CLUSTER_SETTINGS,
    SETTINGS,
    Policy,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.variables import Variables, with_cluster
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.tools.init import Dialogue, Init
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.tools.init_files import (
    SECRET_NAME,
    Folder,
    read_key,
)
from opnsense_lb import chart_values, settings_file
from opnsense_lb.collection import PREFIX, Settings, SettingsError, SetupError, from_plain, parsing
from opnsense_lb.commands import doctor
from opnsense_lb.playbooks import Target, run_playbook
from opnsense_lb.terminal import print_title, printable

_USED = (*CLUSTER_SETTINGS, "url", "fingerprint", "ca_file", "lock_seconds")
_NAMESPACE = "opnsense-lb"


class _AsTyped:
    def template(self, value: object) -> object:
        return value


def main(arguments: Namespace) -> int:
    if not arguments.yes and not sys.stdin.isatty():
        raise SettingsError(
            "init asks before each change, and there is no terminal. Add --yes to accept its proposals."
        )
    dialogue, folder = Dialogue(_say, None if arguments.yes else _ask), Folder(arguments.out)
    earlier = None if folder.settings in folder.missing() else _read_earlier(folder.settings)
    settings = _settings(arguments, earlier, folder, dialogue)
    path = arguments.key_file or arguments.admin_key_file
    path = path or _lacking(dialogue, "--admin-key-file", "The file with an administrator's API key:")
    key = read_key(Path(path))
    fingerprint = _trust(settings, dialogue)
    if settings.cluster and settings.cluster.server:
        _say(f"Using {settings.cluster}.")
    init = Init(settings, _connection(settings, fingerprint), folder, dialogue)
    access = Access(settings.url, *key, fingerprint=fingerprint)
    policy = init.run(access, not arguments.key_file, arguments.lan_range, earlier)
    print_title("opnsense-lb doctor")
    code = doctor.main(Namespace(config=folder.settings, inventory=[], limit=""))
    if not arguments.key_file:
        _say("\nThe administrator's key was not stored. You can delete it under System: Access: Users.")
    if code:
        _say(f"Mend the errors, and then run: {Target(folder.settings).command('doctor')}")
    else:
        _print_next(settings, policy, folder)
    return code


def _read_earlier(path: Path) -> Settings:
    """As every other command does, since the file may have been edited."""
    [outcome] = run_playbook("check", Target(path))
    if outcome.failure:
        raise SettingsError(
            f"{outcome.failure.message}\ninit overwrites nothing. Mend {path}, or choose another --out."
        )
    return from_plain(Settings, outcome.results["settings"])


def _settings(arguments: Namespace, earlier: Settings | None, folder: Folder, dialogue: Dialogue) -> Settings:
    """A flag fills in what an earlier run's file leaves open, and wins over the environment."""
    kept = {name: getattr(earlier or Settings(), SETTINGS[name].field) for name in _USED}
    given = {name: value for name, value in kept.items() if value != SETTINGS[name].default}
    for name in ("url", "fingerprint", "context"):
        try:
            value = SETTINGS[name].read(getattr(arguments, name))
        except ValueError as error:
            raise SettingsError(f"--{name}: {error}") from None
        if value and given.setdefault(name, value) != value:
            raise SettingsError(
                f"--{name} differs from {PREFIX}{name} in {folder.settings}, and init overwrites nothing. "
                "Change it there, or choose another --out."
            )

    def read() -> Settings:
        variables = Variables({PREFIX + name: value for name, value in given.items()}, _AsTyped())
        return with_cluster(variables.only(_USED), variables)

    if not read().url:
        given["url"] = _lacking(dialogue, "--url", "The URL of the firewall's web interface:")
    return read()


def _lacking(dialogue: Dialogue, flag: str, question: str) -> str:
    if not dialogue.ask or not (answer := parsing.text(dialogue.ask(question))):
        raise SettingsError(f"init needs {flag}. `opnsense-lb init --help` tells more.")
    return answer


def _trust(settings: Settings, dialogue: Dialogue) -> str:
    """The fingerprint to pin. A public authority's certificate gets none, since it is renewed every few weeks."""
    if not settings.url.startswith("https:"):
        raise SettingsError(f"{settings.url} would send the key unencrypted. Use https://.")
    try:
        if settings.ca_file:
            check_ca_file(settings.ca_file)
    except ValueError as error:
        raise SettingsError(f"{PREFIX}ca_file: {error}") from None
    certificate = read_certificate(settings.url, settings.ca_file)
    _say(f"The certificate of {settings.url} has the SHA-256 fingerprint\n  {certificate.fingerprint}")
    if settings.fingerprint:
        if settings.fingerprint != FINGERPRINT.read(certificate.fingerprint):
            raise SetupError(
                "That is not the expected fingerprint, so no key was sent. Check --url and --fingerprint. "
                f"If the certificate was renewed, change {PREFIX}fingerprint in your settings."
            )
    elif certificate.is_public:
        return ""
    elif not certificate.is_trusted:
        if not dialogue.ask:
            raise SettingsError("No key was sent. If that is the firewall's certificate, give it as --fingerprint.")
        dialogue.confirm("Is that what your browser shows for the firewall's certificate?")
    return certificate.fingerprint


def _connection(settings: Settings, fingerprint: str) -> dict[str, str]:
    """It names the cluster, so that neither the working directory nor `kubectl config use-context` matters."""
    paths = (str(Path(path).expanduser().absolute()) for path in settings.kubeconfig.split(os.pathsep) if path)
    connection = {
        "url": settings.url,
        "fingerprint": fingerprint,
        "kubeconfig": os.pathsep.join(paths),
        "context": settings.cluster.context if settings.cluster else "",
        "class": settings.load_balancer_class if settings.load_balancer_class != Settings().load_balancer_class else "",
    }
    return {name: value for name, value in connection.items() if value}


def _print_next(settings: Settings, policy: Policy, folder: Folder) -> None:
    print_title("Next")
    if any(pool.auto_assign for pool in policy.pools):
        _say(f"For an address, give a LoadBalancer Service `loadBalancerClass: {settings.load_balancer_class}`.")
    if published := next((pool.name for pool in policy.pools if pool.publish), ""):
        _say(f"To publish a Service:\n  kubectl annotate service NAME opnsense.org/publish={published}")
    _say(f"Then run one pass:\n  {Target(folder.settings).command('once')}")
    context = settings.cluster.context if settings.cluster else ""
    kubectl = ["kubectl", *[f"--context={context}"] * bool(context)]
    helm = ["helm", *[f"--kube-context={context}"] * bool(context), "-n", _NAMESPACE]
    image = "image.repository=registry.example.org/opnsense-lb"
    _say("To keep it running in the cluster, build and push the image. Then, in the checkout, with your image's name:")
    for words in (
        [*kubectl, "create", "namespace", _NAMESPACE],
        [*kubectl, "-n", _NAMESPACE, "create", "secret", "generic", SECRET_NAME, f"--from-env-file={folder.key}"],
        [*helm, "install", "opnsense-lb", "deploy/chart", "-f", str(folder.values), "--set", image],
    ):
        _say(f"  {shlex.join(words)}")
    if not _has_policy(folder.values, policy):
        _say(f"But {folder.values} differs from {folder.settings.name}. To have it written anew, move it and run init.")


def _has_policy(path: Path, policy: Policy) -> bool:
    try:
        root = settings_file.compose(path, settings_file.decode(path, path.read_bytes()))
        found = chart_values.find(root) if isinstance(root, yaml.MappingNode) else []
    except (OSError, SettingsError):
        return False
    return any(not differences(policy, own) for _, values in found if (own := chart_values.read(values)[0]))


def _say(text: str) -> None:
    print(printable(text), flush=True)


def _ask(question: str) -> str:
    try:
        return input(f"{printable(question)} ").strip()
    except EOFError:
        print()
        raise SetupError("Stopped, with no answer. Run init again to go on from here.") from None

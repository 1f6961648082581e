"""Find the firewall's URL and key: in a Secret, else in variables, else in a key file. They never become a fact."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ansible.errors import AnsibleError
from ansible.parsing.vault import VaultLib, VaultSecretsContext, is_encrypted

from ..kube.api import Api
from ..kube.read import read_secret
from ..model import parsing
from ..model.errors import SettingsError, SetupError
from ..opnsense.access import Access, check_ca_file, read_key_file
from ..settings.access_forms import URL
from ..settings.reading import Given
from ..settings.table import SECRETS, Settings
from .variables import LOCKED, Variables

T = TypeVar("T")


def check_access(settings: Settings, variables: Variables) -> None:
    """Check the files and variables, without asking the firewall or the cluster."""
    if settings.ca_file:
        _blaming(variables.given("ca_file"), lambda: check_ca_file(settings.ca_file))
    if not settings.secret_name:
        _local_access(settings, variables)
    elif not settings.has_cluster:
        raise SettingsError("opnsense_lb_secret_name: the Secret went with the cluster; unset it, and give a key file")


def find_access(settings: Settings, variables: Variables, api: Api | None = None) -> Access:
    if not settings.secret_name:
        return _local_access(settings, variables)
    if api:
        return _access_from_secret(settings, api)
    with Api(settings) as own:
        return _access_from_secret(settings, own)


def _local_access(settings: Settings, variables: Variables) -> Access:
    if not settings.url:
        raise SettingsError(
            "opnsense_lb_url (OPNSENSE_URL) is not set; give your settings, as in --config lb/settings.yml, "
            "or set it to https://firewall.example.org"
        )
    key, secret = (_secret_text(variables.given(name)) for name in SECRETS)
    if bool(key) != bool(secret):
        missing = "api_secret" if key else "api_key"
        raise SettingsError(f"opnsense_lb_{missing} (OPNSENSE_{missing.upper()}) is not set; set both key and secret")
    if not key:
        if not settings.api_key_file:
            raise SettingsError(
                "there is no API key; set opnsense_lb_api_key_file (OPNSENSE_API_KEY_FILE), "
                "opnsense_lb_api_key and opnsense_lb_api_secret, or opnsense_lb_secret_name"
            )
        key, secret = _blaming(variables.given("api_key_file"), lambda: read_key_file(settings.api_key_file, _decrypt))
    return _access(settings, settings.url, key, secret)


def _access_from_secret(settings: Settings, api: Api) -> Access:
    name = f"{settings.secret_namespace}/{settings.secret_name}"
    data = read_secret(api, settings)
    if data is None:
        raise SetupError(f"The Secret {name} does not exist. Create it, with the entries key and secret.")
    key, secret = data.get("apiKey") or data.get("key"), data.get("apiSecret") or data.get("secret")
    if not key or not secret:
        has = ", ".join(sorted(entry for entry, value in data.items() if value)) or "nothing"
        raise SetupError(f"The Secret {name} has {has}. Give it the entries key and secret, or apiKey and apiSecret.")
    try:
        url = settings.url or URL.read(data.get("url"))
    except ValueError as error:
        raise SetupError(f"The url in the Secret {name}: {error}.") from None
    if not url:
        raise SettingsError(f"opnsense_lb_url (OPNSENSE_URL) is not set; set it, or add url to the Secret {name}")
    return _access(settings, url, key, secret)


def _access(settings: Settings, url: str, key: str, secret: str) -> Access:
    return Access(url, key, secret, settings.ca_file, settings.fingerprint, settings.validate_certs)


def _decrypt(saved: bytes) -> bytes:
    """In memory, with the passwords that Ansible was given. What is not encrypted comes back as it is."""
    if not is_encrypted(saved):
        return saved
    try:
        return bytes(VaultLib(VaultSecretsContext.current().secrets).decrypt(saved))
    except AnsibleError:
        raise ValueError(LOCKED) from None


def _secret_text(given: Given) -> str:
    return _blaming(given, lambda: parsing.text(given.value))


def _blaming(given: Given, read: Callable[[], T]) -> T:
    try:
        return read()
    except ValueError as error:
        raise SettingsError(f"{given.source}: {error}") from None

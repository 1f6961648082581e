"""The auth-provider `oidc`, the only one that kubectl still has."""

from __future__ import annotations

import fcntl
import json
import time
from base64 import urlsafe_b64decode
from typing import Any
from urllib.parse import quote_plus, urlencode

import urllib3

from .credential import LoginError, bearer
from .kubeconfig import Cluster, User, document_text, read_document
from .pools import new_pool

_SPARE_SECONDS = 10
_SUCCESSORS = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}


class Oidc:
    def __init__(self, user: User) -> None:
        self._user = user
        self._config: Any = user.auth_provider.get("config")
        if (name := str(user.auth_provider.get("name"))) != "oidc":
            successor = _SUCCESSORS.get(name, "an exec plugin")
            raise ValueError(f'kubectl has no auth-provider "{name}" any more; log in with {successor}')
        if not isinstance(self._config, dict) or not self._config.keys() >= {"idp-issuer-url", "client-id"}:
            raise ValueError(f'the auth-provider of the user "{user.name}" needs idp-issuer-url and client-id')

    def authorization(self) -> str:
        if not _is_valid(self._config):
            try:
                self._renew()
            except (OSError, ValueError, LookupError, TypeError, StopIteration, urllib3.exceptions.HTTPError) as error:
                why = error.strerror if isinstance(error, OSError) else "the issuer gave no new one"
                raise LoginError(
                    f'The id-token of the user "{self._user.name}" has expired, and cannot be renewed: {why}. '
                    "Log in again."
                ) from None
        return bearer(self._config["id-token"], f'of the user "{self._user.name}"')

    def _renew(self) -> None:
        """A refresh token may work only once, so its successor is saved in the kubeconfig, as kubectl saves it."""
        path = self._user.origin
        with path.open("r+", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            document = read_document(path)
            entry = next(each for each in document["users"] if each["name"] == self._user.name)
            config = entry["user"]["auth-provider"]["config"]
            if not _is_valid(config):  # Another process may have been first.
                tokens = self._ask_the_issuer(config)
                config["id-token"] = tokens["id_token"]
                config["refresh-token"] = tokens.get("refresh_token") or config["refresh-token"]
                file.write(document_text(document))
                file.truncate()
            self._config = config

    def _ask_the_issuer(self, config: dict[str, Any]) -> Any:
        form = urlencode({"grant_type": "refresh_token", "refresh_token": config["refresh-token"]})
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        if secret := config.get("client-secret"):
            headers |= urllib3.make_headers(basic_auth=f"{quote_plus(config['client-id'])}:{quote_plus(secret)}")
        else:
            form += "&" + urlencode({"client_id": config["client-id"]})

        def ask(method: str, url: str, **options: Any) -> Any:
            issuer = Cluster(url, *(config.get(f"idp-certificate-authority{end}", "") for end in ("", "-data")))
            with new_pool(issuer, "", {}) as pool:
                return json.loads(pool.urlopen(method, url, timeout=20, retries=False, **options).data)

        described = ask("GET", f"{config['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration")
        return ask("POST", described["token_endpoint"], body=form, headers=headers)


def _is_valid(config: dict[str, Any]) -> bool:
    try:
        claims = json.loads(urlsafe_b64decode(config["id-token"].split(".")[1] + "=="))
        return bool(claims["exp"] > time.time() + _SPARE_SECONDS)
    except (ValueError, LookupError, TypeError, AttributeError):
        return False

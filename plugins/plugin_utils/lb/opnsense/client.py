"""Requests to the firewall. Every way that one can fail becomes an error that names the cause and the fix."""

from __future__ import annotations

import json
import re
import ssl
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from copy import copy
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import urllib3
from urllib3.exceptions import ConnectTimeoutError, HTTPError, InsecureRequestWarning, ReadTimeoutError

from ..kinds.endpoint import Endpoint, Fields, Row, section, text
from ..kinds.firewall import Kind
from ..kinds.port_forward import PortForward
from ..model.errors import OutageError, PassError, SetupError
from ..outside import CONNECT_SECONDS, outside, retrying, tls_context
from .access import Access
from .deadline import Deadline
from .endpoints import OLDEST_RELEASE, OPTIONAL_PRIVILEGES, SYNC_BACKUP, as_shown, privilege_for

T = TypeVar("T")

_SOCKETS = 10


class RefusedError(Exception):
    """The firewall understood a save or a deletion and will not have it. Asking again is no use.

    Only those two raise it, since only the store handles it. Any other request fails with a PassError.
    """

    def __init__(self, message: str, uuids: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.uuids = set(uuids)  # the objects that the firewall finds invalid


class TitledError(OutageError):
    """HTTP 500 with an `errorTitle`. That is how the firewall refuses a write, but a read can end so too."""

    def __init__(self, message: str, said: str) -> None:
        super().__init__(message)
        self.said = said


class ApplyError(OutageError):
    """An apply ran and did not answer "ok". Another would cost a reload and end the same, so it is never repeated."""

    def __init__(self, message: str, said: str = "") -> None:
        super().__init__(message)
        self.said = said


class NotGrantedError(SetupError):
    """The API user lacks a privilege."""


class NoBackupError(ApplyError):
    """The firewall names no backup to sync."""


class TooOldError(SetupError):
    """The release has no destination NAT API."""


class SlowError(OutageError):
    """No answer came in time. The request may still take effect, so it is never repeated."""


class Client:
    def __init__(self, access: Access, deadline: Deadline) -> None:
        self._access, self.deadline = access, deadline
        self.host = urlsplit(access.url).hostname or ""
        self.is_recent = False  # a search of the rules has shown 26.1.11 or later
        self.key_digest = sha256(access.api_key.encode(errors="replace")).hexdigest()[:8]
        self.denied: set[str] = set()  # the optional privileges that the key lacks. They are not asked for again.
        self._opened = ExitStack()
        self._transport = outside.firewall or self._opened.enter_context(closing(_Connection(access)))

    def close(self) -> None:
        self._opened.close()

    @contextmanager
    def for_a_share(self, share: float) -> Iterator[None]:
        """Within this block all requests together get that share of the time, and any thread may make them."""
        whole, self.deadline = self.deadline, self.deadline.share(share)
        try:
            yield
        finally:
            self.deadline = whole

    def beside(self, share: float) -> Client:
        """For another thread: the same connections and denials, with its own deadline, a share of this one's."""
        other = copy(self)
        other.deadline = self.deadline.share(share)
        return other

    def with_retries(self, work: Callable[[], T]) -> T:
        """Ride out a blip. `work` must be safe to repeat."""

        def is_worth_waiting(error: OutageError, pause: float) -> bool:
            return not isinstance(error, SlowError | ApplyError) and pause < self.deadline.seconds_left

        return retrying(work, OutageError, is_worth_waiting)

    def rows(self, path: str) -> list[Row]:
        answer = self.call(path, {"current": 1, "rowCount": -1})
        rows, total = answer.get("rows"), answer.get("total")
        if not isinstance(rows, list) or not isinstance(total, int) or not all(isinstance(row, dict) for row in rows):
            raise OutageError(f"The firewall's answer to {path} is not a list. Check its log.")
        # The total leaves out the built-in rules, until the release that names them `automatic_`.
        if sum(not text(row, "uuid").startswith("lockout_") for row in rows) < total:
            raise OutageError(f"The firewall answered {path} with only part of the list. Check its log.")
        return rows

    def search(self, kind: Kind) -> list[Row]:
        rows = self.rows(kind.api.search)
        self.is_recent |= any("prio_group" in row for row in rows)
        for row in rows:
            row.pop("password", None)  # That of a CARP address comes in clear.
        return rows

    def may_delete_a_list(self, api: Endpoint) -> bool:
        """Up to 26.1.8, deleting a list neither checks that an alias is unused nor takes an address down.

        The release is hidden from our user. Rules have shown a `prio_group` since 26.1.11, which is late enough.
        """
        if not api.lists_are_safe and not self.is_recent:
            self.search(PortForward)
        return api.lists_are_safe or self.is_recent

    def save(self, api: Endpoint, objects: Mapping[str, Fields]) -> None:
        """Store all of these in one revision, or none."""
        body: Row = {key: _nested(fields) for key, fields in objects.items()}
        for level in reversed(api.root):
            body = {level: body}
        self._save(f"{api.controller}/set", body)

    def save_one(self, api: Endpoint, uuid: str, fields: Fields) -> None:
        """Add an object, or with a `uuid` change it."""
        command = f"set_{api.noun}/{uuid}" if uuid else f"add_{api.noun}"
        self._save(f"{api.controller}/{command}", {api.single_root: _nested(fields)})

    def _save(self, path: str, body: Row) -> None:
        answer = self._write(path, body)
        if answer.get("result") != "saved":
            validations = section(answer, "validations")
            # The keys hold uuids that differ at each attempt. Only the field's name is stable.
            said = {f"{key.rpartition('.')[2]}: {why}" for key, why in validations.items()}
            uuids = (part for key in validations for part in key.split("."))
            raise RefusedError("; ".join(sorted(said)) or "the firewall did not save it", uuids)

    def delete(self, api: Endpoint, uuids: Sequence[str]) -> bool:
        """The answer speaks of the last uuid only."""
        return self._write(f"{api.delete}/{','.join(uuids)}", {}).get("result") == "deleted"

    def _write(self, path: str, body: Row) -> Row:
        try:
            return self.call(path, body)
        except TitledError as error:
            raise RefusedError(_on_one_line(error.said)) from None

    def apply(self, api: Endpoint) -> None:
        path = api.apply
        if not (status := _status(self._run(path))):
            raise ApplyError(
                f"The firewall stopped waiting for its own reload at {path}, which may still be running. "
                "Check its log for what makes a reload take minutes."
            )
        if status.lower() != "ok":
            raise ApplyError(f'The firewall answered {path} with "{status}". Check its log.')

    def sync_backup(self, service: str) -> None:
        """The sync itself reloads the backup's filter."""
        answer = self._run(f"{SYNC_BACKUP}/{service}")
        if _status(answer).lower() != "ok":
            said = " ".join(str(answer.get("message") or _status(answer)).split())[:200]
            raise ApplyError(f'The firewall says "{said}". Check System: High Availability: Status.')
        if answer.get("response") is False:
            raise NoBackupError(
                "The firewall has no backup to sync. "
                "Name one under System: High Availability: Settings, or turn opnsense_lb_ha_sync off."
            )

    def _run(self, path: str) -> Row:
        try:
            return self.call(path, {}, is_apply=True)
        except TitledError as error:
            message = f'The firewall answered {path} with "{_on_one_line(error.said)}". Check its log.'
            raise ApplyError(message, error.said) from None

    def call(self, path: str, body: Any = None, is_apply: bool = False) -> Row:
        if self.denied and privilege_for(path) in self.denied:
            raise _not_granted(path)
        try:
            response = self.deadline.run(partial(self._send, path, body), is_apply)
        except TimeoutError:
            raise SlowError(
                f"The firewall at {self._access.url} did not answer in time. "
                "If it is only slow, raise opnsense_lb_lock_seconds."
            ) from None
        try:
            answer = json.loads((response.data or b"").decode(errors="replace"))
        except ValueError:
            answer = None
        if response.status == 200 and isinstance(answer, dict):
            return answer
        raise self._error(path, response, answer if isinstance(answer, dict) else None)

    def _send(self, path: str, body: Any, seconds: float) -> urllib3.BaseHTTPResponse:
        url = self._access.url
        try:
            return self._transport.send("GET" if body is None else "POST", f"/api/{path}", body, seconds)
        except HTTPError as error:
            cause = _root_cause(error)
            is_silence = isinstance(error, ReadTimeoutError) or isinstance(cause, TimeoutError)
            if is_silence and not isinstance(error, ConnectTimeoutError):
                raise TimeoutError from None
            if isinstance(cause, ssl.SSLCertVerificationError) or "Fingerprints did not match" in str(error):
                raise SetupError(self._distrust(cause)) from None
            if getattr(cause, "reason", "") in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                raise SetupError(f"{url} does not speak HTTPS. Check the scheme and port in opnsense_lb_url.") from None
            why = getattr(cause, "strerror", None) or ("timed out" if isinstance(cause, TimeoutError) else "cut off")
            raise OutageError(f"Cannot reach the firewall at {url}: {why}. Check it, and opnsense_lb_url.") from None

    def _error(self, path: str, response: urllib3.BaseHTTPResponse, answer: Row | None) -> PassError:
        url, status = self._access.url, response.status
        controller, endpoint = "/".join(path.split("/")[:2]), "/".join(path.split("/")[:3])
        said = text(answer or {}, "errorMessage")
        if status == 401:
            return SetupError(
                f"The firewall at {url} rejects the API key (HTTP 401). "
                "Check the key and its secret, or make new ones under System: Access: Users."
            )
        if status == 403 and answer is not None:
            self.denied.update(OPTIONAL_PRIVILEGES & {privilege_for(path)})
            return _not_granted(path)
        if status == 404 and answer is not None and controller == PortForward.api.controller:
            return TooOldError(
                f"The firewall at {url} has no destination NAT API. Upgrade to OPNsense {OLDEST_RELEASE} or later."
            )
        if "user-config-readonly" in said:
            return SetupError('The API user is read-only. Take "System: Deny config write" from it and its groups.')
        cut_short = status == 200 and (response.data or b"").lstrip()[:1] in (b"{", b"[", b"")
        if status >= 500 or status in (408, 429) or cut_short:
            what = "broken JSON" if cut_short else f"HTTP {status}"
            message = f"The firewall answered {endpoint} with {what}. {_on_one_line(said) or 'Check its log.'}"
            is_titled = status == 500 and answer and answer.get("errorTitle")
            return TitledError(message, said) if is_titled else OutageError(message)
        what = "a redirect" if response.get_redirect_location() else "an HTML page" if answer is None else "an error"
        return SetupError(
            f"{url} answered {endpoint} with {what} (HTTP {status}) instead of the API's JSON. "
            "Check that opnsense_lb_url is the firewall's web interface, with its scheme and port."
        )

    def _distrust(self, cause: BaseException) -> str:
        why = getattr(cause, "verify_message", "it is not the one that opnsense_lb_fingerprint pins").rstrip(".")
        message = f"The certificate of {self._access.url} is not trusted: {why}."
        url = urlsplit(self._access.url)
        try:
            pem = ssl.get_server_certificate((url.hostname or "", url.port or 443), timeout=CONNECT_SECONDS)
        except OSError:
            return f"{message} Set opnsense_lb_ca_file or opnsense_lb_fingerprint."
        fingerprint = sha256(ssl.PEM_cert_to_DER_cert(pem)).digest().hex(":").upper()
        return (
            f"{message} Its SHA-256 fingerprint is {fingerprint}. If that is the firewall's, "
            "set opnsense_lb_fingerprint (OPNSENSE_FINGERPRINT) to it, or set opnsense_lb_ca_file."
        )


class _Connection:
    """The transport to the firewall. The key goes there and nowhere else: no proxy, no .netrc, no redirect."""

    def __init__(self, access: Access) -> None:
        self._url = access.url
        login = f"{access.api_key}:{access.api_secret}"
        self._headers = urllib3.make_headers(accept_encoding=True, basic_auth=login.encode().decode("latin-1"))
        context = tls_context(verify=access.validate_certs and not access.fingerprint)
        if context.verify_mode == ssl.CERT_REQUIRED and access.url.startswith("https:"):
            authorities = _authorities(access)
            try:
                context.load_verify_locations(authorities)
            except OSError as error:
                raise SetupError(f"Cannot load {authorities}: {error.strerror}. Check opnsense_lb_ca_file.") from None
        elif not (access.validate_certs or access.fingerprint):
            warnings.simplefilter("ignore", InsecureRequestWarning)
        self._pool = urllib3.PoolManager(
            maxsize=_SOCKETS,
            ssl_context=context,
            cert_reqs=context.verify_mode,
            assert_fingerprint=access.fingerprint or None,
        )

    def send(self, method: str, path: str, body: Any, seconds: float) -> urllib3.BaseHTTPResponse:
        timeout = urllib3.Timeout(connect=min(CONNECT_SECONDS, seconds), read=seconds)
        payload = None if body is None else json.dumps(body).encode()
        headers = self._headers | ({"Content-Type": "application/json"} if payload else {})
        return self._pool.request(
            method, self._url + path, body=payload, headers=headers, timeout=timeout, retries=False, redirect=False
        )

    def close(self) -> None:
        self._pool.clear()


def _not_granted(path: str) -> NotGrantedError:
    needed = as_shown(name) if (name := privilege_for(path)) else f"for {'/'.join(path.split('/')[:3])}"
    return NotGrantedError(f"The API user lacks the privilege {needed}. Grant it under System: Access: Users.")


def _authorities(access: Access) -> str:
    if access.ca_file:
        return str(Path(access.ca_file).expanduser())
    if of_the_system := ssl.get_default_verify_paths().cafile:
        return of_the_system
    import certifi  # Some builds of Python know no file of the system's.

    return certifi.where()


def _nested(fields: Fields) -> Row:
    """The firewall ignores a dotted key on a write, and the rule would then forward everything."""
    tree: Row = {}
    for name, value in fields.items():
        parent, _, leaf = name.rpartition(".")
        (tree.setdefault(parent, {}) if parent else tree)[leaf] = value
    return tree


def _on_one_line(said: str) -> str:
    return " ".join(re.sub(r"<br ?/?>", "; ", said).split())[:400]


def _status(answer: Row) -> str:
    return str(answer.get("status")).strip()[:200]


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error

"""The simulated firewall without HTTP, and ways to make it refuse, lie and race."""

import json
from base64 import b64encode

from urllib3 import HTTPResponse
from urllib3.exceptions import ProtocolError, ReadTimeoutError

from opnsense_lab.server import Request, Response
from opnsense_lab.simulator import FOUR_PRIVILEGES, HA_STATUS, RELEASES, User, api
from opnsense_lab.simulator.firewall import Firewall

_HEADERS = {"authorization": "Basic " + b64encode(b"key:secret").decode(), "content-type": "application/json"}


class MemoryFirewall(Firewall):
    """`intercept(request, proceed)` works as it does on the lab's servers. It answers `calls_left` more requests."""

    def __init__(self, release, clock):
        super().__init__(RELEASES[release])
        self.users["key"] = User("key", "secret", FOUR_PRIVILEGES | {HA_STATUS})
        self.intercept, self.calls_left, self.requests, self._clock = None, float("inf"), [], clock
        self.clock, self.sleep = clock.time, clock.sleep

    def allow(self, *privileges):
        """Give the key more privileges."""
        self.grant("key", self.users["key"].privileges.union(privileges))

    def send(self, method, path, body, seconds):
        """The client's transport."""
        if self.calls_left <= 0:
            raise ProtocolError
        self.calls_left -= 1
        request = Request(method, path, json.dumps(body).encode(), _HEADERS)
        self.requests.append((method, request.path))
        started = self._clock.monotonic()
        answer = (self.intercept or _pass_on)(request, lambda: api.answer(self, request))
        if self._clock.monotonic() - started > seconds:
            self._clock.now = started + seconds
            raise ReadTimeoutError(None, path, "timed out")
        if answer is None:
            raise ProtocolError
        data = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        return HTTPResponse(data, status=answer.status)

    def refuse(self, endpoint, naming=""):
        """Refuse, as OPNsense would, each request to this endpoint that mentions `naming`."""
        in_use = Response(500, {"errorTitle": "In use", "errorMessage": "Not now"})
        invalid = Response(200, {"result": "failed", "validations": {"field": "Not now"}})
        self._when(endpoint, naming, lambda request, _: invalid if request.path.endswith("/set") else in_use)

    def fail(self, endpoint, status=500):
        self._when(endpoint, "", lambda *_: Response(status, {"errorMessage": "Unexpected error"}))

    def pretend(self, endpoint, naming=""):
        """Say that it is saved or deleted, and do nothing."""
        self._when(endpoint, naming, lambda request, _: Response(200, {"result": _DONE[request.path.endswith("/set")]}))

    def answer_with(self, endpoint, body):
        """Answer so, and do nothing."""
        self._when(endpoint, "", lambda *_: Response(200, body))

    def answer_in_part(self, endpoint):
        """Leave the last row out of each answer, and still count it."""

        def cut(_, proceed):
            body = proceed().body
            return Response(200, body | {"rows": body["rows"][:-1]})

        self._when(endpoint, "", cut)

    def before(self, endpoint, act):
        """Let someone else act just before the next request to this endpoint."""
        waiting = [act]

        def race(_, proceed):
            while waiting:
                waiting.pop()()
            return proceed()

        self._when(endpoint, "", race)

    def behave(self):
        self.intercept = None

    def _when(self, endpoint, naming, intercept):
        earlier = self.intercept or _pass_on

        def chained(request, proceed):
            matches = endpoint in request.path and (naming in request.path or naming in request.body.decode())
            return intercept(request, lambda: earlier(request, proceed)) if matches else earlier(request, proceed)

        self.intercept = chained


_DONE = {True: "saved", False: "deleted"}


def _pass_on(request, proceed):
    return proceed()

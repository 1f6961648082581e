"""A reverse proxy in front of the API server, to count a client's requests and to make them fail."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Self

import requests

from opnsense_lab.cluster import Cluster
from opnsense_lab.rest import direct_session
from opnsense_lab.server import Request, Response, Server

# Not Accept-Encoding: an intercept should find plain JSON in an answer.
_PASSED_ON = ("authorization", "accept", "content-type", "user-agent")
_PASSED_BACK = ("Content-Type", "Retry-After", "Warning")


class Relay(Server):
    """It adds no rights of its own. `kubeconfig` is the administrator's; `Cluster.kubeconfig_for` makes others."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(self._forward, port=0, tls=cluster.certificate.server_context())
        self._cluster = cluster
        self._upstream = direct_session(cluster.ca_file)
        self._upstream.headers["Accept-Encoding"] = "identity"
        self.start()  # the kubeconfig has to name the port
        self.kubeconfig = cluster.kubeconfig_for(cluster.token, self.url)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._upstream.close()

    def reset(self) -> None:
        self.intercept = None
        self.requests.clear()
        self.start()

    def _forward(self, request: Request) -> Response:
        try:
            reply = self._upstream.request(
                request.method,
                self._cluster.url + request.path,
                data=request.body,
                headers={name: request.headers[name] for name in _PASSED_ON if name in request.headers},
                stream=True,
                allow_redirects=False,
                timeout=(10, None),  # a watch may be silent for as long as it likes
            )
            body = _stream(reply) if reply.ok and _is_watch(request) else reply.content
        except requests.RequestException as error:
            return Response(502, {"kind": "Status", "status": "Failure", "code": 502, "message": str(error)})
        headers = {name: reply.headers[name] for name in _PASSED_BACK if name in reply.headers}
        return Response(reply.status_code, body, headers)


def _is_watch(request: Request) -> bool:
    parameters = request.path.partition("?")[2].lower().split("&")
    return "watch=true" in parameters or "watch=1" in parameters


def _stream(reply: requests.Response) -> Iterator[bytes]:
    with reply:
        yield from reply.iter_content(chunk_size=None)

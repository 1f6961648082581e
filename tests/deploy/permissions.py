"""Which of a release's permissions its requests have needed."""

import re
from itertools import product
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/v1(?:/namespaces/(?P<namespace>[^/]+)(?=/))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+))?(?P<subresource>/[^/]+)?"
)


class Permission(NamedTuple):
    """An empty namespace or name means any."""

    verb: str
    group: str
    resource: str
    namespace: str
    name: str

    def allows(self, needed):
        return self[:3] == needed[:3] and self.namespace in ("", needed.namespace) and self.name in ("", needed.name)


def granted(objects):
    return {
        Permission(verb, group, resource, role["metadata"].get("namespace", ""), name)
        for role in objects
        if role["kind"] in ("Role", "ClusterRole")
        for rule in role["rules"]
        for verb, group, resource, name in product(
            rule["verbs"], rule["apiGroups"], rule["resources"], rule.get("resourceNames", [""])
        )
    }


class Audit:
    """Listens at the relay, and names each request as the API server's authorizer does."""

    def __init__(self, relay):
        self._needed, self.refused = [], []
        relay.intercept = self._record

    def unused(self, objects):
        return {each for each in granted(objects) if not any(map(each.allows, self._needed))}

    def _record(self, request, proceed):
        response = proceed()
        if response.status in (401, 403):
            self.refused.append(f"{request.method} {request.path}")
        elif response.status < 300 or (request.method, response.status) == ("GET", 404):
            self._needed.append(_needed_by(request))
            if request.method in ("PUT", "PATCH") and response.status == 201:
                self._needed.append(_needed_by(request)._replace(verb="create"))
        return response


def _needed_by(request):
    url = urlsplit(request.path)
    parts, query = _PATH.fullmatch(url.path).groupdict(""), parse_qs(url.query)
    verb = {"POST": "create", "PUT": "update"}.get(request.method, request.method.lower())
    if verb == "get" and not parts["name"]:
        verb = "watch" if "watch" in query else "list"
        parts["name"] = query.get("fieldSelector", [""])[0].partition("metadata.name=")[2]
    return Permission(verb, parts["group"], parts["resource"] + parts["subresource"], parts["namespace"], parts["name"])

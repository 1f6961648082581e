"""A bare client of the simulator, and the rows that tests give it."""

import base64
import json

import pytest
import requests

from opnsense_lab.simulator import ALL_PRIVILEGES, RELEASES, Request, User, api
from opnsense_lab.simulator.admin import Admin
from opnsense_lab.simulator.firewall import Firewall

VIPS, ALIAS, NAT = "interfaces/vip_settings", "firewall/alias", "firewall/d_nat"
UNKNOWN = "00000000-0000-4000-8000-000000000000"
ADDRESS = "203.0.113.40"

on_26_1 = pytest.mark.parametrize("sim", ["26.1"], indirect=True)
on_both = pytest.mark.parametrize("sim", ["26.1.6", "26.7.2"], indirect=True)


class Client:
    def __init__(self, sim, user):
        self.sim = sim
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = str(sim.ca_file)
        self.session.auth = (user.key, user.secret)

    def send(self, path, body=None, **options):
        method = "GET" if body is None else "POST"
        return self.session.request(method, f"{self.sim.url}/api/{path}", json=body, timeout=30, **options)

    def get(self, path):
        return self.send(path).json()

    def post(self, path, **body):
        return self.send(path, body).json()

    def set_vips(self, rows):
        return self.post(f"{VIPS}/set", vip={"vip": rows})

    def set_aliases(self, rows):
        return self.post(f"{ALIAS}/set", alias={"aliases": {"alias": rows}})

    def set_rules(self, rows):
        return self.post(f"{NAT}/set", DNat={"rule": rows})


class MemoryClient(Client):
    """Has a firewall of its own, and no server in between."""

    def __init__(self, release="26.7.2"):
        self.firewall = Firewall(RELEASES[release])
        self.firewall.users["key"] = User("key", "secret", frozenset({ALL_PRIVILEGES}))
        self.admin = Admin(self.firewall)

    def grant_only(self, *privileges, read_only=False, through_group=True):
        self.firewall.users["key"] = User("key", "secret", frozenset(privileges), read_only, through_group)

    def send(self, path, body=None):
        login = base64.b64encode(b"key:secret").decode()
        headers = {"authorization": f"Basic {login}", "content-type": "application/json"}
        method = "GET" if body is None else "POST"
        return api.answer(self.firewall, Request(method, f"/api/{path}", json.dumps(body).encode(), headers))


def vip(address=ADDRESS, **fields):
    return {"interface": "wan", "subnet": address, "subnet_bits": "128" if ":" in address else "32"} | fields


def alias(**fields):
    return {"name": "backends", "type": "host", "content": "192.0.2.21"} | fields


def rule(**fields):
    destination = {"network": ADDRESS, "port": "25"}
    return {"interface": "wan", "protocol": "tcp", "destination": destination, "target": "192.0.2.21"} | fields


def refused_fields(answer):
    assert answer["result"] == "failed"
    return {key.rpartition(".")[2] for key in answer["validations"]}


def only(table):
    (row,) = table.values()
    return row

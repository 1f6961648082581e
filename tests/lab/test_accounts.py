"""Users, groups and keys that are made through the API."""

import pytest
from lab.client import MemoryClient, refused_fields

from opnsense_lab.simulator import ALIASES, INTERFACE_STATUS


def add_user(api, **fields):
    return api.post("auth/user/add", user={"name": "kubernetes", "scrambled_password": "1"} | fields)


def test_a_key_has_what_its_user_and_its_groups_have_now():
    api = MemoryClient()
    uuid = add_user(api, priv="page-status-interfaces")["uuid"]
    key = api.post("auth/user/add_api_key/kubernetes")["key"]
    assert api.firewall.users[key].privileges == {INTERFACE_STATUS}
    api.post(f"auth/user/set/{uuid}", user={"priv": "page-firewall-alias-edit"})
    uid = api.get(f"auth/user/get/{uuid}")["user"]["uid"]
    api.post("auth/group/add", group={"name": "readers", "priv": "user-config-readonly", "member": uid})
    assert (api.firewall.users[key].privileges, api.firewall.users[key].read_only) == ({ALIASES}, True)


def test_a_key_goes_by_its_id_or_with_its_user():
    api = MemoryClient()
    uuid = add_user(api)["uuid"]
    keys = [api.post("auth/user/add_api_key/kubernetes")["key"] for _ in range(2)]
    api.post(f"auth/user/del_api_key/{api.post('auth/user/search_api_key')['rows'][0]['id']}")
    assert [key in api.firewall.users for key in keys] == [False, True]
    api.post(f"auth/user/del/{uuid}")
    assert list(api.firewall.users) == ["key"]


def test_a_taken_name_and_an_unknown_privilege_are_refused():
    assert refused_fields(add_user(MemoryClient(), name="root", priv="page-nosuch")) == {"name", "priv"}


@pytest.mark.parametrize(("release", "count"), [("26.1.11", 3), ("26.7.2", 1)])
def test_the_privileges_to_manage_users_became_one(release, count):
    assert MemoryClient(release).post("auth/priv/search", searchPhrase="System: Access:")["total"] == count

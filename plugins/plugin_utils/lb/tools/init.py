"""From an administrator's key to settings. All is read and decided first, and each change can be taken up again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from os.path import lexists
from textwrap import indent
from typing import Any

from ..kinds.alias import Alias
from ..kinds.source_nat import hiding_mode
from ..kinds.virtual_ip import VirtualIP
from ..kube.api import Api
from ..kube.read import read_cluster, read_id
from ..kube.record import read_record
from ..model.addresses import AddressSet
from ..model.errors import SettingsError, SetupError, listed
from ..model.ownership import Owner
from ..model.records import Record, replace
from ..model.site import Interface
from ..opnsense import accounts
from ..opnsense.access import Access
from ..opnsense.accounts import Account
from ..opnsense.client import Client
from ..opnsense.deadline import Deadline
from ..opnsense.foreign import RuleReader
from ..opnsense.outbound import read_dormant_rules, switch_to_hybrid
from ..opnsense.read import fetch, split_by_owner
from ..opnsense.site import read_site
from ..opnsense.surroundings import read_open_ports
from ..opnsense.survey import read_survey
from ..settings.policy import spelled
from ..settings.pool_forms import ADDRESSES
from ..settings.pools import Pool
from ..settings.reading import Given, read_settings
from ..settings.table import Policy, Settings
from ..settings.writing import as_yaml
from . import init_proposal as proposal
from .any_service import read_reachable
from .init_files import Folder, Key, read_key
from .init_proposal import Situation
from .other_pools import read_other_pools

_MOST_SHOWN = 20


class Dialogue(Record):
    """With `--yes` there is nobody to ask."""

    say: Callable[[str], None]
    ask: Callable[[str], str] | None = None

    def agrees(self, question: str) -> bool:
        return not self.ask or self.ask(f"{question} [y/N]").lower() in ("y", "yes")

    def confirm(self, question: str) -> None:
        if not self.agrees(question):
            raise SetupError("Stopped, as you asked. Run init again to go on from here.")


class Init:
    """`settings` lead to the cluster. `connection` is how the written settings lead to it and to the firewall."""

    def __init__(self, settings: Settings, connection: Mapping[str, str], folder: Folder, dialogue: Dialogue) -> None:
        self._settings, self._connection, self._folder, self._dialogue = settings, connection, folder, dialogue
        self._say = dialogue.say

    def run(self, access: Access, is_admin: bool, lan_range: str, earlier: Policy | None) -> Policy:
        """`earlier` is what the folder's settings say, if it has any."""
        # Each request gets the whole time, since a person may think for long between two of them.
        deadline = Deadline(self._settings.lock_seconds, keep_lock=lambda: None)
        with Api(self._settings) as api, closing(Client(access, deadline)) as self._client:
            self._say("Reading the firewall and the cluster...")
            users, key = accounts.read_accounts(self._client), (access.api_key, access.api_secret)
            _check_rank(is_admin, may_manage_users=users is not None)
            seen = self._read(api, users or {})
            self._check_folder(seen, users, key)
            chosen = self._kept(api, earlier, lan_range) or self._propose(seen, _read_range(lan_range))
            policy = _policy_of(chosen)
            self._folder.prepare()
            if is_admin:
                self._provide_key(self._provide_user(seen, policy))
                self._offer_hybrid(seen, policy)
        self._write({**self._connection, **chosen}, key)
        return policy

    def _read(self, api: Api, users: Mapping[str, Account]) -> Situation:
        client, settings = self._client, self._settings
        listing = fetch(client, replace(settings, hairpin=False))
        if listing.too_old:
            raise SetupError(listing.too_old)
        firewall = split_by_owner(listing, settings.owner(read_id(api, settings)))
        site = read_site(client, listing.labels, {vip.address for vip in firewall.of(VirtualIP)})
        firewall = replace(firewall, site=site, is_site_fresh=True, survey=read_survey(client, site, (4, 6)))
        # The cluster's own uses of addresses are read only where they lie in a pool.
        cluster = read_cluster(api, replace(settings, pools=(Pool(addresses=site.reachable),)))
        services = read_reachable(api, settings)
        others = read_other_pools(api, services, site, cluster.node_addresses)
        wan, reader = proposal.wan_of(firewall), RuleReader(listing.rows[Alias.kind], listing.labels)
        open_ports = read_open_ports(client, wan, reader) if wan else []
        return Situation(firewall, cluster, services, others, [own for own in users.values() if own.owner], open_ports)

    def _check_folder(self, seen: Situation, users: Mapping[str, Account] | None, given: Key) -> None:
        name, path = accounts.user_name(seen.cluster.id), self._folder.key
        if users and name in users and not seen.own_account:
            raise SetupError(
                f"The firewall has a user {name} that init did not make, so it is left alone. "
                "Rename that user, or give a key of its own as --key-file."
            )
        own = [given[0]] if users is None else seen.own_account.keys if seen.own_account else ()
        if lexists(path) and read_key(path)[0] not in own:
            whose = "the key in --key-file" if users is None else f"a key of the user {name}"
            raise SetupError(f"{path} is not {whose}, and init overwrites nothing. Move it, or choose another --out.")

    def _kept(self, api: Api, earlier: Policy | None, lan_range: str) -> dict[str, Any]:
        """New pools could move the addresses that Services have."""
        if earlier and earlier.pools:
            policy, where = earlier, str(self._folder.settings)
        elif record := read_record(api, self._settings):
            policy, where = record.policy, "force in the cluster"
        elif earlier:
            raise SettingsError(
                f"{self._folder.settings} has no opnsense_lb_pools, and init overwrites nothing. "
                "Add pools there, or choose another --out."
            )
        else:
            return {}
        self._say(f"Keeping the pools that are in {where}." + " So --lan-range is not used." * bool(lan_range))
        usual = spelled(Policy())
        return {name: value for name, value in spelled(policy).items() if value != usual[name]}

    def _propose(self, seen: Situation, wanted: AddressSet) -> dict[str, Any]:
        lan, pools = proposal.lan_of(seen, wanted), proposal.wan_pools(seen)
        self._say(
            f"Services get their addresses from {listed(seen.balancers)}."
            if seen.targets
            else "No other load balancer is there."
        )
        if not pools:
            self._say("Nothing can be published: the firewall has no WAN, or your rules take all of its ports.")
        if lan and (wanted or not seen.targets):
            pools[:0] = proposal.lan_pools(seen, lan, wanted or self._free_range(seen, lan))
            if lan.identifier in seen.firewall.carp:
                self._say("With CARP, the web interface keeps its ports on the LAN pool too, unless you move it.")
        elif wanted:
            raise SettingsError(f"--lan-range: {wanted} is on no inside interface; choose from the nodes' subnet")
        if not pools:
            raise SetupError("No pool can be proposed. For one on the LAN, name its addresses in --lan-range.")
        self._say(f"Proposed pools:\n{indent(as_yaml(pools), '  ')}Nothing opens on a WAN until a Service asks.")
        name = proposal.cluster_name(seen)
        if name != Policy().name:
            self._say(
                f'Another cluster uses this firewall, so this one is named "{name}". '
                "If it replaces that one, stop here and see opnsense_lb_adopt."
            )
        if not self._dialogue.agrees("Use these pools?"):
            raise SetupError("Stopped, with nothing changed. Give another --lan-range, or edit the pools afterwards.")
        return {"name": name, "pools": pools}

    def _free_range(self, seen: Situation, lan: Interface) -> AddressSet:
        if not (lan.address(4) and seen.needs_ipv4):
            return AddressSet()
        if not (free := proposal.free_range(seen, lan)):
            raise SetupError(
                f"No free address was found on {lan.identifier}. Shrink its DHCP range, or name some in --lan-range."
            )
        if proposal.is_dhcp_known(seen, lan):
            return free
        doubt = f"No DHCP range of {lan.identifier} could be read, so a DHCP server may hand out any address there."
        if not self._dialogue.ask:
            raise SettingsError(f"{doubt} Name addresses that it does not, as in --lan-range {free.entries()[0]}.")
        return _read_range(self._dialogue.ask(f"{doubt}\nWhich addresses may Services have? [{free}]")) or free

    def _provide_user(self, seen: Situation, policy: Policy) -> Account:
        name, account = accounts.user_name(seen.cluster.id), seen.own_account
        needed = proposal.privileges_for(seen, policy)
        if lacking := account.lacks(needed) if account else needed:
            self._say("\n  ".join([f"The firewall's user {name} needs these privileges:", *lacking]))
        if not account:
            self._dialogue.confirm("Make that user?")
            pooled = AddressSet.of(pool.addresses for pool in policy.pools if pool.makes_virtual_ips)
            accounts.add_user(self._client, Owner(policy.name, seen.cluster.id), pooled, needed)
            self._say("Made the user.")
            if seen.firewall.carp:
                self._say('To have it on the backup too, sync "Users and Groups" under System: High Availability.')
        elif lacking:
            self._dialogue.confirm("Grant them?")
            accounts.grant(self._client, account, lacking)
            self._say("Granted them.")
        else:
            self._say(f"The firewall's user {name} has the privileges that it needs.")
        return self._account(name)

    def _account(self, name: str) -> Account:
        account = (accounts.read_accounts(self._client) or {}).get(name)
        if not account or not account.owner:
            raise SetupError(f"Someone has just changed the user {name}. Run init again.")
        return account

    def _provide_key(self, account: Account) -> None:
        """A key gets its file's name only after `end_key`, so none that is taken for lost can be in use."""
        client, folder = self._client, self._folder
        saved = (read_key(path) for path in (folder.key, folder.new_key) if lexists(path))
        key = next((key for key in saved if key[0] in account.keys), None)
        lost = accounts.lost_key(client, account, key[0] if key else "")
        if lost and self._dialogue.agrees("An interrupted run left a key that it never saved. Delete that?"):
            accounts.delete_key(client, account, lost)
            self._say("Deleted the key that an interrupted run left.")
        if not key:
            self._dialogue.confirm(f"Make a key for it, and save that as {folder.key}?")
            folder.new_key.unlink(missing_ok=True)
            key = accounts.begin_key(client, self._account(account.name))
            folder.write_key(folder.new_key, key)
        if (account := self._account(account.name)).note:
            accounts.end_key(client, account)
        if not lexists(folder.key):
            folder.write_key(folder.key, key)
            self._say(f"Wrote {folder.key}")
        if lexists(folder.new_key):
            folder.new_key.unlink()

    def _offer_hybrid(self, seen: Situation, policy: Policy) -> None:
        client = self._client
        if not proposal.needs_hairpin(seen, policy):
            return
        if client.with_retries(partial(hiding_mode, client.call)) != "automatic":
            return
        self._say(f"Clients on {listed(seen.homes)} reach Services only if the outbound NAT mode is Hybrid.")
        dormant = read_dormant_rules(client)
        if dormant is None:
            self._say("That mode may wake rules that this key cannot list. See Firewall: NAT: Source NAT and Outbound.")
        elif dormant:
            self._say("That mode would wake these rules of yours:\n  " + listed(dormant, _MOST_SHOWN, "\n  "))
        else:
            self._say("That mode keeps the automatic rules, and wakes no rule of yours.")
        if (self._dialogue.ask or dormant == []) and self._dialogue.agrees("Switch from Automatic to Hybrid?"):
            switch_to_hybrid(client)
            self._say("Switched to Hybrid.")
        else:
            self._say("The mode stays Automatic. To switch, run init again without --yes.")

    def _write(self, settings: Mapping[str, Any], ordinary_key: Key) -> None:
        """With an administrator's key, the key file exists by now."""
        folder = self._folder
        writers = {
            folder.key: partial(folder.write_key, folder.key, ordinary_key),
            folder.settings: partial(folder.write_settings, settings),
            folder.values: partial(folder.write_values, settings),
        }
        if missing := folder.missing():
            self._dialogue.confirm(f"Write {listed([path.name for path in missing])} in {folder.path}?")
        for path in missing:
            writers[path]()
            self._say(f"Wrote {path}")


def _check_rank(is_admin: bool, may_manage_users: bool) -> None:
    if is_admin and not may_manage_users:
        raise SetupError("That key may not manage users. Give an administrator's key, or give this one as --key-file.")
    if may_manage_users and not is_admin:
        raise SetupError("That key may manage users, so it must not be stored. Give it as --admin-key-file.")


def _read_range(typed: str) -> AddressSet:
    try:
        addresses: AddressSet = ADDRESSES.read(typed)
    except ValueError as error:
        raise SettingsError(f"--lan-range: {error}") from None
    return addresses


def _policy_of(written: Mapping[str, Any]) -> Policy:
    settings, errors = read_settings({name: Given(value, name) for name, value in written.items()})
    if errors:
        raise SettingsError("\n".join(errors.values()))
    return settings

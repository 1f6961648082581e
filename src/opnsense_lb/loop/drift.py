"""While a live table differs from its saved list, notice when the firewall resets it. Only a pass puts it right."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from types import SimpleNamespace

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api, ApiError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.errors import OutageError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.pf import PfTable
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.access import Access
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.client import Client, NotGrantedError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.deadline import Deadline
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.pf import read_table
from opnsense_lb.collection import Settings, SetupError
from opnsense_lb.loop.logs import ProblemLog, explain
from opnsense_lb.loop.schedule import Trigger, Urgency

LOOK_SECONDS = 3
BLIND_SECONDS = 15
_ANSWER_SECONDS = 5


class Drift:
    """The loop calls `expect`, and one other thread `look`."""

    def __init__(self, trigger: Trigger, problem_log: ProblemLog, clock: Callable[[], float] = time.monotonic) -> None:
        self._trigger, self._problem_log, self._clock = trigger, problem_log, clock
        self._expected: tuple[list[PfTable], float] = [], 0
        self._rejection: tuple[Access, str] | None = None

    def expect(self, tables: tuple[PfTable, ...] = ()) -> None:
        """What the last pass left in them. Nothing while a pass runs, since it edits them."""
        self._expected = list(tables), self._clock()

    @contextmanager
    def watching(self, find_access: Callable[[], Access]) -> Iterator[None]:
        stopped = threading.Event()

        def keep_looking() -> None:
            while not stopped.wait(LOOK_SECONDS):
                self.look(find_access)

        threading.Thread(target=keep_looking, name="drift", daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def look(self, find_access: Callable[[], Access]) -> None:
        expected = tables, since = self._expected
        if not tables:
            return
        try:
            cause = self._drifted(tables, find_access())
        except (OutageError, ApiError):
            return  # A firewall that reboots is looked at once it is back.
        except NotGrantedError:
            cause = "the live tables may no longer be read"
        except Exception as error:
            self._problem_log.report(
                "drift",
                f"The loop cannot read live tables itself, so it runs a pass every {BLIND_SECONDS} s while they differ "
                "from what is saved. Give it the key in a Secret, a plain key file or the environment. "
                + explain(error),
            )
            cause = "a live table may have been reset" if self._clock() - since >= BLIND_SECONDS else ""
        if cause and expected is self._expected:
            self.expect()
            self._trigger(cause, Urgency.CLOSING)

    def _drifted(self, tables: list[PfTable], access: Access) -> str:
        # The firewall locks out an address that keeps presenting a wrong key.
        if self._rejection and access == self._rejection[0]:
            raise SetupError(self._rejection[1])
        with closing(Client(access, Deadline(_ANSWER_SECONDS))) as client:
            for table in tables:
                client.deadline = Deadline(_ANSWER_SECONDS)
                try:
                    entries = read_table(client, table.name)
                except SetupError as error:
                    self._rejection = None if isinstance(error, NotGrantedError) else (access, str(error))
                    raise
                if set(entries) != set(table.entries):
                    return f"the live table {table.name} has changed on the firewall"
        self._problem_log.resolve("drift", "The loop can read live tables again.")
        return ""


def own_access(settings: Settings, api: Api) -> Access:
    """As a pass finds it, but without Ansible's variables, which only a pass has."""
    # Imported only when needed, since it loads Ansible's vault.
    from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps import credentials, variables

    no_variables = variables.Variables({}, SimpleNamespace(template=lambda value: value))
    return credentials.find_access(settings, no_variables, api)

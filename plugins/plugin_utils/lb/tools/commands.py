"""The steps behind the commands that run no pass."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from ..kube.api import Api
from ..kube.lock import Lock
from ..kube.read import read_id
from ..kube.record import read_record, record_name
from ..kube.state import pause, resume
from ..model import parsing
from ..model.errors import ClusterError, Failure, KubeconfigError, PassError, SettingsError, SetupError
from ..model.records import replace, to_plain, to_text
from ..model.state import MOST_REASON
from ..settings.policy import spelled
from ..settings.table import ACCESS_SETTINGS, CLUSTER_SETTINGS, PREFIX
from ..steps.credentials import find_access
from ..steps.reconcile import begin_teardown, end_teardown, settings_in_force
from ..steps.task import Result, Task, failed
from ..steps.variables import Variables, with_cluster
from .doctor import Doctor
from .explain import explain
from .explain_subject import read_name
from .importing import find_pools
from .live_lists import save_live_lists
from .observation import observe
from .selftest import Selftest, read_address
from .status import overview, overview_without_cluster

# A mistake in any other setting must not stand between an administrator and a pause.
_FOR_A_PAUSE = (*CLUSTER_SETTINGS, "lock_seconds")
_FOR_THE_FIREWALL = (*_FOR_A_PAUSE, *ACCESS_SETTINGS)


def run_command(task: Task, name: str) -> Result:
    return COMMANDS[name](task)


def check_settings(task: Task) -> Result:
    """No server is asked, so settings that leave their policy to the cluster's record come back with none."""
    return {"settings": to_text(task.variables.settings(with_key=False))}


def show_settings(task: Task) -> Result:
    return {"settings": to_text(settings_in_force(task))}


def run_doctor(task: Task) -> Result:
    findings = Doctor(task.variables).run()
    for finding in findings:
        if finding.level == "warning":
            task.warn(f"{finding.topic}: {finding.message}")
    errors = [finding for finding in findings if finding.level == "error"]
    message = "\n".join(f"{error.topic}: {error.message}" for error in errors)
    failure = Failure("settings" if any(error.topic == "settings" for error in errors) else "setup", message)
    return {"findings": to_plain(findings), **failed(failure if errors else None)}


def show_status(task: Task) -> Result:
    try:
        found = overview(observe(settings_in_force(task), task.variables))
    except (ClusterError, KubeconfigError) as error:  # Tools that delete a cluster delete its context too.
        try:
            found = overview_without_cluster(task.variables.only(_FOR_THE_FIREWALL), task.variables, str(error))
        except PassError:
            raise error from None
    return {"overview": to_text(found)}


def explain_service(task: Task) -> Result:
    settings = settings_in_force(task)
    name = read_name(task.variables.given("explain_service").value)
    return {"explanation": to_text(explain(settings, task.variables, name))}


def run_selftest(task: Task) -> Result:
    settings = settings_in_force(task)
    task.used_settings = None  # Ansible prints all of a failed result, and this one must be fit to post.
    address = read_address(task.variables.given("selftest_address").value)
    confirmed = task.variables.given("selftest_confirmed")
    try:
        is_wanted = parsing.flag(confirmed.value) and not task.check_mode
    except ValueError as error:
        raise SettingsError(f"{confirmed.source}: {error}") from None
    with Api(settings) as api:
        selftest = Selftest(api, settings, task.variables, address)
        try:
            report = selftest.run(task.say) if is_wanted else selftest.dry_run()
        except PassError as error:
            return failed(replace(error.failure, message=selftest.redacted(str(error))))
    broken = next((step for step in report.steps if not step.ok), None)
    failure = Failure("setup", f'The selftest failed at "{broken.name}". {broken.detail}') if broken else None
    return {"changed": is_wanted, "selftest": to_text(report), **(failed(failure) or {"settings": to_text(settings)})}


def import_other_pools(task: Task) -> Result:
    return {"imported": to_text(find_pools(task.variables))}


def show_policy(task: Task) -> Result:
    settings = with_cluster(task.variables.only(CLUSTER_SETTINGS), task.variables)
    with Api(settings) as api:
        record = read_record(api, settings)
    if not record:
        raise SetupError(
            f"No settings are in force: {settings.cluster} lacks {record_name(settings)}. The first pass makes it. "
            "If one should have, give this command the runner's kubeconfig and opnsense_lb_class."
        )
    values = {"class": settings.load_balancer_class, **spelled(record.policy)}
    return {"origin": record.origin, "policy": to_text({PREFIX + name: value for name, value in values.items()})}


def switch_pause(task: Task, is_to_pause: bool) -> Result:
    settings = with_cluster(task.variables.only(_FOR_A_PAUSE), task.variables)
    with Api(settings) as api:
        if is_to_pause:
            save = partial(_save_lists, api, task.variables)
            switched = pause(api, settings, _pause_reason(task.variables), task.say, task.check_mode, save)
        else:
            switched = resume(api, settings, task.check_mode)
    for doubt in switched.doubts:
        task.warn(doubt)
    unpaused = "Resumed." if switched.was else f"The class {settings.load_balancer_class} was not paused."
    message = str(switched.now or unpaused)
    return {
        "changed": switched.was != switched.now,
        "msg": message,
        "switched": {**to_plain(switched), "message": message},
    }


def _save_lists(api: Api, variables: Variables, lock: Lock) -> tuple[str, ...]:
    try:
        settings = with_cluster(variables.only(_FOR_THE_FIREWALL), variables)
        save_live_lists(find_access(settings, variables, api), lock, settings.owner(read_id(api, settings)))
    except PassError as error:
        risk = "The present backends are not saved, so a reload or a reboot of the firewall brings back earlier ones."
        return (f"{risk} The pause holds. Mend this, and pause again: {error}",)
    return ()


def _pause_reason(variables: Variables) -> str:
    given = variables.given("pause_reason")
    reason = "" if given.value is None else str(given.value).strip()
    if len(reason) > MOST_REASON:
        raise SettingsError(f"{given.source}: it is longer than {MOST_REASON} characters; shorten it")
    return reason


COMMANDS: Mapping[str, Callable[[Task], Result]] = {
    "check": check_settings,
    "settings": show_settings,
    "policy": show_policy,
    "doctor": run_doctor,
    "status": show_status,
    "explain": explain_service,
    "selftest": run_selftest,
    "import": import_other_pools,
    "pause": partial(switch_pause, is_to_pause=True),
    "resume": partial(switch_pause, is_to_pause=False),
    "begin_teardown": begin_teardown,
    "end_teardown": end_teardown,
}

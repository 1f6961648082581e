"""What runner.py relies on. If one of these fails after an upgrade of ansible-runner, mend that module."""

import os
import sys

import pexpect
import psutil
import pytest
import yaml

from opnsense_lb import runner
from support.loop import is_running, wait_until
from support.scene import SCRIPTS


@pytest.fixture
def play(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    def run(*tasks, should_stop=lambda: False):
        playbook = tmp_path / "play.yml"
        playbook.write_text(yaml.safe_dump([{"hosts": "all", "gather_facts": False, "tasks": list(tasks)}]))
        arguments = ["-i", "here,", "-c", "local", "-e", f"ansible_python_interpreter={sys.executable}"]
        environment = {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}", "KEY": "hunter2"}
        return runner.run(str(playbook), arguments, environment, scratch, ["msg"], should_stop)

    return run


def test_events_carry_each_result_whole_and_nothing_is_kept_on_disk(play, tmp_path):
    run = play(
        {"name": "large", "debug": {"msg": "{{ 'x' * 800000 }}"}},
        {"name": "ignored", "fail": {}, "ignore_errors": True},
        {"name": "fatal", "fail": {"msg": "{{ lookup('env', 'KEY') }}"}},
    )
    seen = [(task.host, task.name, task.has_failed) for task in run.tasks]
    assert seen == [("here", "large", False), ("here", "fatal", True)], "the events' names or fields have changed"
    assert len(run.tasks[0].result.get("msg", "")) == 800000, "MAX_EVENT_RES no longer lifts the limit on a result"
    assert (run.has_started, run.has_finished, run.exit_status) == (True, True, 2), "the playbook's events have changed"
    assert run.tasks[1].result == {"msg": "hunter2"}
    showing = [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    assert showing == [], "ansible-runner records the environment or the output in a new place"


def test_a_stop_is_looked_for_ten_times_a_second(play, monkeypatch):
    waits, expect = set(), pexpect.spawn.expect

    def noting(child, patterns, **options):
        waits.add(options["timeout"])
        return expect(child, patterns, **options)

    monkeypatch.setattr(pexpect.spawn, "expect", noting)
    play()
    assert 0.1 in waits, "ansible-runner no longer reads pexpect_timeout from env/settings"


def test_an_error_before_the_first_task_is_heard(play):
    run = play({"no_such_action": {}})
    assert "no_such_action" in "".join(run.said), "Ansible's own errors come as another event"
    assert (run.has_started, run.has_finished) == (False, False)


def test_a_stop_ends_the_workers_too(play, tmp_path):
    started, processes = tmp_path / "started", []

    def once_the_task_runs():
        if started.exists() and not processes:
            processes.extend(each for each in psutil.Process().children(recursive=True) if each not in before)
        return bool(processes)

    before = psutil.Process().children(recursive=True)
    run = play({"shell": f"touch {started}; exec tail -f /dev/null"}, should_stop=once_the_task_runs)
    assert (run.was_stopped, run.has_finished) == (True, False)
    wait_until(lambda: not any(map(is_running, processes)), explain=lambda: f"these outlived the stop: {processes}")

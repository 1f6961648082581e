"""`status` and `explain`, as commands."""

import json

from opnsense_lab.manifests import endpoint_slice, service


def test_the_two_questions_are_answered_with_nothing_written(lab):
    lab.create(service("web", 80), service("db", 5432), endpoint_slice("web", "node-1"))
    lab.reconcile()
    with lab.nothing_written():
        listed = lab.run("opnsense-lb", "status", "--json")
        healthy, podless = (lab.run("opnsense-lb", "explain", name) for name in ("default/web", "db"))

    [cluster] = json.loads(listed.stdout)["clusters"]
    assert {row["service"]: (row["ports"], row["public"], row["sources"]) for row in cluster["frontends"]} == {
        "default/db": (["5432/tcp"], True, None),
        "default/web": (["80/tcp"], True, None),
    }
    assert (listed.returncode, healthy.returncode, podless.returncode) == (0, 0, 1)
    assert "Its last change. Before: closed" in healthy.stdout
    assert podless.stdout.splitlines()[-2] == "The first broken step is: endpoints"

"""We and the real kubectl reach the same server as the same user, or both refuse."""

import os
import subprocess

import pytest
from connection.kubeconfigs import CASES

from opnsense_lab.programs import locate


def set_up(desk, case):
    desk.save("config", case.text, case.encoding)
    for name, text in case.files.items():
        desk.save(name, text)
    desk.export(**case.environment)


@pytest.fixture(scope="module")
def kubectl():
    return locate("kubectl")


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_kubeconfig_leads_where_it_leads_kubectl(kubectl, desk, site, case):
    set_up(desk, case)
    site.visits.clear()
    # With no usable kubeconfig, kubectl would try localhost:8080.
    environment = os.environ | {"KUBERNETES_MASTER": site.names["nowhere"]}
    command = [kubectl, "version", f"--context={case.context}"]
    ran = subprocess.run(command, env=environment, input="", capture_output=True, text=True, timeout=180)
    theirs = "refused" if ran.returncode or desk.visited().startswith("nowhere") else desk.visited()

    set_up(desk, case)  # kubectl may have saved a new token.
    ours = desk.visit(context=case.context)

    if case.leads_to.startswith("refused"):
        assert (theirs, ours.partition(":")[0], desk.visited()) == ("refused", "refused", "")
        assert case.leads_to.removeprefix("refused: ") in ours
        assert "s3cret" not in ours
    else:
        assert theirs == ours == case.leads_to, ran.stderr

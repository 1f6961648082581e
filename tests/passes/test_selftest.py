"""`selftest`, as a command."""

import re
import signal

from opnsense_lab.manifests import service

SELFTEST = ("opnsense-lb", "selftest", "--address", "203.0.113.99")


def test_it_asks_first(lab):
    with lab.nothing_written():
        declined = lab.run(*SELFTEST, typed="no\n")
    assert "On wan, for the address that you gave, it will make: 1 virtual IP," in declined.stdout
    assert declined.returncode == 1


def test_after_ctrl_c_it_still_cleans_up_and_reports_with_no_address(lab):
    lab.create(service("web"))
    lab.reconcile()
    before = lab.firewall.backup()

    with lab.start(*SELFTEST) as process:

        def interrupt(request, proceed):
            if request.path.endswith("vip_settings/set"):
                process.send_signal(signal.SIGINT)
            return proceed()

        lab.firewall.intercept = interrupt
        printed, said = process.communicate("yes\n", timeout=300)

    assert "Stopping as soon as it has cleaned up" in said
    assert (process.returncode, lab.firewall.saved, lab.firewall.applied) == (0, before, before), printed
    assert re.findall(r"ok +[\d.]+ s  ([a-z ]+[a-z])", printed)[-2:] == ["remove", "see that nothing is left"]
    assert not re.search(r"\d+\.\d+\.\d+\.\d+", printed + said)
    with lab.nothing_written():
        lab.reconcile()

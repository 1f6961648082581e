"""Record what a release stores and prints, for the tests of all later ones.

    PYTHONPATH=tests .venv/bin/python -m compatibility.record CHECKOUT NAME

The lab is this checkout's. The product is that of CHECKOUT, in which `make venv` has been run.
"""

import time
from argparse import ArgumentParser
from pathlib import Path

from compatibility import outputs, scenario, state
from compatibility.releases import Release
from opnsense_lab.server import Response
from opnsense_lb.environment import forget_settings
from support.loop import Replica
from support.scene import Scene, on

# The loop would send probes to the nodes' addresses, so the release's own writer of verdicts is called instead.
_WRITE_A_VERDICT = """
from types import SimpleNamespace
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._kube import api, verdicts
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.variables import Variables

settings = Variables({}, SimpleNamespace(template=lambda value: value)).settings()
with api.Api(settings) as cluster:
    verdicts.read_verdicts(cluster, settings)
    verdicts.write_verdicts(cluster, settings, {"node-2": "dead"})
"""
_VERDICT_SECONDS = 60


class OtherCheckout(Scene):
    def __init__(self, checkout):
        super().__init__()
        self._checkout = checkout

    def start(self, program, *arguments, **options):
        return super().start(self._checkout / ".venv/bin" / program, *arguments, cwd=self._checkout, **options)

    def succeed(self, *command):
        ran = self.run(*command)
        assert ran.returncode == 0, ran.stdout + ran.stderr

    def run_pass(self):
        self.succeed("opnsense-lb", "once", "--config", self.config())


def record(checkout, release):
    with OtherCheckout(checkout) as lab:
        scenario.set_up(lab, state.cluster_id(state.save(lab)["kube_system_uid"]))
        with Replica(lab) as loop:
            outputs.wait_for_a_pass(loop)
            loop.process.terminate()
            assert (loop.exit_status(), loop.log("error")) == (0, []), loop.output()
        # A verdict that has lapsed reads the same for an hour, so no test has to be quick.
        lab.succeed("python", "-c", _WRITE_A_VERDICT)
        time.sleep(_VERDICT_SECONDS + 1)
        scenario.add_history(lab, lab.run_pass)
        release.write("state/at_rest", at_rest := state.save(lab))

        lab.settings = scenario.without_source_ranges(lab.settings)
        lab.run_pass()
        release.write("state/source_ranges_deleted", state.save(lab))
        lab.settings = at_rest["settings"]
        lab.run_pass()

        scenario.change(lab)
        release.write("state/changed", state.save(lab))
        lab.firewall.intercept = on("reconfigure", lambda *_: Response(403, {}))
        assert lab.run("opnsense-lb", "once", "--config", lab.config()).returncode == 1
        release.write("state/leases_owing_an_apply", state.save(lab)["leases"])
        for source in outputs.SOURCES:
            for name, output in outputs.observe(lab, release, source).items():
                release.write(f"output/{name}", output)


def main():
    parser = ArgumentParser(description="Record what a release stores and prints.")
    parser.add_argument("checkout", type=Path, help="a checkout of the release, with its .venv")
    parser.add_argument("name", help="the release's version or commit")
    arguments = parser.parse_args()
    checkout, release = arguments.checkout.absolute(), Release(arguments.name)
    if not (checkout / ".venv/bin/opnsense-lb").exists():
        parser.error(f"{checkout} has no .venv/bin/opnsense-lb. Run `make venv` there.")
    if release.folder.exists():
        parser.error(f"{release.name} is already recorded, in {release.folder}. Choose another name.")
    forget_settings()
    record(checkout, release)


if __name__ == "__main__":
    main()

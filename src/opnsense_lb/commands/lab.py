"""A lab to try things in."""

from __future__ import annotations

import shlex
import sysconfig
from argparse import Namespace

from opnsense_lab import Lab
from opnsense_lab.programs import locate
from opnsense_lb.environment import setting_names
from opnsense_lb.scratch import require_temporary_folder
from opnsense_lb.shutdown import Shutdown


def main(arguments: Namespace) -> int:
    require_temporary_folder()
    shutdown = Shutdown()
    kubectl = locate("kubectl")
    with Lab(arguments.release, privileges=arguments.privilege, site=arguments.site) as lab:
        lab.firewall.admin.set_outbound_mode(arguments.outbound_nat)
        if arguments.web_port:
            lab.firewall.admin.move_web_interface(arguments.web_port)
        print("unset", *setting_names())
        for name, value in lab.environment().items():
            print(f"export {name}={shlex.quote(value)}")
        print(f'export PATH={shlex.quote(sysconfig.get_path("scripts"))}:"$PATH":{shlex.quote(str(kubectl.parent))}')
        print(f"export ADMIN_KEY_FILE={shlex.quote(str(lab.make_admin_key()))}")
        print("# The lab is ready. Paste these lines into another shell. Ctrl-C stops it.", flush=True)
        shutdown.wait()
    return 0

"""The action behind each of our modules. meta/runtime.yml leads them here.

Ansible's loader compiles a collection's files anew in every run, which for our library takes longer than a pass. Loaded
under a name of its own, the library is left to Python's loader, which keeps bytecode.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

_library = ModuleSpec("opnsense_lb_library", None, is_package=True)
_library.submodule_search_locations = [str(Path(__file__).parents[1] / "plugin_utils/lb")]
sys.modules.setdefault(_library.name, module_from_spec(_library))

ActionModule = import_module(f"{_library.name}.action").ActionModule

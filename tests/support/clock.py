"""Let time pass for a playbook without waiting for it."""

_CALLBACK = """
import pathlib, time
from ansible.plugins.callback import CallbackBase

ahead, real_time = pathlib.Path(__file__).with_name("ahead"), time.time
time.time = lambda: real_time() + float(ahead.read_text())

class CallbackModule(CallbackBase):
    pass
"""


class Clock:
    """The wall clock of any playbook that is run with `environment`."""

    def __init__(self, folder):
        self._folder = folder
        (folder / "clock.py").write_text(_CALLBACK)
        self.environment = {"ANSIBLE_CALLBACK_PLUGINS": str(folder)}
        self.set_ahead(0)

    def set_ahead(self, seconds):
        (self._folder / "next").write_text(str(seconds))
        (self._folder / "next").replace(self._folder / "ahead")

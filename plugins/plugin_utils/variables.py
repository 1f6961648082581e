"""From the role's variables and the environment to settings, as meta/argument_specs.yml declares them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.module_utils.common.yaml import yaml_load

from ..module_utils._core import spelling
from ..module_utils._core.failures import SettingsError
from ..module_utils._core.settings import PREFIX, READERS, Given, Settings, read_settings

_SPECS = Path(__file__).parents[2] / "roles/opnsense_lb/meta/argument_specs.yml"


@cache
def declared() -> dict[str, dict[str, Any]]:
    """Every variable of every entry point, by its name without the prefix."""
    entry_points = yaml_load(_SPECS.read_text(encoding="utf-8"))["argument_specs"].values()
    return {name.removeprefix(PREFIX): spec for each in entry_points for name, spec in each["options"].items()}


def environment_names(name: str) -> list[str]:
    return re.findall(r"\bE\((\w+)\)", str(declared()[name]["description"]))


class Variables:
    def __init__(self, variables: Mapping[str, Any], templar: Any) -> None:
        self._variables, self._templar = variables, templar

    def settings(self) -> Settings:
        known = [PREFIX + name for name in declared()]
        unknown = [name for name in self._variables if name.lower().startswith(PREFIX) and name not in known]
        if unknown:
            errors = (f"{name} is not a setting; {spelling.suggestion(name, known)}" for name in sorted(unknown))
            raise SettingsError("\n".join(errors))
        return read_settings({name: self.given(name) for name in READERS})

    def given(self, name: str) -> Given:
        """The variable, else its environment name, else its default. A blank value is no value."""
        variable = PREFIX + name
        try:
            value = self._templar.template(self._variables.get(variable))
        except AnsibleError as error:
            # The error may quote the value.
            why = "" if name.startswith("api_") else f" ({error.message})"
            raise SettingsError(f"{variable}: its template fails{why}; correct it, or tag plain text !unsafe") from None
        sources = [(variable, value), *((each, os.environ.get(each)) for each in environment_names(name))]
        for source, found in sources:
            if found is not None and not (isinstance(found, str) and not spelling.text(found)):
                return Given(found, source)
        return Given(declared()[name].get("default"), variable)

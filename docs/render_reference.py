"""Render the settings in reference.md from the role's argument specification."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

PAGE = Path(__file__).with_name("reference.md")
SPECS = Path(__file__).parents[1] / "roles/opnsense_lb/meta/argument_specs.yml"


def rendered() -> str:
    """The page as it should be."""
    specs = yaml.safe_load(SPECS.read_text())["argument_specs"]
    main = specs["main"]["options"]
    variables = {name: option for each in specs.values() for name, option in each["options"].items()}
    tables = [
        *_table("Variable", variables),
        "",
        "Each of `opnsense_lb_pools` has these keys:",
        "",
        *_table("Key", main["opnsense_lb_pools"]["options"]),
    ]
    before, after = re.split(r"(?<=-->\n).*(?=<!-- End)", PAGE.read_text(), flags=re.DOTALL)
    return "\n".join([before, *tables, "", after])


def _table(title: str, options: dict[str, Any]) -> Iterator[str]:
    yield f"| {title} | Default | Meaning |"
    yield "|---|---|---|"
    for name, option in options.items():
        names = "<br>".join(f"`{each}`" for each in (name, *(env["name"] for env in option.get("env", ()))))
        default = f"`{str(option['default']).lower()}`" if "default" in option else ""
        meaning = re.sub(r"\b[CV]\((.*?)\)", r"`\1`", option["description"])
        yield f"| {names} | {default} | {meaning} |"


if __name__ == "__main__":
    PAGE.write_text(rendered())

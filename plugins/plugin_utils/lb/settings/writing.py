"""Settings as YAML, for people to read and edit."""

from __future__ import annotations

from typing import Any

import yaml


class _Dumper(yaml.SafeDumper):
    def represent_list(self, data: Any) -> yaml.SequenceNode:
        """Lists of plain values go on one line, and mappings never do."""
        is_plain = not any(isinstance(entry, dict) for entry in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=is_plain)


class _AnsibleDumper(_Dumper):
    def represent_text(self, text: str) -> yaml.Node:
        """Ansible would take text with a brace for a template."""
        return self.represent_scalar("!unsafe", text) if "{" in text else self.represent_str(text)


_Dumper.add_representer(list, _Dumper.represent_list)
_AnsibleDumper.add_representer(str, _AnsibleDumper.represent_text)


def as_yaml(value: object, dumper: type[_Dumper] = _Dumper) -> str:
    return yaml.dump(value, Dumper=dumper, sort_keys=False, width=120, allow_unicode=True)


def as_settings(variables: object) -> str:
    return as_yaml(variables, _AnsibleDumper)

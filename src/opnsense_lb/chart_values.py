"""The chart's values, judged without Helm: by its schema, as templates/checks.yaml does, and as the pod would."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import yaml
from jsonschema import Draft7Validator, ValidationError

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.reading import (
    Given,
    is_blank,
    read_settings,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import USE_A_SECRET, VARIABLES
from opnsense_lb.collection import PREFIX, Finding, Settings, SettingsError, parsing, quoted

Values = dict[str, Any]

_CHART = "opnsense-lb"
_SCHEMA = json.loads(files("opnsense_lb").joinpath("values.schema.json").read_text(encoding="utf-8"))
_SETTINGS = _SCHEMA["properties"]["settings"]["properties"]
_HAS_DEFAULT = re.compile(r"(\.image|\.monitoring)?\.\w+|\.settings\.(secret_name|pools)")
_TYPES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "object": "a mapping",
    "string": "text, in quotes if it looks like anything else",
}


def find(root: yaml.MappingNode) -> list[tuple[str, Any]]:
    """Each set of our values with the keys that lead to it: the whole file, or a subchart's under any alias."""
    try:
        document = yaml.SafeLoader("").construct_document(root)
    except (yaml.YAMLError, ValueError):
        raise SettingsError("it has a tag, a key or a date that is not plain data; write it in quotes") from None
    if found := list(_search(document, ())):
        return found
    if document.keys() & {"settings", "image", "mode"}:
        return [("", document)]
    raise SettingsError(f'it holds neither "{PREFIX}*" settings nor the chart\'s values, which have "settings.pools"')


def _search(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        return
    settings = value.get("settings")
    names = settings.keys() & _SETTINGS.keys() if isinstance(settings, dict) else set()
    if "pools" in names or {"secret_name"} < names or (keys[-1:] == (_CHART,) and value.keys() & _SCHEMA["properties"]):
        yield ".".join(keys), value
    else:
        for key, entry in value.items():
            yield from _search(entry, (*keys, str(key)))


def read(given: Values) -> tuple[Settings | None, list[Finding]]:
    """The settings, if there are usable ones, and all that is wrong."""
    values = _as_helm_reads(given)
    # A key that the schema requires has a default in the chart's own values.yaml, unless null removes that.
    required = [key for key in _SCHEMA["required"] if key in given]
    mismatches = Draft7Validator({**_SCHEMA, "required": required}).iter_errors(values)
    if errors := [line for mismatch in mismatches for line in _explain(mismatch)]:
        return None, [Finding("error", "", line) for line in sorted(set(errors))]
    if values.get("enabled") is False:
        return None, [Finding("ok", "", "The chart is not enabled, so it makes nothing.")]
    findings = [Finding("error", "", line) for line in (*_refusals(values), *_pod_refusals(values))]
    for section, key in (("image", "repository"), ("settings", "secret_name")):
        if not values.get(section, {}).get(key):
            findings.append(Finding("warning", "", f"{section}.{key} is not set; another file or --set must set it."))
    if not values.get("settings", {}).get("pools"):
        return None, [*findings, Finding("error", "", "settings.pools is empty; list a pool with its addresses")]
    settings, bad = read_settings(_given(values["settings"]))
    findings += [Finding("error", "", line) for line in bad.values()]
    return None if any(finding.level == "error" for finding in findings) else settings, findings


def _as_helm_reads(value: Any, path: str = "") -> Any:
    """Keys and dates are text, and null removes a key that has a default."""
    if isinstance(value, dict):
        kept = (key for key in value if value[key] is not None or not _HAS_DEFAULT.fullmatch(f"{path}.{key}"))
        return {str(key): _as_helm_reads(value[key], f"{path}.{key}") for key in kept}
    if isinstance(value, list):
        return [_as_helm_reads(entry, f"{path}[]") for entry in value]
    return value if isinstance(value, int | float | None) else str(value)


def _explain(error: ValidationError) -> Iterator[str]:
    """Not the library's message, which quotes the value."""
    where, rule = error.json_path.removeprefix("$").removeprefix("."), error.validator_value
    if error.validator == "additionalProperties":
        known = error.schema["properties"]
        for key in error.instance.keys() - known.keys():
            yield f"{where or 'the top level'}: unknown key {quoted(key)}; {parsing.suggestion(key, known)}"
    elif error.validator == "type":
        yield f"{where} must be {' or '.join(_TYPES[kind] for kind in ([rule] if isinstance(rule, str) else rule))}"
    elif error.validator == "required":
        yield from (f"{where} {key} has no value; give it one".lstrip() for key in rule if key not in error.instance)
    elif error.validator == "enum":
        yield f"{where} must be one of {', '.join(filter(None, rule))}"
    else:
        yield f"{where} breaks the chart's rule {error.validator}: {json.dumps(rule)}; correct it"


def _refusals(values: Values) -> Iterator[str]:
    for name, row in VARIABLES.items():
        if row.not_in_chart and name in values.get("settings", {}):
            yield f"settings.{name} does not belong in values; {row.not_in_chart}"
    authority, monitoring = values.get("caCertificate"), values.get("monitoring", {})
    if authority and ("PRIVATE KEY" in authority or "BEGIN CERTIFICATE" not in authority):
        yield "caCertificate must hold PEM certificates and no private key; give the file's content, not its name"
    if values.get("mode") == "CronJob" and any(map(monitoring.get, ("serviceMonitor", "alerts", "dashboard"))):
        yield "a CronJob has no metrics; turn monitoring off, or set mode to Deployment"
    elif monitoring.get("alerts") and not monitoring.get("serviceMonitor"):
        yield "monitoring.alerts reads what the ServiceMonitor collects; set monitoring.serviceMonitor too"


def _pod_refusals(values: Values) -> Iterator[str]:
    own = {"TMPDIR": "remove it, since only /tmp is writable", "OPNSENSE_LB_CHART": "remove it"}
    if values.get("caCertificate"):
        own["OPNSENSE_CA_FILE"] = "remove it, or remove caCertificate"
    for variable in values.get("extraEnv", ()):
        if (name := variable["name"]) in own:
            yield f"extraEnv sets {name}, which the chart sets; {own[name]}"
        elif variable.get("value") and name in ("OPNSENSE_API_KEY", "OPNSENSE_API_SECRET"):
            yield f"extraEnv holds the value of {name}; {USE_A_SECRET}"
    if values.get("dnsPolicy") == "None" and not values.get("dnsConfig", {}).get("nameservers"):
        yield "dnsPolicy None leaves the pod without a DNS server; list one in dnsConfig.nameservers"
    image = values.get("image", {})
    if image.get("digest") and "@" in image.get("repository", "") + image.get("tag", ""):
        yield "the image has two digests; keep image.digest, and remove the one after the @"
    if re.search(r":[^/@]*$", image.get("repository", "")) or re.match(r"[^@]*:", image.get("tag", "")):
        yield "the image's parts are mixed up; give each on its own, in image.repository, image.tag and image.digest"


def _given(settings: Values) -> dict[str, Given]:
    return {
        name: Given(value, f"settings.{name}")
        for name, value in settings.items()
        if not VARIABLES[name].not_in_chart and not is_blank(value)
    }

"""Bytes become the text that was saved, however short it is and however little it looks like prose."""

import os
from base64 import b64encode
from types import SimpleNamespace

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.read import read_secret
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import from_plain, to_text
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.access import read_key_file
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import Settings
from opnsense_lb import settings_file
from opnsense_lb.collection import SettingsError, parsing

TEXTS = [
    "",
    "k",
    "ab",
    "+/8=",
    "~!@#$%^&*()",
    "é",
    "€",
    "\u201ck8s\u201d",
    "a:\n\u00a0\u00a0b: 1",
    "# coding: utf-16\n# Büro",
]
NOT_TEXT = b"\x81\x8d\xff"


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("", "cp1252"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_what_was_saved_is_read(text, mark, encoding):
    assert parsing.decode((mark + text).encode(encoding)) == text


def test_a_file_that_is_not_text_is_named(tmp_path):
    (path := tmp_path / "saved").write_bytes(NOT_TEXT)
    with pytest.raises(SettingsError, match=r"saved is not text .* save it as UTF-8"):
        settings_file.prepare(path, tmp_path)
    with pytest.raises(ValueError, match=r'saved" is not text .* save it as UTF-8'):
        read_key_file(str(path))


def test_a_secret_may_be_made_on_windows_and_hold_binary_entries_too():
    saved = {"key": "K+/=\r\n".encode("utf-16"), "secret": "\u200bS".encode(), "keystore": NOT_TEXT}
    api = SimpleNamespace(get=lambda _: {"data": {name: b64encode(value) for name, value in saved.items()}})
    assert read_secret(api, SimpleNamespace(secret_namespace="a", secret_name="b")) == {"key": "K+/=", "secret": "S"}


def test_settings_pasted_with_their_code_fence_say_so(tmp_path):
    (path := tmp_path / "saved").write_text("```yaml\nopnsense_lb_url: fw\n```\n")
    with pytest.raises(SettingsError, match=r"line 1: .* remove the backticks"):
        settings_file.prepare(path, tmp_path)


def test_a_path_that_is_not_utf_8_survives_a_tasks_result(world):
    world.settings["kubeconfig"] = path = os.fsdecode(b"/home/j\xf6rg/config")
    assert from_plain(Settings, to_text(world.checked_settings())).kubeconfig == path

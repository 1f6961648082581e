"""Files in Ansible's vault."""

from __future__ import annotations

from ansible.errors import AnsibleError
from ansible.parsing.vault import VaultLib, VaultSecretsContext, is_encrypted

from .variables import LOCKED


def decrypt(saved: bytes) -> bytes:
    """In memory, with the passwords that Ansible was given. What is not encrypted comes back as it is."""
    if not is_encrypted(saved):
        return saved
    try:
        return bytes(VaultLib(VaultSecretsContext.current().secrets).decrypt(saved))
    except AnsibleError:
        raise ValueError(LOCKED) from None

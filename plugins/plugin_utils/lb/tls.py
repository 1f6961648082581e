"""How a server's certificate is checked, be it the cluster's or the firewall's."""

from __future__ import annotations

import ssl


def client_context(verify: bool = True) -> ssl.SSLContext:
    """Checks chain and name as kubectl does, on any Python. It trusts nobody until it is given authorities."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Not VERIFY_X509_STRICT, the default since Python 3.13: older OPNsense and MicroK8s made CAs with no keyUsage.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context

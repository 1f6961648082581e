"""A lab as `init` first meets it."""

from opnsense_lab.layout import SITES


def prepare(lab):
    """Make it a flat home. Return the file with an administrator's key."""
    SITES["home"].wire(lab.firewall)
    return lab.make_admin_key()

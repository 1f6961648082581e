"""A lab as `init` first meets it."""

from opnsense_lab.certificates import write_private
from opnsense_lab.layout import SITES


def prepare(lab):
    """Make it a flat home. Return the file with an administrator's key."""
    SITES["home"].wire(lab.firewall)
    admin = lab.firewall.add_user(["All pages"])
    return write_private(
        lab.directory / f"admin-{len(lab.firewall.core.users)}.txt", f"key={admin.key}\nsecret={admin.secret}\n"
    )

"""The temporary folder in which a command keeps what Ansible and the lab write."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from opnsense_lb.collection import SetupError


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with ExitStack() as stack:
        try:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="opnsense-lb-")))
            # A full disk may still take an empty folder.
            (folder / "probe").write_bytes(b"\0")
        except OSError as error:
            raise _unwritable(error) from None
        try:
            yield folder
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise _unwritable(error) from None


def require_temporary_folder() -> None:
    with scratch_folder():
        pass


def _unwritable(error: OSError) -> SetupError:
    return SetupError(
        f"Cannot write to a temporary folder: {error.strerror}. "
        "Set TMPDIR to a writable folder with free space, or in a container mount one at /tmp."
    )

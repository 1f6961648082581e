"""ansible-playbook, as runner.py starts it: the same program, with less garbage collection.

Most of a pass is loading code, which makes many objects that live to the end. With Python's defaults the collector goes
through them again and again, and once more at the exit.
"""

import atexit
import gc
import os

if __name__ == "__main__":
    gc.set_threshold(20_000)
    os.register_at_fork(before=gc.freeze)  # A worker gets its own copy of each page that its collector visits.
    atexit.register(gc.freeze)

    from ansible.cli.playbook import main

    main()

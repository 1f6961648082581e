import sys

from opnsense_lb.cli import main

sys.exit(main())

import sys

from abcore.cli import main

sys.exit(main())

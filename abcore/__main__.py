import sys

from abcore.app.cli import main

sys.exit(main())

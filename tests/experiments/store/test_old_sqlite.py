"""The store on SQLite 3.32, which older Linux systems have."""

import os
import subprocess
import sys

import pytest

from tests.support.logs import EARLY, LATER, written

pytestmark = pytest.mark.slow

LIBRARY = os.environ.get("ABCORE_OLD_SQLITE")
# Python may have been built to use functions that this library lacks. The store calls none.
SCRIPT = """
import os, sys
flags = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_LAZY)
import sqlite3
sys.setdlopenflags(flags)
assert sqlite3.sqlite_version.startswith("3.32."), sqlite3.sqlite_version

from abcore.app.cli import main
from abcore.experiments import alerts
from abcore.experiments.store import database
from abcore.experiments.store.repository import Store

for command in sys.argv[1:]:
    assert main(command.split()) == 0, command
database._CHECKED_WHOLE_BELOW_BYTES = 0
alerts.send = lambda *message: None
alerts.SECONDS_BETWEEN_POSTS = 0
assert {was_told for _, was_told in alerts.deliver(Store(), "address")} == {True}
"""
COMMANDS = [
    "update Shop later.csv --append",
    "undo Shop",
    "save Other early.csv --follow",
    "export Other other.zip",
    "delete Other --yes",
    "import other.zip",
    "plan --baseline 0.1 --effect 5% --users 5000 --launch Next",
    "watch --once",
    "update Shop later.csv --append",
    "list",
]


def test_a_store_is_opened_and_changed(cli, home, shown):
    if not LIBRARY:
        pytest.skip("name the folder of SQLite 3.32's library in ABCORE_OLD_SQLITE")
    cli("save", "Shop", written(EARLY, home / "early.csv"), "--horizon", 14)
    written(LATER, home / "later.csv")
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *COMMANDS],
        env=os.environ | {"LD_LIBRARY_PATH": LIBRARY},
        cwd=home,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert shown()["rows"]["used"] == len(EARLY) + len(LATER)
    assert shown("Other")["rows"]["used"] == len(EARLY)

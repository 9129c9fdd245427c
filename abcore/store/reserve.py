"""Room that is kept beside the store, so that an experiment can be deleted on a full disk.

A deletion is a write like any other, and must go through SQLite's log before it frees anything.
"""

import os
from contextlib import suppress
from pathlib import Path

from abcore.sources.files.digests import CHUNK_BYTES

_MOST_BYTES = 3 * CHUNK_BYTES
"""Enough to wipe one chunk, and move another into its place."""
_LEAST_BYTES = 2**18


def keep(store: Path) -> None:
    """Hold as much of the reserve as there is room for.

    It is random, since a disk may compress other bytes.
    """
    wanted = min(_LEAST_BYTES + store.stat().st_size, _MOST_BYTES)
    with suppress(OSError), _beside(store).open("ab") as file:
        file.write(os.urandom(max(wanted - file.tell(), 0)))


def give_up(store: Path) -> None:
    _beside(store).unlink(missing_ok=True)


def _beside(store: Path) -> Path:
    return store.with_suffix(".reserve")

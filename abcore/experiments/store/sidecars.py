"""The files beside the store: the cache of cards, and room that is held for a full disk."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from abcore.core.files import write_whole
from abcore.ingest.sources.files import CHUNK_BYTES

# Each experiment's card, kept beside the store so that a list need not evaluate it again.
#
# An entry holds only for the same stored bytes and the same code. Any may be deleted at any time.

T = TypeVar("T")
_PACKAGE = Path(__file__).parents[2]


@cache
def _code_version() -> str:
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*")):
        if path.suffix in (".py", ".toml", ".svg"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class CardCache:
    folder: Path

    def get(self, id: int, fingerprint: str, kind: type[T]) -> T | None:
        with suppress(OSError, ValueError, TypeError):
            version, content = json.loads(self._path(id).read_bytes())
            if version == [fingerprint, _code_version()]:
                return msgspec.convert(content, kind)
        return None

    def put(self, id: int, fingerprint: str, result: object) -> None:
        entry = [[fingerprint, _code_version()], msgspec.to_builtins(result)]
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, exist_ok=True)
            write_whole(self._path(id), json.dumps(entry).encode())

    def forget(self, id: int) -> None:
        with suppress(OSError):
            self._path(id).unlink()

    def _path(self, id: int) -> Path:
        return self.folder / f"{id}.json"


# Room that is kept beside the store, so that an experiment can be deleted on a full disk.
#
# A deletion is a write like any other, and must go through SQLite's log before it frees anything.

_MOST_BYTES = 3 * CHUNK_BYTES
"""Enough to wipe one chunk, and move another into its place."""
_LEAST_BYTES = 2**18


def keep_reserve(store: Path) -> None:
    """Hold as much of the reserve as there is room for.

    It is random, since a disk may compress other bytes.
    """
    wanted = min(_LEAST_BYTES + store.stat().st_size, _MOST_BYTES)
    with suppress(OSError), _reserve_of(store).open("ab") as file:
        file.write(os.urandom(max(wanted - file.tell(), 0)))


def give_up_reserve(store: Path) -> None:
    _reserve_of(store).unlink(missing_ok=True)


def _reserve_of(store: Path) -> Path:
    return store.with_suffix(".reserve")

"""What each visitor of the dashboard has typed, chosen or uploaded, and not put anywhere yet."""

import json
import secrets
import shutil
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from abcore.core.files import write_whole
from abcore.core.work import Memo
from abcore.experiments.store.database import store_path
from abcore.experiments.store.drafts import has_expired
from abcore.ingest.sources.files import File

_RECORD = "desk.json"
_MOST_IN_MEMORY = 500


class Desk:
    """One visitor's work in hand. All of that visitor's windows share it."""

    def __init__(self, folder: Path) -> None:
        self.memo = Memo()
        """This holds slow results, which can be made again from the rest after a restart."""
        self._folder = folder
        self._lock = threading.Lock()
        self._parts: dict[str, dict[str, Any]] = {}
        with suppress(OSError, ValueError):
            self._parts = dict(json.loads((folder / _RECORD).read_bytes()))
            (folder / _RECORD).touch()
        self._written = self._encoded()

    def part(self, name: str) -> dict[str, Any]:
        """Give a mapping of JSON values, which starts empty and is changed in place."""
        return self._parts.setdefault(name, {})

    def hold(self, name: str, files: Iterable[File]) -> None:
        """Move temporary files in, each with the table that it is meant for."""
        for file in files:
            stored = f"{secrets.token_hex(8)}.data"
            shutil.move(file.path, self._own_folder() / stored)
            self.part(name)[stored] = {"name": file.name, "table": file.table}

    def held(self, name: str) -> list[File]:
        listed = self.part(name).items()
        return [File(own["name"], self._folder / key, table=own["table"]) for key, own in listed]

    def let_go(self, name: str, files: Iterable[File]) -> None:
        for file in files:
            self.part(name).pop(file.path.name, None)
            file.path.unlink(missing_ok=True)

    def write(self) -> None:
        """Where the disk takes nothing, the work lasts as long as the server does."""
        with self._lock, suppress(OSError):
            if (encoded := self._encoded()) != self._written:
                write_whole(self._own_folder() / _RECORD, encoded)
                self._written = encoded

    def _encoded(self) -> bytes:
        return json.dumps({name: own for name, own in list(self._parts.items()) if own}).encode()

    def _own_folder(self) -> Path:
        for folder in (self._folder.parent.parent, self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._folder


_desk_in = lru_cache(_MOST_IN_MEMORY)(Desk)


def desk_of(visitor: str) -> Desk:
    return _desk_in(store_path().with_name("desks") / visitor)


def sweep_desks() -> None:
    """Remove those that have not been used for as long as a draft is kept."""
    for folder in store_path().with_name("desks").glob("*"):
        if has_expired(folder / _RECORD) and has_expired(folder):
            shutil.rmtree(folder, ignore_errors=True)

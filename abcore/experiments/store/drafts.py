"""Analyses that are not saved yet: a folder each, beside the store, with its files and answers."""

import json
import re
import secrets
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from abcore.config.tables import EVENTS
from abcore.core.files import write_whole
from abcore.core.messages import InputError, refusal
from abcore.experiments.record import Follow
from abcore.experiments.store import migrations
from abcore.experiments.store.database import store_path
from abcore.ingest.sources.files import Extent, File

DAYS_KEPT = 7
_MOST_FOR_AN_OWNER = 20
_RECORD = "draft.json"


@dataclass(frozen=True, kw_only=True)
class DraftFile:
    name: str
    stored: str
    """Its name in the draft's folder."""
    table: str = ""
    extent: Extent | None = None


@dataclass(kw_only=True)
class DraftRecord:
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    owner: str
    taken_at: datetime
    has_tables: bool = False
    """Whether the page shows tables that the user names, in place of a log and its assignments."""
    tables: list[DraftFile] = field(default_factory=list)
    """These files hold the rows, and each names its table."""
    databases: list[DraftFile] = field(default_factory=list)
    """Uploaded ones, from which tables may be taken."""
    database_paths: list[str] = field(default_factory=list)
    is_simulated: bool = False
    path: str = ""
    """Where the events were read from, if they were not uploaded."""
    assignments_path: str = ""
    follow: Follow | None = None
    answers: dict[str, Any] = field(default_factory=dict)
    """The plan's fields as they were typed, right or wrong."""
    choices: dict[str, Any] = field(default_factory=dict)
    """What the pages remember that is no part of the plan."""
    first_plan: dict[str, Any] | None = None
    """The plan under which a result was first seen."""
    has_new_files: bool = False
    """Whether files came since a result was first seen.

    What is guessed of them is no change of plan.
    """
    joins: str | None = None
    """The planned experiment whose first data these are."""
    saved_as: str | None = None

    @property
    def name(self) -> str:
        names = list(self.answers.get("tables") or [file.name for file in self.files_of(EVENTS)])
        first, *others = names or ["Experiment"]
        return f"{first} and {len(others)} more" if others else first

    @property
    def files(self) -> list[DraftFile]:
        return [*self.tables, *self.databases]

    @property
    def has_data(self) -> bool:
        return bool(self.tables if self.has_tables else self.files_of(EVENTS))

    def files_of(self, table: str) -> list[DraftFile]:
        return [file for file in self.tables if file.table == table]

    def encoded(self) -> bytes:
        return json.dumps(msgspec.to_builtins(self)).encode()

    def merged(self, base: bytes, stored: "DraftRecord") -> "DraftRecord":
        """The stored record with what has changed in this one since it was `base`, encoded."""
        before, own, theirs = map(json.loads, (base, self.encoded(), stored.encoded()))
        if stored.saved_as:
            return stored
        return msgspec.convert(_merged(before, own, theirs), DraftRecord)


def _merged(before: Any, own: Any, theirs: Any) -> Any:
    if not all(isinstance(each, dict) for each in (before, own, theirs)):
        return theirs if own == before else own
    names = (own.keys() | theirs.keys()) - (before.keys() - own.keys())
    return {
        name: _merged(before.get(name), own.get(name), theirs.get(name)) for name in sorted(names)
    }


@dataclass(frozen=True)
class Drafts:
    folder: Path = field(default_factory=lambda: store_path().with_name("drafts"))

    def read(self, id: str) -> DraftRecord:
        path = self.folder / id / _RECORD
        with suppress(OSError, ValueError):
            if re.fullmatch("[0-9a-f]+", id) and not _has_expired(path):
                return msgspec.convert(migrations.draft(json.loads(path.read_bytes())), DraftRecord)
        raise refusal("no_such_draft", days=DAYS_KEPT)

    def write(self, record: DraftRecord) -> None:
        """Any file that the record no longer lists goes."""
        folder = self._own_folder(record)
        write_whole(folder / _RECORD, record.encoded())
        wanted = {each.stored for each in record.files}
        for path in folder.glob("*.data"):
            if path.name not in wanted:
                path.unlink(missing_ok=True)

    def touch(self, record: DraftRecord) -> None:
        """It is in use, so it is not to expire."""
        with suppress(OSError):
            (self.folder / record.id / _RECORD).touch()

    def kept(self, record: DraftRecord, files: Iterable[File]) -> list[DraftFile]:
        """Temporary files are moved in. They last only if the record then lists them."""
        kept = [(file, f"{secrets.token_hex(8)}.data") for file in files]
        for file, stored in kept:
            shutil.move(file.path, self._own_folder(record) / stored)
        return [
            DraftFile(name=file.name, stored=stored, table=file.table, extent=file.extent)
            for file, stored in kept
        ]

    def files(self, record: DraftRecord, listed: Iterable[DraftFile]) -> list[File]:
        return [
            File(each.name, self.folder / record.id / each.stored, None, each.table, each.extent)
            for each in listed
        ]

    def of_owner(self, owner: str) -> list[DraftRecord]:
        """List an owner's drafts, the latest first."""
        found = []
        for path in sorted(self.folder.glob(f"*/{_RECORD}"), key=_last_used, reverse=True):
            with suppress(InputError):
                found.append(self.read(path.parent.name))
        return [each for each in found if each.owner == owner and each.files]

    def discard(self, record: DraftRecord) -> None:
        shutil.rmtree(self.folder / record.id, ignore_errors=True)

    def sweep(self, owner: str | None = None) -> None:
        """Remove those that have expired, and an owner's oldest past the limit."""
        for folder in self.folder.glob("*"):
            if _has_expired(folder / _RECORD) and _has_expired(folder):
                shutil.rmtree(folder, ignore_errors=True)
        for record in self.of_owner(owner)[_MOST_FOR_AN_OWNER:] if owner else ():
            self.discard(record)

    def _own_folder(self, record: DraftRecord) -> Path:
        for folder in (self.folder.parent, self.folder, self.folder / record.id):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder / record.id


def _last_used(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def _has_expired(path: Path) -> bool:
    return time.time() - _last_used(path) > DAYS_KEPT * 86_400

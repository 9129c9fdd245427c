"""Analyses that are not saved yet: a folder each, beside the store, with its files and answers."""

import json
import re
import secrets
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from abcore.config.tables import EVENTS
from abcore.core import fields
from abcore.core.files import write_whole
from abcore.core.messages import InputError, refusal
from abcore.experiments.record import Follow
from abcore.experiments.store import migrations
from abcore.experiments.store.database import store_path
from abcore.ingest.sources.files import Extent, File

DAYS_KEPT = 7
MOST_FOR_AN_OWNER = 20
_RECORD = "draft.json"


@dataclass(frozen=True, kw_only=True)
class DraftFile:
    name: str
    stored: str
    """Its name in the draft's folder."""
    table: str = ""
    digest: str = ""
    """Two files with the same bytes have the same digest."""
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
    pending: list[DraftFile] = field(default_factory=list)
    """These files have arrived, and wait for the user to say what they are."""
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
    first_plan: dict[str, Any] | None = None
    """The plan under which a result was first seen."""
    first_outcome: dict[str, Any] | None = None
    """These settings are of the first outcome that the user chose and saw a result of."""
    has_new_files: bool = False
    """Whether files came since a result was first seen.

    What is guessed of them is no change of plan.
    """
    joins: str | None = None
    """The planned experiment whose first data these are."""
    saved_as: str | None = None
    is_discarded: bool = False
    """A discarded draft is no longer offered. It stays until it expires, so that it can return."""

    @property
    def name(self) -> str:
        names = list(self.answers.get("tables") or [file.name for file in self.files_of(EVENTS)])
        first, *others = names or ["Experiment"]
        return f"{first} and {len(others)} more" if others else first

    @property
    def files(self) -> list[DraftFile]:
        return [*self.tables, *self.pending, *self.databases]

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
        return msgspec.convert(fields.merged(before, own, theirs).value, DraftRecord)


@dataclass(frozen=True)
class Drafts:
    folder: Path = field(default_factory=lambda: store_path().with_name("drafts"))

    def read(self, id: str) -> DraftRecord:
        path = self.folder / id / _RECORD
        with suppress(OSError, ValueError):
            if re.fullmatch("[0-9a-f]+", id) and not has_expired(path):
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
        """Files are moved in. They last only if the record then lists them."""
        kept = []
        for file in files:
            stored, digest = f"{secrets.token_hex(8)}.data", file.digest()
            shutil.move(file.path, self._own_folder(record) / stored)
            kept.append(
                DraftFile(
                    name=file.name,
                    stored=stored,
                    table=file.table,
                    digest=digest,
                    extent=file.extent,
                )
            )
        return kept

    def files(self, record: DraftRecord, listed: Iterable[DraftFile]) -> list[File]:
        return [
            File(each.name, self.folder / record.id / each.stored, None, each.table, each.extent)
            for each in listed
        ]

    def of_owner(self, owner: str) -> list[DraftRecord]:
        """List an owner's drafts, the latest first."""
        return [each for each in self._all_of(owner) if not each.is_discarded]

    def _all_of(self, owner: str) -> list[DraftRecord]:
        found = []
        for path in sorted(self.folder.glob(f"*/{_RECORD}"), key=_last_used, reverse=True):
            with suppress(InputError):
                found.append(self.read(path.parent.name))
        return [each for each in found if each.owner == owner and each.files]

    def set_discarded(self, id: str, *, is_discarded: bool) -> None:
        self.write(replace(self.read(id), is_discarded=is_discarded))

    def sweep(self, owner: str | None = None) -> None:
        """Remove those that have expired, and an owner's oldest past the limit."""
        for folder in self.folder.glob("*"):
            if has_expired(folder / _RECORD) and has_expired(folder):
                shutil.rmtree(folder, ignore_errors=True)
        own = sorted(self._all_of(owner), key=lambda each: each.is_discarded) if owner else []
        for record in own[MOST_FOR_AN_OWNER:]:
            shutil.rmtree(self.folder / record.id, ignore_errors=True)

    def _own_folder(self, record: DraftRecord) -> Path:
        for folder in (self.folder.parent, self.folder, self.folder / record.id):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder / record.id


def _last_used(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def has_expired(path: Path) -> bool:
    return time.time() - _last_used(path) > DAYS_KEPT * 86_400

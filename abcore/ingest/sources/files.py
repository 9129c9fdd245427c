"""Data files: finding them at a path, and telling by digests whether they have changed."""

import hashlib
import os
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache, partial
from pathlib import Path, PurePath

from abcore.core import limits
from abcore.core.files import Scratch
from abcore.core.messages import InputError, refusal
from abcore.ingest.sources import lakes

_COMPANION = re.compile(
    r"(readme|licen[sc]e)([-_. ]\w+)?(\.(txt|rst|html?|pdf|docx?|rtf))?"
    r"|_(success|committed|started|metadata|common_metadata)(\b|_).*|thumbs\.db|desktop\.ini"
)
"""A table's name is none of these: licenses.csv may be the very data."""
_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".xls", ".gz", ".zip")


@dataclass(frozen=True, kw_only=True)
class Exposed:
    """The users whose rows were fetched: those who have certain rows in the assignments."""

    user: str
    """This column of the fetched table holds their ids, as `assigned` does in the assignments."""
    assigned: str
    labels: tuple[tuple[str, tuple[str, ...]], ...]
    """The rows are those in which each of these columns has one of its values."""
    digest: str
    """This digest of the ids shows whether the assignments are still the same."""


@dataclass(frozen=True, kw_only=True)
class Extent:
    """Which of a database table's rows were fetched, and by which column they are sorted."""

    time: str | None = None
    steps: int = 0
    """In a second, where its times are numbers since 1970."""
    since: date | None = None
    until: date | None = None
    exposed: Exposed | None = None
    other_days: int = 0
    """The database counted so many rows outside these days, and `other_users` within them."""
    other_users: int = 0
    unsure_zones: tuple[str, ...] = ()
    """These columns of times name no zone, and yet were worked out from instants."""

    @property
    def has_days(self) -> bool:
        return bool(self.since or self.until)

    @property
    def is_partial(self) -> bool:
        return self.has_days or bool(self.exposed)

    def covers(self, other: "Extent") -> bool:
        """Whether it has all of the other's days."""
        if not self.has_days:
            return True
        since, until = other.since or date.min, other.until or date.max
        is_inside = (self.since or date.min) <= since and until <= (self.until or date.max)
        return is_inside and self.time == other.time


@dataclass(frozen=True)
class File:
    """`name` is what the user calls it; `path` is where its bytes are."""

    name: str
    path: Path
    scratch: Scratch | None = field(default=None, compare=False, repr=False)
    """The folder of a temporary file, which lasts as long as the file is held."""
    table: str = ""
    """The plan's table that it is kept for."""
    extent: Extent | None = None
    """This says which rows were fetched, if they came from a database."""
    made_from: tuple[object, ...] = ()
    """If the file was made for this reading, this is the version of what it was made from."""

    @staticmethod
    def temporary(name: str) -> "File":
        """A file that is yet to be written."""
        scratch = Scratch()
        return File(name, scratch.path(), scratch)

    def version(self) -> tuple[object, ...]:
        """A program can put back a file's size and time, but not the time of its last change."""
        if self.made_from:
            return self.made_from
        status = self.path.stat()
        times = status.st_mtime_ns, status.st_ctime_ns
        return str(self.path), status.st_ino, status.st_size, *times

    def digest(self) -> str:
        with self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def copy(self) -> "File":
        """Copy the file to a temporary one."""
        copy = File.temporary(self.name)
        try:
            shutil.copyfile(self.path, copy.path)
        except OSError as error:
            raise refusal("cannot_copy", file=self.name, reason=error.strerror) from None
        return copy


def is_companion(path: PurePath) -> bool:
    """Metadata and notes that travel with data in folders and archives."""
    if any(part.startswith((".", "__MACOSX", "~$")) and part != ".." for part in path.parts):
        return True
    if any(map(lakes.is_work_folder, path.parts[:-1])) or path.name.endswith("$folder$"):
        return True
    if path.suffix.lower() in (".md", ".tmp", ".part"):
        return True
    name = path.name.lower()
    return bool(_COMPANION.fullmatch(name)) and not name.endswith(_TABLE_SUFFIXES)


def told_apart(files: Sequence[File]) -> list[File]:
    """Files of one name take as many of their folders into it as tell them apart."""
    names = Counter(file.name for file in files)
    return [
        _with_folders(file, [each for each in files if each.name == file.name])
        if names[file.name] > 1 and not file.scratch
        else file
        for file in files
    ]


def _with_folders(file: File, namesakes: Sequence[File]) -> File:
    others = [each.path.parts for each in namesakes if each.path != file.path]
    own = file.path.parts
    for depth in range(len(PurePath(file.name).parts), len(own)):
        if all(other[-depth:] != own[-depth:] for other in others):
            return replace(file, name="/".join(own[-depth:]))
    return file


def files_at(given: str | os.PathLike[str]) -> list[File]:
    """A file, or the data files under a folder, in order of name."""
    path = Path(given).expanduser()
    try:
        if path.is_file():
            return [File(path.name, path.absolute())]
        if (path / lakes.DELTA_LOG).is_dir():
            version = lakes.delta_version(path)
            rows, scratch = lakes.delta_rows(path.absolute(), version)
            return [File(f"{path.absolute().name}.parquet", rows, scratch, made_from=version)]
        exists, is_folder = path.exists(), path.is_dir()
        found = _data_files(path) if is_folder else []
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise refusal("cannot_open", path=path, reason=error) from None
    if not is_folder:
        raise refusal("not_a_file" if exists else "no_such_file", path=path)
    if not found:
        raise refusal("empty_folder", path=path)
    if len(found) > limits.MAX_FILES:
        raise refusal("large_folder", path=path, limit=limits.MAX_FILES)
    return [File(each.relative_to(path).as_posix(), each.absolute()) for each in found]


def _data_files(folder: Path) -> list[Path]:
    """List a folder's data files, stopping at one more than the limit."""
    lakes.require_outside_tables(folder)
    found = []
    for path in (each for each in folder.rglob("*") if each.is_file()):
        lakes.require_plain_files([path], folder)
        if not is_companion(path.relative_to(folder)):
            found.append(path)
        if len(found) > limits.MAX_FILES:
            break
    return sorted(found)


CHUNK_BYTES = 4 * 2**20


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def chunk_at(path: Path, place: int) -> bytes:
    with path.open("rb") as stream:
        stream.seek(place * CHUNK_BYTES)
        return stream.read(CHUNK_BYTES)


def chunk_digests(path: Path) -> tuple[str, ...]:
    status = path.stat()
    return _digests(path, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=256)
def _digests(path: Path, size: int, changed_at: int) -> tuple[str, ...]:
    """A file that changes is hashed again, since `changed_at` is part of the key."""
    places = range(-(-size // CHUNK_BYTES))
    with ThreadPoolExecutor(4) as pool:
        return tuple(pool.map(partial(_digest_at, path), places))


def _digest_at(path: Path, place: int) -> str:
    return digest_of(chunk_at(path, place))


def digest_of_start(path: Path, size: int) -> str:
    """Give the digest of a file's first `size` bytes."""
    whole_chunks, rest = divmod(size, CHUNK_BYTES)
    before = "".join(chunk_digests(path)[:whole_chunks]).encode()
    return digest_of(before + chunk_at(path, whole_chunks)[:rest])

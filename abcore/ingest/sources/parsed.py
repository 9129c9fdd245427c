"""Rows as they were last parsed, so that a file which has only grown is read from where it ended.

An entry holds for the same bytes under the same SQL, so what comes from here is what parsing would
give. Anything here may be deleted at any time.
"""

import hashlib
import json
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet

from abcore.core.arrays import Ints
from abcore.core.files import Scratch, write_whole
from abcore.core.shards import one_ahead
from abcore.ingest.sources.files import digest_of_start
from abcore.ingest.sources.part import IrregularError, Part
from abcore.ingest.sources.workspace import numbers_of, path_literal

FEWEST_ROWS = 20_000
"""A smaller file is parsed sooner than it is looked up."""
_MOST_PIECES = 40
_INDEX = "index.json"
Batches = Iterator[tuple[Any, Ints]]


@dataclass(frozen=True, kw_only=True)
class _Entry:
    recipe: str
    size: int
    digest: str
    """This is the digest of the file's first `size` bytes."""
    rows: int
    pieces: tuple[str, ...]


class ParsedRows:
    """`folder` holds what an earlier reading kept."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._scratch: Scratch | None = None
        self._used: dict[tuple[str, str], _Entry] = {}

    def batches(self, part: Part, select: str, relation: str) -> Batches:
        """Yield what `Part.batches` would, parsing only the rows that were not parsed before."""
        assert part.path
        sql = f"{duckdb.__version__} {select} {relation}".replace(path_literal(part.path), "")
        recipe = hashlib.sha256(sql.encode()).hexdigest()
        known = [each for each in self._entries() if each.recipe == recipe]
        start, size, digest = _longest_start(part.path, known)
        pieces = start.pieces if start else ()
        if start and start.size == size:
            is_sound = yield from self._kept_or_parsed(start, part, select, relation)
        elif start and len(pieces) < _MOST_PIECES:
            is_sound = yield from self._kept_or_parsed(start, part, select, relation)
            rest = _rest(part, start, select, relation, self._own().path())
            pieces += yield from self._written(rest)
        else:
            rows = self._whole(start, part, select, relation)
            is_sound, pieces = True, (yield from self._written(rows))
        if is_sound:
            entry = _Entry(recipe=recipe, size=size, digest=digest, rows=part.rows, pieces=pieces)
            self._used[recipe, digest] = entry

    def keep(self, folder: Path) -> None:
        """What has been used since it was made, in place of what the folder held."""
        if not self._used:
            return
        wanted = {piece for entry in self._used.values() for piece in entry.pieces}
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for piece in (each for each in wanted if not (folder / each).exists()):
                shutil.move(self._path(piece), folder / piece)
            write_whole(
                folder / _INDEX, json.dumps(list(map(asdict, self._used.values()))).encode()
            )
            for path in folder.glob("*.parquet"):
                if path.name not in wanted:
                    path.unlink()
        self._folder, self._used = folder, {}

    def forget(self) -> None:
        self._folder, self._used = None, {}

    def _entries(self) -> list[_Entry]:
        stored: list[_Entry] = []
        with suppress(OSError, ValueError):
            if self._folder:
                stored = msgspec.json.decode(
                    (self._folder / _INDEX).read_bytes(), type=list[_Entry]
                )
        return [*stored, *self._used.values()]

    def _own(self) -> Scratch:
        self._scratch = self._scratch or Scratch()
        return self._scratch

    def _path(self, piece: str) -> Path:
        own = self._own().folder / Path(piece).name
        return own if own.exists() or not self._folder else self._folder / own.name

    def _whole(self, start: _Entry | None, part: Part, select: str, relation: str) -> Batches:
        if not start:
            yield from part.batches(select, relation)
            return
        yield from self._kept_or_parsed(start, part, select, relation)
        yield from _rest(part, start, select, relation, self._own().path())

    def _kept_or_parsed(self, entry: _Entry, part: Part, select: str, relation: str) -> Any:
        """The entry's rows, parsed again if it is damaged or gone. Returns whether it was sound."""
        done = 0
        with suppress(OSError, pa.ArrowException):
            for piece in entry.pieces:
                for batch in _read(self._path(piece)):
                    yield batch, _lines(part, batch, done)
                    done += len(batch)
        if done == entry.rows:
            return True
        seen = 0
        for batch, lines in part.batches(select, relation):
            first, last = max(done - seen, 0), min(entry.rows - seen, len(batch))
            seen += len(batch)
            if first < last:
                yield batch[first:last], lines[first:last]
        return False

    def _written(self, batches: Batches) -> Any:
        """Pass the batches on while writing them.

        Returns the piece that holds them, if there were any.
        """
        piece, writer = f"{secrets.token_hex(12)}.parquet", None
        with ExitStack() as stack:
            for batch, lines in (each for each in batches if len(each[0])):
                plain = _with_plain_texts(batch)
                writer = writer or stack.enter_context(_writer(self._own().folder / piece, plain))
                writer.write_batch(plain, row_group_size=len(batch))
                yield batch, lines
        return (piece,) if writer else ()


def _read(path: Path) -> Iterator[Any]:
    """Labels stay as codes, which saves making a text of each."""
    texts = [each.name for each in pa.parquet.read_schema(path) if each.type == pa.string()]
    with pa.parquet.ParquetFile(
        path, read_dictionary=texts, page_checksum_verification=True
    ) as file:
        for table in one_ahead(file.read_row_group, range(file.num_row_groups)):
            yield from table.combine_chunks().to_batches()


def _with_plain_texts(batch: Any) -> Any:
    fields = [
        each.with_type(pa.string()) if pa.types.is_dictionary(each.type) else each
        for each in batch.schema
    ]
    return batch.cast(pa.schema(fields))


def _writer(path: Path, batch: Any) -> Any:
    """Most of a row is hashes, which no packing shortens."""
    texts = [each.name for each in batch.schema if each.type == pa.string()]
    return pa.parquet.ParquetWriter(
        path,
        batch.schema,
        compression="none",
        use_dictionary=[*texts, "reason", "rounded"],
        write_statistics=False,
        write_page_checksum=True,
    )


def _lines(part: Part, batch: Any, done: int) -> Ints:
    if part.first_line is None:
        lines: Ints = numbers_of(batch["line"])
        return lines
    return np.arange(len(batch)) + (part.first_line + done)


def _longest_start(path: Path, known: Sequence[_Entry]) -> tuple[_Entry | None, int, str]:
    """The longest entry that the file starts with, in whole lines; and its own size and digest."""
    size = path.stat().st_size

    def is_its_start(entry: _Entry) -> bool:
        if not 0 < entry.size <= size or digest_of_start(path, entry.size) != entry.digest:
            return False
        with path.open("rb") as stream:
            stream.seek(entry.size - 1)
            return entry.size == size or stream.read(1) == b"\n"

    longest = max(filter(is_its_start, known), key=lambda entry: entry.size, default=None)
    return longest, size, digest_of_start(path, size)


def _rest(part: Part, start: _Entry, select: str, relation: str, copy: Path) -> Batches:
    """The rows after an entry's, parsed from a copy of the file's header and its end."""
    assert part.path
    with part.path.open("rb") as source, copy.open("wb") as out:
        if part.first_line is not None:
            out.write(source.readline())
        source.seek(start.size)
        shutil.copyfileobj(source, out)
    first_line = part.first_line and part.first_line + start.rows
    end = replace(part, rows=part.rows - start.rows, first_line=first_line)
    try:
        yield from end.batches(
            select, relation.replace(path_literal(part.path), path_literal(copy))
        )
    except IrregularError:
        raise IrregularError(part) from None

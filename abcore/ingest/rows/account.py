"""The account of every row: used, or left out for a named reason."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from abcore.core.arrays import Ints
from abcore.core.messages import say
from abcore.ingest.cells import literal
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import Table
from abcore.ingest.sources.workspace import Reason, arrow_numbers

_LINE_BITS = 38
TABLE_SHIFT = 56
_EXAMPLES = 8
_MOST_LISTED_ROWS = 1_000_000


def places_of(part_number: int, lines: Ints, table: int = 0) -> Ints:
    """A row's place is its table, its part and its line in one number.

    A row that has no line has the bitwise complement of such a number, which is negative.
    """
    return lines + ((part_number << _LINE_BITS) + (table << TABLE_SHIFT))


def part_and_line(place: int) -> tuple[int, int]:
    return divmod(int(place) % (1 << TABLE_SHIFT), 1 << _LINE_BITS)


def parts_at(places: Ints) -> Ints:
    """Each row's part, by its number in `parts_of`."""
    return places % (1 << TABLE_SHIFT) >> _LINE_BITS


def tables_of(places: Ints) -> Ints:
    """Each row's table, by its number in the layout."""
    return np.where(places < 0, ~places, places) >> TABLE_SHIFT


def parts_of(tables: Sequence[Table]) -> list[Part]:
    """List the tables' parts in the order that numbers them."""
    return [part for table in tables for part in table.parts]


def unfetched(tables: Sequence[Table]) -> Counter[Reason]:
    """Count the rows that were left in their databases."""
    users = sum(each.extent.other_users for each in tables)
    days = sum(each.extent.other_days for each in tables)
    return +Counter({Reason.OTHER_USERS: users, Reason.OTHER_DAYS: days})


def reason_in_words(reason: Reason) -> str:
    return say(f"left_out.{reason.code}").worded()


@dataclass(frozen=True, kw_only=True)
class LeftOut:
    code: str
    reason: str
    rows: int
    first_lines: tuple[tuple[str, int], ...]
    """(file, line) of the first few."""


@dataclass(frozen=True, kw_only=True)
class Account:
    files: tuple[str, ...]
    used: int
    left_out: tuple[LeftOut, ...] = ()
    tables: "dict[str, Account]" = field(default_factory=dict)
    """If a plan names several tables, each has an account of its own here."""

    @property
    def rows(self) -> int:
        return self.used + sum(each.rows for each in self.left_out)


@dataclass
class Ledger:
    """The account while it is being drawn up. It remembers where the left-out rows are."""

    counts: dict[Reason, int] = field(default_factory=dict)
    places: dict[Reason, Ints] = field(default_factory=dict)
    by_table: Counter[tuple[int, Reason]] = field(default_factory=Counter)

    def enter(self, reasons: Ints, places: Ints) -> None:
        """Record the rows that are left out, and pass over the rest."""
        rows = np.flatnonzero(reasons)
        reasons, places = reasons[rows], places[rows]
        for code in np.flatnonzero(np.bincount(reasons)):
            chosen = places[reasons == code]
            self._add(Reason(int(code)), len(chosen), chosen)
            for table, count in enumerate(np.bincount(tables_of(chosen)).tolist()):
                self.by_table[table, Reason(int(code))] += count

    def of_table(self, table: int) -> Counter[Reason]:
        return +Counter({why: count for (own, why), count in self.by_table.items() if own == table})

    def only(self, table: int) -> "Ledger":
        counts = self.of_table(table)
        places = {why: self.places[why][tables_of(self.places[why]) == table] for why in counts}
        return Ledger(dict(counts), places)

    def merge(self, other: "Ledger") -> None:
        self.by_table.update(other.by_table)
        for reason, count in other.counts.items():
            self._add(reason, count, other.places[reason])

    def _add(self, reason: Reason, count: int, places: Ints) -> None:
        self.counts[reason] = self.counts.get(reason, 0) + count
        both = np.concatenate([self.places.get(reason, places[:0]), places[places >= 0]])
        self.places[reason] = np.sort(both, kind="stable")[:_MOST_LISTED_ROWS]

    def total(self, *reasons: Reason) -> int:
        return sum(self.counts.get(reason, 0) for reason in reasons)

    def account(self, tables: Sequence[Table], used: int) -> Account:
        files = tuple(part.name for part in parts_of(tables))
        by_name = {}
        for number, table in enumerate(tables if len(tables) > 1 and tables[0].given_name else ()):
            own = self.only(number)
            found = own._account(files, table.rows - sum(own.counts.values()), [table])
            by_name[table.key] = replace(found, files=tuple(part.name for part in table.parts))
        return replace(self._account(files, used, tables), tables=by_name)

    def _account(self, files: tuple[str, ...], used: int, tables: Sequence[Table]) -> Account:
        left_out = []
        for reason, count in sorted((self.counts | unfetched(tables)).items()):
            first = map(part_and_line, self.places.get(reason, [])[:_EXAMPLES])
            lines = tuple((files[number], line) for number, line in first)
            words = reason_in_words(reason)
            left_out.append(LeftOut(code=reason.code, reason=words, rows=count, first_lines=lines))
        return Account(files=files, used=used, left_out=tuple(left_out))


class ListedRow(NamedTuple):
    file: str
    line: int
    reason: str
    text: str


def listed_rows(tables: Sequence[Table], places: Mapping[Reason, Ints]) -> Iterator[ListedRow]:
    """Some left-out rows, read again from their files."""
    by_part: dict[int, dict[int, str]] = {}
    for reason, found in places.items():
        words = reason_in_words(reason)
        for number, line in map(part_and_line, found):
            by_part.setdefault(number, {})[line] = words
    for number, part in enumerate(parts_of(tables)):
        reasons = by_part.get(number, {})
        for line, text in _texts(part, sorted(reasons)):
            yield ListedRow(part.name, line, reasons[line], text)


def _texts(part: Part, wanted: list[int]) -> Iterator[tuple[int, str]]:
    if not wanted:
        return
    own = [cell for cell in part.columns.values() if cell.sql in part.stored]
    cells = ", ".join(f"coalesce({cell.text}, '')" for cell in own)
    mark = literal(part.delimiter or ",")
    padding = f"IF({part.problem} = 0, '', {mark})"  # A cleaned copy has it all in the first cell.
    rows = part.relation
    if part.first_line is None:
        rows = f"(SELECT * FROM {rows} WHERE line BETWEEN {wanted[0]} AND {wanted[-1]})"
    for batch, lines in part.batches(f"rtrim(concat_ws({mark}, {cells}), {padding}) AS text", rows):
        chosen = np.flatnonzero(np.isin(lines, wanted))
        texts = batch["text"].take(arrow_numbers(chosen)).to_pylist()
        yield from zip(lines[chosen].tolist(), texts, strict=True)
        if len(lines) and lines[-1] >= wanted[-1]:
            return

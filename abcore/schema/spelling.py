"""Choosing between two spellings of a column, such as 1,234 or 03/04/2026.

A spelling fails on any cell that speaks against it, so nothing is misread quietly.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from abcore.parsing.cells import Cell, literals
from abcore.parsing.labels import fold, without_missing
from abcore.sources.part import Part
from abcore.sources.table import Table

Spelling = Callable[[Cell], str]
"""SQL that reads a cell one way, or gives NULL."""
SAMPLED = Cell("x")
"""The one column of the relations that spellings are tried on."""
_MOST_SAMPLED = 300
_CLEAR_MAJORITY = 20


def _relation_of(texts: Sequence[str]) -> str:
    """A spread of a sample's distinct cells."""
    distinct = [text[:100] for text in without_missing(dict.fromkeys(texts))]
    chosen = distinct[:: len(distinct) // _MOST_SAMPLED + 1]
    return f"(SELECT unnest(CAST([{literals(chosen)}] AS VARCHAR[])) AS x)"


def share_of(table: Table, texts: Sequence[str], holds: str) -> float:
    """The share of the distinct texts for which some SQL on `SAMPLED` is true."""
    query = f"SELECT coalesce(avg(CAST({holds} AS INTEGER)), 0) FROM {_relation_of(texts)}"
    ((share,),) = table.parts[0].workspace.cursor().execute(query).fetchall()
    return float(share)


@dataclass(frozen=True)
class _Evidence:
    only_first: int
    """Cells that only the first spelling can read."""
    only_second: int
    ambiguous: str | None = None
    """A cell that both read, differently."""

    @property
    def exists(self) -> bool:
        return bool(self.only_first or self.only_second)

    @property
    def leader(self) -> int:
        return int(self.only_second > self.only_first)

    @property
    def winner(self) -> int | None:
        fewer, more = sorted((self.only_first, self.only_second))
        return self.leader if more > _CLEAR_MAJORITY * fewer else None

    @property
    def is_conclusive(self) -> bool:
        is_unanimous = bool(self.only_first) != bool(self.only_second)
        return is_unanimous and not self.ambiguous


@dataclass(frozen=True)
class Settled:
    chosen: dict[Part, str]
    """The name of each part's spelling, where anything speaks for one."""
    ambiguous: str | None
    """A cell that could still be read either way."""


def settle(
    table: Table, parts: Sequence[Part], column: str, spellings: Mapping[str, Spelling], shape: str
) -> Settled:
    """Each part's spelling, by its own cells or else by the other parts'.

    The first rows usually decide. Only when they do not is every cell of `shape` consulted.
    """
    found = {}
    for part in parts:
        evidence = _evidence(part, _relation_of(table.sample_of(part)[fold(column)]), spellings)
        if not evidence.is_conclusive:
            whole = f"(SELECT DISTINCT {part.cell(column).text} AS x {part.sound_rows} AND {shape})"
            evidence = _evidence(part, whole, spellings)
        found[part] = evidence
    pooled = _Evidence(
        sum(each.only_first for each in found.values()),
        sum(each.only_second for each in found.values()),
    )
    names = list(spellings)
    chosen, ambiguous = {}, None
    for part, evidence in found.items():
        winner = evidence.winner if evidence.exists else pooled.winner
        if winner is not None:
            chosen[part] = names[winner]
        elif evidence.ambiguous:
            ambiguous = evidence.ambiguous
        elif evidence.exists:
            chosen[part] = names[evidence.leader]
    return Settled(chosen, ambiguous)


def _evidence(part: Part, relation: str, spellings: Mapping[str, Spelling]) -> _Evidence:
    first, second = (spelling(SAMPLED) for spelling in spellings.values())
    counts = "count(a) FILTER (b IS NULL), count(b) FILTER (a IS NULL), min(x) FILTER (a <> b)"
    query = f"SELECT {counts} FROM (SELECT x, {first} AS a, {second} AS b FROM {relation})"
    ((only_first, only_second, ambiguous),) = part.query(query)
    return _Evidence(only_first, only_second, ambiguous)

"""Parts stacked by column name."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from abcore.base.figures import quoted
from abcore.messages import refusal, suggestion
from abcore.parsing.labels import fold, without_missing
from abcore.plans.tables import Role
from abcore.sources import limits
from abcore.sources.files.digests import chunk_digests
from abcore.sources.files.listing import File
from abcore.sources.nested import add_nested_columns
from abcore.sources.parsed import ParsedRows
from abcore.sources.part import SAMPLE_ROWS, IrregularError, Part

FILE_COLUMN = "(file name)"
SHEET_COLUMN = "(sheet name)"
ORIGINS = (FILE_COLUMN, SHEET_COLUMN)
"""The columns that say where a row came from."""
TRIMMED_COLUMN = "(exported row)"
"""In an export's copy of the data, this column has a number that tells apart the rows which
differed.
"""
_FEWEST_FROM_A_PART = 5
T = TypeVar("T")


@dataclass
class Table:
    parts: list[Part]
    role: Role
    key: str
    """The plan and the store know the table by this name."""
    given_name: str
    """This is the same name if the user gave it. It is empty for a log and its assignments, which
    messages call by their files."""
    parsed: ParsedRows | None = None
    repeated_files: Sequence[tuple[str, str]] = ()
    """The name of each file that is passed over, with that of the earlier one which it copies."""

    @property
    def name(self) -> str:
        if self.given_name:
            return quoted(self.given_name)
        return quoted(self.parts[0].name) if len(self.parts) == 1 else "the files"

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def is_in_spark(self) -> bool:
        return any(part.spark_frame is not None for part in self.parts)

    @cached_property
    def columns(self) -> list[str]:
        """Each in the spelling of the first part that has it."""
        names: dict[str, str] = {}
        for part in self.parts:
            for name in part.columns:
                names.setdefault(fold(name), name)
        return list(names.values())

    def find_nested_columns(self) -> None:
        for part in self.parts:
            add_nested_columns(part, self.sample_of(part))
        self.__dict__.pop("columns", None)

    def named(self, name: str) -> str | None:
        """The column of that name, as the table spells it."""
        return next((column for column in self.columns if fold(column) == fold(name)), None)

    def find(self, name: str, option: str) -> str:
        """Give a column's name as the table spells it, or refuse the `option` that asked for it."""
        if found := self.named(name):
            return found
        raise refusal(
            "no_such_column",
            option=option,
            choices=self.columns,
            column=name,
            table=self.name,
            suggestion=suggestion(name, self.columns),
        )

    def sample_of(self, part: Part) -> dict[str, list[str]]:
        """The part's share of the table's sample."""
        return part.sample(SAMPLE_ROWS // len(self.parts))

    def sample(self, column: str) -> list[str]:
        """A column's first cells in each part, as trimmed text."""
        cells, key = [], fold(column)
        most = max(SAMPLE_ROWS // len(self.parts), _FEWEST_FROM_A_PART)
        for part in self.parts:
            sample = self.sample_of(part)
            own = sample.get(key) or [""] * len(next(iter(sample.values())))
            cells += own[:most]
        return cells

    def present(self, column: str) -> list[str]:
        """The sample's cells that are not missing."""
        return without_missing(self.sample(column))

    def sampled_users(self, user: Sequence[str]) -> list[tuple[str, ...]]:
        """Give the id on each row of the sample. The list is empty if there is no id column."""
        return list(zip(*map(self.sample, user), strict=True))

    def labels(
        self, column: str, most: int = 50, among: Callable[[Part], str] = lambda part: "true"
    ) -> list[str]:
        """A column's commonest labels, over all of its rows for which some SQL holds."""
        counts: Counter[str] = Counter()
        for part in self.parts:
            query = f"""SELECT trim({part.cell(column).text}) AS x, count(*) AS n {part.sound_rows}
                AND x <> '' AND {among(part)} GROUP BY x ORDER BY n DESC, x LIMIT {most}"""
            counts.update(dict(part.query(query)))
        spellings: dict[str, str] = {}
        for text, _ in counts.most_common():
            spellings.setdefault(fold(text), text)
        return list(spellings.values())[:most]


def open_table(parts: list[Part], key: str, given_name: str) -> Table:
    """Stack parts into a table, with a column for each nested field and for the files' names.

    It is taken for events, which the plan may then correct. One of several tables may be empty, as
    that of refunds is until the first one.
    """
    if not 0 < len(parts) <= limits.MAX_FILES:
        raise refusal("file_count", count=len(parts), limit=limits.MAX_FILES)
    copies = _copies([part.origin for part in parts if part.rows])
    parts = [part for part in parts if id(part.origin) not in copies]
    table = Table(parts, Role.EVENTS, key, given_name, repeated_files=list(copies.values()))
    if not with_care([table], lambda: _completed_sample(table)) and not given_name:
        raise refusal("no_rows", table=table.name)
    return table


def _copies(origins: Sequence[object]) -> dict[int, tuple[str, str]]:
    """Find the files that have an earlier one's bytes.

    Each is listed by its id, with both names.
    """
    files = list({id(each): each for each in origins if isinstance(each, File)}.values())
    sizes = Counter(file.path.stat().st_size for file in files)
    firsts: dict[tuple[str, ...], File] = {}
    copies = {}
    for file in (each for each in files if sizes[each.path.stat().st_size] > 1):
        if (first := firsts.setdefault(chunk_digests(file.path), file)) is not file:
            copies[id(file)] = file.name, first.name
    return copies


def _completed_sample(table: Table) -> list[str]:
    table.find_nested_columns()
    if len({id(part.keeps or part) for part in table.parts}) > 1:
        _add_file_names(table.parts)
    return table.sample(next(iter(table.parts[0].columns)))


def _add_file_names(parts: Sequence[Part]) -> None:
    """With one file an arm, the words that tell the files' names apart are the arms."""
    names = [re.sub(r" \[.*\]$", "", part.name) for part in parts]
    stems = [re.sub(r"(\.[A-Za-z]\w{1,6})+$", "", name) for name in names]
    words = [re.split(r"[\W_]+", stem) for stem in stems]
    shared = set(words[0]).intersection(*words)
    labels = [" ".join(word for word in own if word not in shared) for own in words]
    are_namesakes = len(set(names)) == 1  # A browser does not say which folder a file is from.
    for number, (part, name, label) in enumerate(zip(parts, names, labels, strict=True), 1):
        label = f"{name} ({number})" if are_namesakes else label or name
        if FILE_COLUMN not in part.columns:
            part.add_label(FILE_COLUMN, label)


def with_care(tables: Sequence[Table], work: Callable[[], T]) -> T:
    """Do some work, starting again with a cleaned copy of any file that turns out irregular."""
    while True:
        try:
            return work()
        except IrregularError as irregular:
            part = irregular.part
            assert part.cleaned
            copy = part.cleaned()
            copy.columns, copy.keeps, copy.origin = part.columns, part.keeps, part.origin
            for table in tables:
                table.parts[:] = [copy if each is part else each for each in table.parts]

"""A table: parts stacked by column name, with any JSON inside its rows as further columns."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from abcore.config.tables import Role
from abcore.core import limits
from abcore.core.formatting import quoted
from abcore.core.messages import refusal, suggestion
from abcore.ingest.cells import Cell, bound, fold, literal, without_missing
from abcore.ingest.sources.files import Extent, File, chunk_digests
from abcore.ingest.sources.lakes import partitions_in
from abcore.ingest.sources.parsed import ParsedRows
from abcore.ingest.sources.part import SAMPLE_ROWS, IrregularError, Part

# JSON inside rows, such as Amplitude's event_properties or GA4's event_params, as columns.

# Numbers stay as they were written: a 19-digit id does not survive a float.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_TYPED = ("string_value", "int_value", "double_value", "float_value")
_DEEPEST = 4
_MOST_FIELDS = 5000
_FIELD_NAME = r'"key" ?: ?"[^"]*"|"[^"]*" ?:'


def decode(text: str) -> Any:
    """The JSON value, or None if the text is not one."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def pointer_to(*keys: str) -> str:
    """The JSON pointer of a field."""
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def _is_key_value_list(value: Any) -> bool:
    """Whether a value has GA4's form: [{"key": "variant", "value": {"string_value": "B"}}, ...]."""
    if not isinstance(value, list):
        return False
    return all(isinstance(each, dict) and each.keys() == {"key", "value"} for each in value)


def add_nested_columns(part: Part, sample: Mapping[str, list[str]]) -> None:
    """A column for each field that does not have one yet, however late in the part it appears."""
    found: dict[str, str] = {}
    for name, cell in part.columns.items():
        texts = [text for text in dict.fromkeys(sample[fold(name)]) if text.startswith(("{", "["))]
        is_nested = cell.is_nested or any(map(decode, texts[:20]))
        if is_nested and part.rows > len(sample[fold(name)]):
            texts += _one_of_each_shape(part, cell)
        for text in texts:
            found |= dict(_fields(decode(text), name, cell.sql))
    fresh = {fold(name): name for name in found if fold(name) not in sample}
    names = list(fresh.values())
    part.add_columns({name: Cell(found[name]) for name in names[: limits.MAX_NESTED_COLUMNS]})
    part.further = {
        fold(name): (name, Cell(found[name])) for name in names[limits.MAX_NESTED_COLUMNS :]
    }


def _one_of_each_shape(part: Part, cell: Cell) -> list[str]:
    """A cell for each name of a field."""
    names = f"regexp_extract_all(x, {literal(_FIELD_NAME)})"
    cells = f"SELECT {cell.sql} AS x {part.sound_rows}"
    shapes = f"SELECT {names} AS names, min(x) AS x FROM ({cells}) GROUP BY ALL"
    query = f"""SELECT min(x) FROM (SELECT unnest(names) AS name, x FROM ({shapes}))
        GROUP BY name ORDER BY count(*) DESC, name LIMIT {_MOST_FIELDS}"""
    return list(dict.fromkeys(text for (text,) in part.query(query)))


def _fields(value: Any, name: str, sql: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    """The dotted name and the SQL of each field in a value."""
    if _is_key_value_list(value):
        for entry in value:
            yield f"{name}.{entry['key']}", _value_by_key(sql, str(entry["key"]))
    elif isinstance(value, dict) and depth < _DEEPEST:
        for key, inner in value.items():
            inner_sql = f"(TRY_CAST({sql} AS JSON) ->> {literal(pointer_to(key))})"
            yield from _fields(inner, f"{name}.{key}", inner_sql, depth + 1)
    elif depth:
        yield name, sql


def _value_by_key(sql: str, key: str) -> str:
    has_key = f"lambda e: (e ->> 'key') = {literal(key)}"
    entry = f"list_filter(TRY_CAST({sql} AS JSON[]), {has_key})[1]"
    typed = ", ".join(f"(e ->> '/value/{kind}')" for kind in _TYPED)
    plain = "CASE WHEN json_type(e, '/value') <> 'OBJECT' THEN e ->> '/value' END"
    return bound(entry, "e", f"coalesce({typed}, {plain})")


# Parts stacked by column name.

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
    _known: dict[object, Any] = field(default_factory=dict, init=False)

    @property
    def name(self) -> str:
        if self.given_name:
            return quoted(self.given_name)
        return quoted(self.parts[0].name) if len(self.parts) == 1 else "the files"

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def extent(self) -> Extent:
        """A table from a database has one part."""
        return self.parts[0].extent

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

    def remembered(self, key: object, work: Callable[[], T]) -> T:
        """Do some work on the table's cells once, until a part is replaced by its cleaned copy."""
        key = (key, *self.parts)
        if key not in self._known:
            self._known[key] = work()
        found: T = self._known[key]
        return found

    def named(self, name: str) -> str | None:
        """The column of that name, as the table spells it. A nested field may become one now."""
        for part in (each for each in self.parts if fold(name) in each.further):
            part.add_columns(dict([part.further.pop(fold(name))]))
            self.__dict__.pop("columns", None)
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

    def has_row(self, holds: Callable[[Part], str]) -> bool:
        """Whether some SQL holds for any of the rows."""
        return any(
            part.query(f"SELECT 1 {part.sound_rows} AND ({holds(part)}) LIMIT 1")
            for part in self.parts
        )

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
    firsts: dict[object, File] = {}
    copies = {}
    for file in (each for each in files if sizes[each.path.stat().st_size] > 1):
        contents = (chunk_digests(file.path), *partitions_in(file.name).items())
        if (first := firsts.setdefault(contents, file)) is not file:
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
            copy.further = part.further
            copy.stored += part.stored[len(copy.stored) :]
            copy.first_rows = ()
            for table in tables:
                table.parts[:] = [copy if each is part else each for each in table.parts]

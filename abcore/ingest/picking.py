"""A condition as rows of a column, an operator and values, and what it finds in a table."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from abcore.config.conditions import Condition, condition
from abcore.config.metric import Metric
from abcore.config.plan import AnyPlan
from abcore.config.values import NO_COLUMN, Match
from abcore.core.limits import MAX_EXPRESSION_LENGTH
from abcore.core.messages import InputError
from abcore.ingest.cells import ANY, BLANK, literal, literals
from abcore.ingest.columns.conditions import (
    Filters,
    Test,
    as_identifier,
    cells_of,
    clauses_of,
    columns_of,
    condition_in,
    has_columns,
    holds,
    parsed_test,
    parsed_tests,
    value_in,
)
from abcore.ingest.columns.expressions import NUMBER, Cells, compiled
from abcore.ingest.columns.names import conditions_in
from abcore.ingest.sources.table import Table, with_care
from abcore.ingest.syntax import Expression, Number, Text, parse, walk

IS = "is"
OPERATORS = {
    IS: "{column} IN ({values})",
    "is not": "{column} NOT IN ({values})",
    "is above": "{column} > {value}",
    "is at least": "{column} >= {value}",
    "is below": "{column} < {value}",
    "is at most": "{column} <= {value}",
    "contains": "contains(lower({column}), {text})",
    "starts with": "starts_with(lower({column}), {text})",
    "ends with": "ends_with(lower({column}), {text})",
    "is filled": "{column} IS NOT NULL",
    "is blank": "{column} IS NULL",
}
"""Each has its SQL, which takes several labels, one value, a piece of text, or nothing."""
_OF_ONE_LABEL = {IS: "{column} = {values}", "is not": "{column} != {values}"}
_ROWS_SEARCHED = 1_000_000
_VALUES_SHOWN = 5


@dataclass(frozen=True)
class Pick:
    """One row of a condition, which may be only partly filled in."""

    column: str | None = None
    operator: str = IS
    values: tuple[str, ...] = ()

    @property
    def takes_labels(self) -> bool:
        return self.operator in _OF_ONE_LABEL

    @property
    def takes_nothing(self) -> bool:
        return OPERATORS[self.operator].count("{") == 1

    @property
    def is_whole(self) -> bool:
        return bool(self.column and (self.values or self.takes_nothing))

    @property
    def sql(self) -> str:
        first, form = next(iter(self.values), ""), OPERATORS[self.operator]
        return (_OF_ONE_LABEL.get(self.operator, form) if len(self.values) == 1 else form).format(
            column=as_identifier(str(self.column)),
            values=literals(self.values),
            value=first if re.fullmatch(r"-?\d+(\.\d+)?", first) else literal(first),
            text=literal(first.lower()),
        )


def picks_of(conditions: Sequence[Condition], *, are_alternatives: bool) -> list[Pick] | None:
    """Show conditions as rows, unless one of them can only be written in SQL."""
    try:
        tests = (
            [parsed_test(each, "filter") for each in conditions]
            if are_alternatives
            else clauses_of(conditions)
        )
    except InputError:
        return None
    picks: dict[object, Pick] = {}
    for test in tests:
        if isinstance(test, Match) and test.label not in (ANY, BLANK):
            earlier = picks.get(test.column, Pick())  # Labels for one column are alternatives.
            picks[test.column] = Pick(test.column, IS, (*earlier.values, test.label))
        elif pick := _pick_of(test):
            picks[test] = pick
        else:
            return None
    return list(picks.values())


def _pick_of(test: Test) -> Pick | None:
    """Find the row that would be written as this condition."""
    if isinstance(test, Match):
        return Pick(test.column, "is filled" if test.label == ANY else "is blank")
    constants = [each for each in walk(test.tree) if isinstance(each, Text | Number)]
    values = tuple(each.text if isinstance(each, Text) else each.written for each in constants)
    tried = (Pick(column, operator, values) for column in test.columns for operator in OPERATORS)
    whole = (each for each in tried if each.is_whole and len(each.sql) <= MAX_EXPRESSION_LENGTH)
    return next((each for each in whole if parse(each.sql, "filter").tree == test.tree), None)


def as_filters(picks: Sequence[Pick]) -> list[str]:
    """Write rows for `where`, with labels as COL=LABEL, which is how an experiment is picked."""
    written: list[str] = []
    for pick in picks:
        matches = [f"{pick.column}={label}" for label in pick.values]
        is_alone = sum(each.column == pick.column for each in picks) == 1
        is_plain = all(
            condition(text) == (pick.column, label)
            for text, label in zip(matches, pick.values, strict=True)
        )
        written += matches if pick.operator == IS and is_alone and is_plain else [pick.sql]
    return written


@dataclass(frozen=True, kw_only=True)
class Preview:
    table: str
    rows: int
    """So many rows were searched."""
    is_whole_table: bool
    matching: int
    values: tuple[str, ...]
    """These are those of the first matching rows."""


def preview_of_conditions(
    tables: Sequence[Table], given: Sequence[Condition], option: str, plan: AnyPlan
) -> list[Preview]:
    """Find the matching rows in each table that the conditions are about."""
    found = conditions_in(tables, given, option)
    previews = []
    for table in (each for each in tables if each.rows):
        tests = parsed_tests(found, option)
        own = tuple(each for each in tests if has_columns(table, each))
        if not own:
            continue

        def matches(cells: Cells, own: tuple[Test, ...] = own) -> str:
            if option == "where":
                return Filters(cells.table, plan, own).compiled(cells).sql
            return " OR ".join(holds(each, cells).sql for each in own)

        columns = list(dict.fromkeys(name for each in own for name in columns_of(each)))
        previews.append(_preview(table, plan, matches, partial(_texts_of, columns)))
    return previews


def preview_of_metric(table: Table, metric: Metric, plan: AnyPlan) -> Preview:
    """Find the rows that have a number for a metric, and the first few of those numbers."""
    tests = [
        parsed_test(condition_in([table], each, "filter"), "filter") for each in metric.chosen_rows
    ]
    written = next((each for each in metric.value if each != NO_COLUMN), None)
    value = value_in(table, written, "value") if written else None
    if isinstance(value, Match):
        tests, value = [*tests, value], None

    def shown(cells: Cells) -> str:
        if not isinstance(value, Expression):
            return "''"
        if metric.counts_values:
            return f"CAST({compiled(value, cells, None).sql} AS VARCHAR)"
        return f"format('{{:.10g}}', round({compiled(value, cells, NUMBER).sql}, 4))"

    def matches(cells: Cells) -> str:
        return " AND ".join(
            [*(holds(each, cells).sql for each in tests), f"{shown(cells)} IS NOT NULL"]
        )

    return _preview(table, plan, matches, shown)


def _texts_of(columns: Sequence[str], cells: Cells) -> str:
    texts = (f"coalesce(nullif({cells.cell(name).text}, ''), {literal(BLANK)})" for name in columns)
    return f"concat_ws(', ', {', '.join(texts)})"


def _preview(
    table: Table, plan: AnyPlan, matches: Callable[[Cells], str], shown: Callable[[Cells], str]
) -> Preview:
    def work() -> Preview:
        rows, matching, values = 0, 0, list[str]()
        most = _ROWS_SEARCHED // len(table.parts)
        for part in table.parts:
            cells = cells_of(table, part, plan)
            first = (
                f"SELECT {matches(cells)} AS m, {shown(cells)} AS x {part.sound_rows} LIMIT {most}"
            )
            ((searched, found),) = part.query(
                f"SELECT count(*), count(*) FILTER (m) FROM ({first})"
            )
            rows, matching = rows + searched, matching + found
            if found and len(values) < _VALUES_SHOWN:
                values += [x for (x,) in part.query(f"SELECT x FROM ({first}) WHERE m LIMIT 200")]
        return Preview(
            table=table.key,
            rows=rows,
            is_whole_table=all(part.rows <= most for part in table.parts),
            matching=matching,
            values=tuple(filter(None, dict.fromkeys(values)))[:_VALUES_SHOWN],
        )

    return with_care([table], work)

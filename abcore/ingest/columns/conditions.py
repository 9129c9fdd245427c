"""What a plan's conditions and values mean in the tables: a column, `COL=LABEL`, or SQL."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from abcore.config.conditions import Condition, Sql, condition, looks_like_sql
from abcore.config.plan import AnyPlan
from abcore.config.tables import Role
from abcore.config.values import Match
from abcore.core.limits import MAX_EXPRESSION_LENGTH
from abcore.core.messages import InputError, Note, note, refusal, suggestion
from abcore.ingest.cells import (
    ANY,
    NO_CELL,
    Cell,
    fold,
    has_label,
    is_blank,
    literal,
    literals,
    without_missing,
)
from abcore.ingest.columns.expressions import (
    LABEL,
    NUMBER,
    TRUTH,
    Cells,
    Compiled,
    compiled,
    first_fault,
)
from abcore.ingest.columns.pooling import experiment_columns
from abcore.ingest.columns.sample import holds_dates, holds_label
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import Table
from abcore.ingest.syntax import Call, Column, Expression, Text, parse, walk

Test = Match | Expression
"""A condition that has been parsed."""
_OPERATOR = re.compile(
    r"""[-+*/%()<>='";]|^[\d.]+$|(^|\s)(is|not|and|or|case|from)\s""", re.IGNORECASE
)
_A_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?|true|false", re.IGNORECASE)
_MOST_LABELS = 1000
_ROWS_SEARCHED = 500_000
_ROWS_TRIED = 50_000


def cells_of(table: Table, part: Part, plan: AnyPlan) -> Cells:
    own = plan.table(table.key)
    return Cells(table=table, part=part, data=own.reading(plan.data), zone=own.timezone)


def parsed_test(given: Condition, option: str) -> Test:
    return given if isinstance(given, Match) else parse(given.text, option)


def columns_of(test: Test) -> list[str]:
    return [test.column] if isinstance(test, Match) else test.columns


def written_as(test: Test) -> str:
    return str(test) if isinstance(test, Match) else test.written


def has_columns(table: Table, test: Test) -> bool:
    return all(map(table.named, columns_of(test)))


def holds(test: Test, cells: Cells) -> Compiled:
    """Give SQL for whether a row meets a condition. It is NULL where blanks leave that open."""
    if isinstance(test, Match):
        return Compiled(has_label(cells.cell(test.column), test.label))
    return compiled(test, cells, TRUTH)


def is_ever_met(table: Table, tests: Sequence[Test], plan: AnyPlan) -> bool:
    """Whether any row meets all of these."""

    def meets(part: Part) -> str:
        return " AND ".join(holds(each, cells_of(table, part, plan)).sql for each in tests)

    return table.has_row(meets)


# Telling a name or a label from SQL.


def condition_in(tables: Sequence[Table], given: Condition, option: str) -> Condition:
    """Settle what a condition is, and that its columns exist in some of these tables.

    A column that exists, with a label that it holds, is never taken for SQL.
    """
    name, _, label = (each.strip() for each in str(given).partition("="))
    if isinstance(given, Match):
        name, label = given
    having = [table for table in reversed(tables) if table.named(name)]
    if having and _is_of_numbers(having[0], name, label, given, option):
        return Sql(f"{as_identifier(name)} = {label}")
    if having and label and (isinstance(given, Match) or _is_label(having, name, label)):
        return Match(str(having[0].named(name)), label)
    if isinstance(given, Match) and not _OPERATOR.search(name):
        raise no_such_column(tables, name, option)
    found = Sql(_with_label_quoted(tables, str(given)))
    require_columns_of(parse(found.text, option), tables)
    return found


def _is_of_numbers(table: Table, column: str, label: str, given: Condition, option: str) -> bool:
    """Whether an equals sign compares numbers, so that 1 finds "true" and 5 finds "5.00".

    Without spaces it names a label if the column has it, and always in `where`, where several are
    alternatives.
    """
    if not (_A_NUMBER.fullmatch(label) and is_numeric(table, column)):
        return False
    if isinstance(given, Match):
        return option != "where" and not holds_label(table, column, label)
    return option != "where" or not holds_label(table, column, label)


def _is_label(tables: Sequence[Table], column: str, label: str) -> bool:
    names = re.findall(r'[^\W\d][\w.]*|(?<=")[^"]+(?=")', label)
    may_be_sql = looks_like_sql(label) or any(map(tables[0].named, names))
    return not may_be_sql or any(holds_label(table, column, label) for table in tables)


def _with_label_quoted(tables: Sequence[Table], text: str) -> str:
    """COL!=LABEL needs no quotes, as COL=LABEL needs none."""
    found = re.fullmatch(r"(.+?)\s*(?:!=|<>)\s*(.+)", text)
    having = [table for table in tables if found and table.named(found[1])]
    if not (found and having) or re.fullmatch(r"[-+\d.]+|true|false|null", found[2], re.IGNORECASE):
        return text
    if not _is_label(having, found[1], found[2]):
        return text
    return f"{as_identifier(found[1])} != {literal(found[2])}"


def as_identifier(column: str) -> str:
    """Write a column's name as SQL, in double quotes unless it can do without."""
    try:
        if parse(column, "filter").tree == Column(column):
            return column
    except InputError:
        pass
    return '"' + column.replace('"', '""') + '"'


def has_any_of(table: Table, column: str, labels: Sequence[str]) -> str:
    """Write the condition that a column has one of these labels, as a user would in SQL."""
    name = as_identifier(column)
    if list(labels) == [ANY]:
        return f"{name} IS NOT NULL"
    are_numbers = is_numeric(table, column) and all(map(_A_NUMBER.fullmatch, labels))
    written = list(labels) if are_numbers else list(map(literal, labels))
    return f"{name} = {written[0]}" if len(written) == 1 else f"{name} IN ({', '.join(written)})"


def plain_column(name: str, option: str = "value") -> Expression:
    return Expression(Column(name), name, option)


def is_expression(table: Table, written: str) -> bool:
    """Whether a value is more than the names of one or more columns, even misspelt ones."""
    are_columns = table.named(written) or all(map(table.named, written.split(",")))
    return not are_columns and bool(_OPERATOR.search(written))


def value_in(table: Table, written: str, option: str) -> Test:
    """Parse a value or a denominator. A plain column is the simplest expression."""
    if column := table.named(written):
        return plain_column(column, option)
    if not _OPERATOR.search(written):
        raise no_such_column([table], written, option)
    name, _, label = (each.strip() for each in written.partition("="))
    if label and table.named(name) and len(written) <= MAX_EXPRESSION_LENGTH:
        return parsed_test(condition_in([table], condition(written), option), option)
    found = parse(_with_label_quoted([table], written), option)
    require_columns_of(found, [table])
    return found


def require_columns_of(expression: Expression, tables: Sequence[Table]) -> None:
    for column in expression.columns:
        if not any(table.named(column) for table in tables):
            raise no_such_column(tables, column, expression.option, expression.written)


def no_such_column(
    tables: Sequence[Table], name: str, option: str, written: str | None = None
) -> InputError:
    """The error for a name that no table has. It may be one of those in a `written` expression."""
    searched = tables if tables[0].given_name or written else tables[:1]
    known = list(dict.fromkeys(column for table in searched for column in table.columns))
    return refusal(
        "no_such_column.in_expression" if written else "no_such_column",
        option=option,
        choices=known,
        column=name,
        written=written or name,
        table=searched[0].name if len(searched) == 1 else "the tables",
        suggestion=suggestion(name, known),
    )


def unseen_labels(table: Table, test: Test, plan: AnyPlan) -> Iterator[Note]:
    """`status != 'cancled'` leaves nothing out, so a label that nearly exists is pointed out."""
    if isinstance(test, Match) or table.is_in_spark:
        return
    cells = cells_of(table, table.parts[0], plan)
    for call in (n for n in walk(test.tree) if isinstance(n, Call) and n.name in ("=", "in")):
        columns = [table.named(each.name) for each in call.arguments if isinstance(each, Column)]
        if len(columns) != 1 or not (column := columns[0]) or cells.kind_of(column) is not LABEL:
            continue
        labels = without_missing(each.text for each in call.arguments if isinstance(each, Text))
        is_small = table.rows <= _ROWS_SEARCHED  # A pass over a large one is not made on a hunch.
        seen = table.labels(column, _MOST_LABELS) if is_small else table.present(column)
        known = {fold(each): each for each in seen}
        others = known.keys() - set(map(fold, labels))
        for label in (each for each in labels if fold(each) not in known):
            close = get_close_matches(fold(label), others, n=1, cutoff=0.75)
            is_a_list = all(fold(each) in known for each in label.split(","))
            if (close or is_a_list) and not holds_label(table, column, label):
                facts: dict[str, Any] = {"option": test.option, "column": column, "label": label}
                if is_a_list:
                    yield note(
                        "unseen_label.list",
                        labels=literals(map(str.strip, label.split(","))),
                        **facts,
                    )
                else:
                    yield note("unseen_label", close=known[close[0]], **facts)


def blank_terms(
    table: Table, value: Expression, rows: Sequence[Test], plan: AnyPlan
) -> Iterator[Note]:
    """`revenue - refund` has no value where nothing was refunded, which is seldom what is meant."""
    is_a_sum = any(isinstance(n, Call) and n.name in ("+", "-") for n in walk(value.tree))
    cells = cells_of(table, part := table.parts[0], plan)
    numbers = [
        each
        for each in map(table.named, value.columns)
        if each and cells.kind_of(each) in (NUMBER, None)
    ]
    if (
        not is_a_sum
        or len(numbers) < 2
        or any(isinstance(n, Call) and n.name in ("case", "nullif") for n in walk(value.tree))
    ):
        return
    counts = [holds(each, cells).sql for each in rows]
    is_lost = [
        *counts,
        f"{compiled(value, cells, NUMBER).sql} IS NULL",
        f"{cells.number(numbers[0]).sql} <> 0",
    ]
    first = f"SELECT {' AND '.join(is_lost)} AS lost {part.sound_rows} LIMIT {_ROWS_TRIED}"
    if part.query(f"SELECT 1 FROM ({first}) WHERE lost LIMIT 1"):
        blank = min(numbers[1:], key=lambda column: len(table.present(column)))
        facts: dict[str, Any] = {
            "written": value.written,
            "first": numbers[0],
            "blank": as_identifier(blank),
        }
        yield note("blank_term", level="alert", option=value.option, **facts)


def exclusions_on(table: Table, plan: AnyPlan) -> dict[Condition, Test]:
    """Give the conditions by which a row of this table leaves its user out."""
    every = (*plan.exclusions, *plan.table(table.key).exclude_users)
    tests = {each: parsed_test(each, "exclude_users") for each in every}
    return {given: test for given, test in tests.items() if has_columns(table, test)}


def as_match(test: Test) -> Match | None:
    """Give the column and the label, if all that a condition asks for is one label."""
    if isinstance(test, Match):
        return test
    match test.tree:
        case Call("=", (Column(column), Text(label))):
            return Match(column, label)
    return None


# The filters that choose a table's rows.


def clauses_of(where: Sequence[Condition]) -> list[Test]:
    """Each side of an AND stands alone, since the two may be about different tables."""
    tests = [parsed_test(each, "where") for each in dict.fromkeys(where)]
    return [own for each in tests for own in ([each] if isinstance(each, Match) else each.clauses)]


def parsed_tests(given: Sequence[Condition], option: str) -> list[Test]:
    """Each side of an AND in `where` is a test of its own, since it finds its own tables."""
    return clauses_of(given) if option == "where" else [parsed_test(each, option) for each in given]


@dataclass(frozen=True)
class Filters:
    table: Table
    plan: AnyPlan
    tests: tuple[Test, ...]

    @staticmethod
    def on(table: Table, plan: AnyPlan) -> "Filters":
        """Take the table's own filters, and those of the plan whose columns the table has.

        The plan's choice of days is of events, and does not undo the links made on other days.
        """
        of_plan = [each for each in clauses_of(plan.data.where) if has_columns(table, each)]
        if table.role is Role.IDENTITIES:
            of_plan = [
                test
                for test in of_plan
                if not any(holds_dates(table, name) for name in columns_of(test))
            ]
        own = [each for each in clauses_of(plan.table(table.key).where) if has_columns(table, each)]
        return Filters(table, plan, tuple(dict.fromkeys([*of_plan, *own])))

    def __bool__(self) -> bool:
        return bool(self.tests)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.tests for name in columns_of(each)))

    def passes(self, part: Part, arm: Cell | None = None) -> str:
        """Give SQL for whether a row passes."""
        return self.compiled(cells_of(self.table, part, self.plan), arm).sql

    def compiled(self, cells: Cells, arm: Cell | None = None) -> Compiled:
        """Labels for one column are alternatives, and all else must hold together.

        Given `arm`, a row with no arm passes where it is blank: trackers name the experiment on
        exposure rows only.
        """

        def spares_blanks(columns: Sequence[str]) -> bool:
            return bool(arm and (arm is not NO_CELL or experiment_columns(columns)))

        has_no_arm = is_blank(arm or NO_CELL)
        matches, tests, faults = [each for each in self.tests if isinstance(each, Match)], [], []
        for column in dict.fromkeys(each.column for each in matches):
            either = [holds(each, cells).sql for each in matches if each.column == column]
            if spares_blanks([column]):
                either.append(f"({is_blank(cells.cell(column))} AND {has_no_arm})")
            tests.append(f"({' OR '.join(either)})")
        for each in (each for each in self.tests if isinstance(each, Expression)):
            sql, fault = holds(each, cells)
            tests.append(
                f"coalesce({sql}, {has_no_arm if spares_blanks(each.columns) else 'false'})"
            )
            faults.append(fault)
        return Compiled(" AND ".join(tests) or "true", first_fault(*faults))

"""From an expression's tree to SQL on one part's cells.

Cells are mostly text, so each column is read as what it meets: a number, a time or a label. A blank
is NULL. So is a cell that cannot be read, which also gives its row a *fault*, as a division by zero
does. A fault counts only where it decides the result, as in the branch of a CASE that is taken.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from abcore.config.parts import DataPlan
from abcore.core.formatting import quoted
from abcore.core.messages import InputError, say
from abcore.core.timeline import SECOND, named_span
from abcore.ingest import times
from abcore.ingest.cells import (
    ANY,
    MISSING_LABELS,
    Cell,
    fold,
    has_label,
    is_blank,
    literal,
    literals,
    spellings_of_label,
    without_missing,
)
from abcore.ingest.columns.currencies import (
    AMOUNT,
    currency_of,
    spellings_of,
    surety,
    with_amounts_marked,
)
from abcore.ingest.columns.sample import holds_dates, holds_label
from abcore.ingest.columns.spelling import (
    decimal_marks,
    holds_a_number,
    is_numeric,
    time_spelling,
)
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import Table
from abcore.ingest.sources.workspace import Reason
from abcore.ingest.syntax import NULL, Call, Column, Expression, Node, Number, Text, walk
from abcore.ingest.values import LARGEST, as_number, is_missing_number


class Kind(Enum):
    """What a node stands for, in the words of a message. In SQL, a time is its ticks."""

    NUMBER = "a number"
    LABEL = "text"
    TIME = "a time"
    TRUTH = "a condition"


class Compiled(NamedTuple):
    sql: str
    fault: str | None = None
    """This is SQL for the row's `Reason`, or NULL. It is None if no row can have one."""


NUMBER, LABEL, TIME, TRUTH = Kind
_SQL_TYPES = {NUMBER: "DOUBLE", LABEL: "VARCHAR", TIME: "BIGINT", TRUTH: "BOOLEAN"}
_FORMS: dict[str, tuple[Kind, Kind, str]] = {
    "*": (NUMBER, NUMBER, "({0} * {1})"),
    **{name: (NUMBER, NUMBER, name + "({0})") for name in ("abs", "floor", "ceil")},
    **{name: (LABEL, LABEL, name + "({0})") for name in ("lower", "upper", "trim")},
    "length": (LABEL, NUMBER, "CAST(length({0}) AS DOUBLE)"),
    "like": (LABEL, TRUTH, "({0} LIKE {1})"),
    "ilike": (LABEL, TRUTH, "({0} ILIKE {1})"),
    **{name: (LABEL, TRUTH, name + "({0}, {1})") for name in ("starts_with", "ends_with")},
    "contains": (LABEL, TRUTH, "contains({0}, {1})"),
    "not": (TRUTH, TRUTH, "(NOT {0})"),
    "date": (TIME, TIME, "epoch_us(date_trunc('day', make_timestamp({0})))"),
    "hour": (TIME, NUMBER, "CAST(hour(make_timestamp({0})) AS DOUBLE)"),
    "isodow": (TIME, NUMBER, "CAST(isodow(make_timestamp({0})) AS DOUBLE)"),
    "as time": (TIME, TIME, "{0}"),
    "as truth": (TRUTH, TRUTH, "{0}"),
    "as number": (NUMBER, NUMBER, "{0}"),
}
"""Each of these calls has the kind of its arguments, the kind of its result, and its SQL."""
_PARTIAL = {
    "/": ("({0} / nullif({1}, 0))", "{1} = 0"),
    "%": ("({0} % nullif({1}, 0))", "{1} = 0"),
    "sqrt": ("TRY(sqrt({0}))", "{0} < 0"),
    "ln": ("TRY(ln({0}))", "{0} <= 0"),
}
"""These have no value for some numbers. Each has its SQL, and that for whether it has none."""
_OF_NUMBERS = (*_PARTIAL, "+", "-", "round", "epoch", AMOUNT)
_CHOOSING = ("coalesce", "least", "greatest", "nullif")
_ORDERING = ("<", "<=", ">", ">=", "between")
_EXACT_DIGITS = 15


def first_fault(*faults: str | None) -> str | None:
    present = list(dict.fromkeys(filter(None, faults)))
    return f"coalesce({', '.join(present)})" if present else None


def fault_if(test: str, fault: object) -> str | None:
    return f"CASE WHEN {test} THEN {fault} END" if fault else None


_LARGEST_USABLE = math.nextafter(LARGEST, 0)


@dataclass(frozen=True, kw_only=True)
class Cells:
    """One part's columns, read as any kind. `data` are the table's own reading options."""

    table: Table
    part: Part
    data: DataPlan
    zone: str | None = None
    """This is the zone of the table's own clock, where it is not the plan's."""
    bind: Callable[[str], str] = str
    """A query that works out each cell's value once gives it a name with this."""
    bind_cast: Callable[[str], str] | None = None
    """The same for the plain cast of a cell, which is worked out before that."""
    read: set[tuple[str, Kind]] = field(default_factory=set)
    """This collects the columns that have been read, each with the kind that it was read as."""

    def kind_of(self, column: str) -> Kind | None:
        """Say what a column holds, unless its first rows are blank."""

        def work() -> Kind | None:
            if not self.table.present(column):
                return None
            if holds_dates(self.table, column):
                return TIME
            return NUMBER if is_numeric(self.table, column) else LABEL

        return self.table.remembered(("kind", column), work)

    def parsed_number(self, column: str) -> str:
        """Give SQL for a cell's number, which may be NaN or too large to use."""
        self.read.add((column, NUMBER))
        mark = decimal_marks(self.table, column, self.data.decimal)[self.part]
        return self.bind(as_number(self.part.cell(column), mark, self.bind_cast))

    def number(self, column: str) -> Compiled:
        value = self.parsed_number(column)
        is_usable = f"{value} BETWEEN {-_LARGEST_USABLE} AND {_LARGEST_USABLE}"
        is_missing = is_missing_number(self.part.cell(column))
        return Compiled(
            f"CASE WHEN {is_usable} THEN {value} END",
            f"CASE WHEN {is_usable} THEN NULL WHEN NOT {is_missing} THEN {Reason.BAD_VALUE} END",
        )

    def time(self, column: str) -> Compiled:
        self.read.add((column, TIME))
        if not self.table.present(column) and not self.table.labels(column, 1):
            return Compiled("CAST(NULL AS BIGINT)")
        spelling = time_spelling(self.table, column, self.data, self.zone)
        ticks = self.bind(f"CAST({spelling.sql[self.part]} AS BIGINT)")
        is_usable = times.is_usable(ticks)
        is_filled = f"NOT {is_blank(self.part.cell(column))}"
        return Compiled(
            f"CASE WHEN {is_usable} THEN {ticks} END",
            f"CASE WHEN {is_usable} THEN NULL WHEN {is_filled} THEN {Reason.BAD_TIME} END",
        )

    def label(self, column: str) -> Compiled:
        """NA and None stay labels, since they may be a region or a plan."""
        text = f"trim({self.cell(column).text})"
        is_missing = f"list_contains([{literals(MISSING_LABELS)}], lower({text}))"
        return Compiled(f"CASE WHEN NOT {is_missing} THEN {text} END")

    def is_missing(self, column: str) -> str:
        """Give SQL for whether a cell is blank. Among codes such as EU and US, NA is one too."""
        cell, labels = self.cell(column), self.table.present(column)
        if labels and all(re.fullmatch("[A-Z]{2,5}", each) for each in labels):
            return f"({is_blank(cell)} AND NOT {has_label(cell, 'NA')})"
        return is_blank(cell)

    def cell(self, column: str) -> Cell:
        self.read.add((column, LABEL))
        return self.part.cell(column)

    def rate(self, column: str) -> str:
        """Give SQL for what one unit of a column is worth. It is NULL where there is no rate."""
        cell = self.cell(str(currency_of(self.table, column)))
        branches = [
            f"WHEN {has_label(cell, spelling)} THEN CAST({rate!r} AS DOUBLE)"
            for currency, rate in ((str(self.data.currency), 1.0), *self.data.rates)
            for spelling in dict.fromkeys(map(fold, spellings_of(currency)))
        ]
        return self.bind(f"CASE {' '.join(branches)} END")


def compiled(expression: Expression, cells: Cells, wanted: Kind | None) -> Compiled:
    """Give an expression's SQL as the `wanted` kind, or else as whatever it is by itself."""
    tree, compiler = expression.tree, _Compiler(expression, cells)
    if cells.data.currency not in (None, ANY):
        is_amount = wanted is NUMBER and bool(surety(cells.table, tree))
        tree = with_amounts_marked(cells.table, tree, is_amount)
    sql, fault = compiler.as_kind(tree, wanted or kind_of_expression(expression, cells))
    if wanted is not NUMBER or not any(
        isinstance(n, Call) and n.name in ("*", "/") for n in walk(tree)
    ):
        return Compiled(sql, fault)
    overflows = fault_if(f"abs({sql}) >= {LARGEST}", int(Reason.BAD_VALUE))
    return Compiled(sql, first_fault(fault, overflows))


def may_have_no_value(expression: Expression) -> bool:
    """Whether it divides, or takes a root or a logarithm."""
    return any(isinstance(n, Call) and n.name in _PARTIAL for n in walk(expression.tree))


def kind_of_expression(expression: Expression, cells: Cells) -> Kind:
    compiler = _Compiler(expression, cells)
    return compiler.own_kind(expression.tree) or compiler.common_kind([expression.tree])


@dataclass(frozen=True)
class _Compiler:
    expression: Expression
    cells: Cells

    def as_kind(self, node: Node, wanted: Kind) -> Compiled:
        if node == NULL:
            return Compiled(f"CAST(NULL AS {_SQL_TYPES[wanted]})")
        if isinstance(node, Column):
            return self._column(node, wanted)
        if isinstance(node, Text):
            return self._text(node, wanted)
        if isinstance(node, Call) and _alternatives(node) != [node]:
            return self._choice(node, wanted)
        own = self.own_kind(node)
        sql, fault = self._number(node) if isinstance(node, Number) else self._call(node)
        if (own, wanted) == (TRUTH, NUMBER):
            return Compiled(f"CAST({sql} AS DOUBLE)", fault)
        if own is not wanted:
            raise self._mismatch(node, own, wanted)
        return Compiled(sql, fault)

    def own_kind(self, node: Node) -> Kind | None:
        """Columns, quoted text, NULL and choices among those take the kind of what they meet."""
        if isinstance(node, Number):
            return NUMBER
        if not isinstance(node, Call) or node == NULL or _alternatives(node) != [node]:
            return None
        if node.name in _FORMS:
            return _FORMS[node.name][1]
        return NUMBER if node.name in _OF_NUMBERS else TRUTH

    def common_kind(self, nodes: Sequence[Node], *, is_ordered: bool = False) -> Kind:
        """Choose the kind as which some nodes are compared."""
        every = [each for node in nodes for each in _alternatives(node)]
        firm = {self.own_kind(each) for each in every} - {None}
        held = {self.cells.kind_of(self._named(each)) for each in every if isinstance(each, Column)}
        if firm & {NUMBER, TRUTH}:
            return NUMBER
        if TIME in firm or (TIME in held and not firm):
            return TIME
        has_text = any(isinstance(each, Text) for each in every)
        if firm or (has_text and not is_ordered):
            return LABEL
        if NUMBER in held and (is_ordered or LABEL not in held):
            return NUMBER
        is_dated = any(isinstance(n, Text) and re.match(r"\d{4}-\d\d-\d\d", n.text) for n in every)
        return TIME if held == {None} and is_dated else LABEL

    def _named(self, column: Column) -> str:
        return self.cells.table.named(column.name) or column.name

    def _column(self, node: Column, wanted: Kind) -> Compiled:
        column = self._named(node)
        held = self.cells.kind_of(column)
        if wanted is LABEL:
            return self.cells.label(column)
        if wanted is TIME and held in (TIME, None):
            return self.cells.time(column)
        has_numbers = held in (NUMBER, None) or holds_a_number(self.cells.table, column)
        if wanted is TIME or not has_numbers:
            raise self._mismatch(node, held, wanted)
        sql, fault = self.cells.number(column)
        return Compiled(sql if wanted is NUMBER else f"({sql} <> 0)", fault)

    def _text(self, node: Text, wanted: Kind) -> Compiled:
        if wanted is LABEL:
            return Compiled(literal(node.text))
        if wanted is NUMBER and _is_a_number(node.text):
            return self._number(Number(node.text))
        if wanted is TIME:
            try:
                ticks, _ = named_span(node.text, self.cells.data.timezone, is_numbered=False)
                return Compiled(f"CAST({ticks} AS BIGINT)")
            except ValueError:
                pass
        raise self._mismatch(node, LABEL, wanted)

    def _number(self, node: Number) -> Compiled:
        if not (_is_a_number(node.written) and abs(float(node.written)) < LARGEST):
            raise self.expression.refusal("bad_expression.large", number=node.written)
        return Compiled(f"CAST('{float(node.written)!r}' AS DOUBLE)")

    def _each(self, nodes: Sequence[Node], kind: Kind) -> tuple[list[str], str | None]:
        """Compile some arguments. A fault in any of them is the call's."""
        found = [self.as_kind(node, kind) for node in nodes]
        return [each.sql for each in found], first_fault(*(each.fault for each in found))

    def _call(self, call: Call) -> Compiled:
        name, arguments = call.name, call.arguments
        if name in ("true", "false"):
            return Compiled(name)
        if name in _FORMS:
            takes, _, form = _FORMS[name]
            parts, fault = self._each(arguments, takes)
            return Compiled(form.format(*parts), fault)
        if name in ("and", "or"):
            parts, fault = self._each(arguments, TRUTH)
            sql = f"({f' {name} '.join(parts)})"
            return Compiled(sql, fault_if(f"{sql} IS NULL", fault))
        if name == "is null":
            return self._is_null(arguments[0])
        if name == "epoch":
            (ticks,), fault = self._each(arguments, TIME)
            return Compiled(f"({times.to_utc(ticks, self.cells.data.timezone)} / {SECOND})", fault)
        return self._arithmetic(call) if name in _OF_NUMBERS else self._comparison(call)

    def _arithmetic(self, call: Call) -> Compiled:
        name, last = call.name, call.arguments[-1]
        parts, fault = self._each(call.arguments, NUMBER)
        if name == AMOUNT and isinstance(last, Column):  # Zero is the same in every currency.
            rate = self.cells.rate(self._named(last))
            return Compiled(f"IF({parts[0]} = 0, 0, {parts[0]} * {rate})", fault)
        if name == "round":
            places = last.written if isinstance(last, Number) else ""
            if len(parts) > 1 and not re.fullmatch(r"-?(\d|1[0-5])", places):
                raise self.expression.refusal("bad_expression.places")
            return Compiled(f"round({parts[0]}, {int(places) if len(parts) > 1 else 0})", fault)
        if name not in _PARTIAL:
            return Compiled(f"({f' {name} '.join(['0', *parts][-2:])})", fault)
        if name in ("/", "%") and isinstance(last, Number) and not float(last.written):
            raise self.expression.refusal("bad_expression.zero")
        sql, has_none = (form.format(*parts) for form in _PARTIAL[name])
        has_none += f" AND {parts[0]} IS NOT NULL"
        return Compiled(sql, first_fault(fault, fault_if(has_none, int(Reason.UNDEFINED))))

    def _is_null(self, node: Node) -> Compiled:
        if isinstance(node, Column):
            return Compiled(self.cells.is_missing(self._named(node)))
        (sql,), fault = self._each([node], self.common_kind([node]))
        return Compiled(f"({sql} IS NULL)", fault)

    def _comparison(self, call: Call) -> Compiled:
        name, nodes = call.name, _with_ids_as_text(call)
        if name != "is" and NULL in nodes:
            raise self.expression.refusal("bad_expression.null")
        kind = self.common_kind(nodes, is_ordered=name in _ORDERING)
        subject, *others = sorted(nodes, key=_is_text) if name == "=" else nodes
        if name in ("=", "in") and isinstance(subject, Column) and all(map(_is_text, others)):
            labels = [each.text for each in others if isinstance(each, Text)]
            if kind is LABEL or not any(labels):
                return self._has_label(subject, labels)
        are_days = all(
            isinstance(n, Text) and re.fullmatch(r"\d{4}-\d\d-\d\d", n.text) for n in others
        )
        if name in ("=", "in") and kind is TIME and are_days:  # Nobody means its midnight alone.
            nodes = (Call("date", (subject,)), *others)
        parts, fault = self._each(nodes, kind)
        first, *rest = (f"lower({each})" if kind is LABEL else each for each in parts)
        if name == "between":
            return Compiled(f"({first} BETWEEN {' AND '.join(rest)})", fault)
        operator = {"is": "IS NOT DISTINCT FROM"}.get(name, name)
        return Compiled(f"({first} {operator} ({', '.join(rest)}))", fault)

    def _has_label(self, node: Column, labels: Sequence[str]) -> Compiled:
        """Labels match as in COL=LABEL, in any case. Empty text matches a blank."""
        column = self._named(node)
        if self.cells.kind_of(column) is NUMBER:
            words = [each for each in without_missing(labels) if not _is_a_number(each)]
            is_plain = all(map(_is_a_number, self.cells.table.present(column)))
            if words and is_plain and not holds_label(self.cells.table, column, words[0]):
                raise self._mismatch(Text(words[0]), LABEL, NUMBER)
        wanted = dict.fromkeys(each for label in labels for each in spellings_of_label(label))
        blanks = [each for each in MISSING_LABELS if each not in wanted]
        folded = self.cells.bind(f"coalesce(lower(trim({self.cells.cell(column).text})), '')")
        return Compiled(
            f"CASE WHEN list_contains([{literals(wanted)}], {folded}) THEN true "
            f"WHEN NOT list_contains([{literals(blanks)}], {folded}) THEN false END"
        )

    def _choice(self, call: Call, wanted: Kind) -> Compiled:
        if call.name in _CHOOSING:
            parts, fault = self._each(call.arguments, wanted)
            sql = f"{call.name}({', '.join(parts)})"
            read = [
                own
                for own, node in zip(parts, call.arguments, strict=True)
                if _reads_a_column(node)
            ]
            # A cap fills no blank.
            if call.name in ("least", "greatest") and 0 < len(read) < len(parts):
                sql = f"CASE WHEN coalesce({', '.join(read)}) IS NOT NULL THEN {sql} END"
            return Compiled(sql, fault)
        *branches, otherwise = call.arguments
        tests = [self.as_kind(each, TRUTH) for each in branches[::2]]
        results = [self.as_kind(each, wanted) for each in (*branches[1::2], otherwise)]
        values, faults = "", ""
        for test, result in zip(tests, results, strict=False):
            values += f" WHEN {test.sql} THEN {result.sql}"
            if test.fault:
                faults += f" WHEN {test.fault} IS NOT NULL THEN {test.fault}"
            faults += f" WHEN {test.sql} THEN {result.fault or 'NULL'}"
        may_fail = any(each.fault for each in (*tests, *results))
        return Compiled(
            f"CASE{values} ELSE {results[-1].sql} END",
            f"CASE{faults} ELSE {results[-1].fault or 'NULL'} END" if may_fail else None,
        )

    def _mismatch(self, node: Node, found: Kind | None, wanted: Kind) -> InputError:
        if isinstance(node, Call):
            what = f"the result of {node.name}"
        elif isinstance(node, Column):
            what = f"the column {quoted(self._named(node))}"
        else:
            what = quoted(node.text) if isinstance(node, Text) else node.written
        hint = "bad_expression.kind.truth" if wanted is TRUTH else "bad_expression.kind.text"
        return self.expression.refusal(
            "bad_expression.kind",
            what=what,
            found=(found or LABEL).value,
            wanted=wanted.value,
            hint=say("bad_expression.kind.times" if TIME in (found, wanted) else hint),
        )


def _alternatives(node: Node) -> list[Node]:
    """List the nodes whose value a choice such as CASE may have. Any other node is its own."""
    if not isinstance(node, Call) or node.name not in ("case", *_CHOOSING):
        return [node]
    own = (*node.arguments[1::2], node.arguments[-1]) if node.name == "case" else node.arguments
    return [each for argument in own for each in _alternatives(argument)]


def _with_ids_as_text(call: Call) -> tuple[Node, ...]:
    """Whole numbers that are too long for a float are ids, and are compared digit by digit."""
    numbers = [each.written for each in call.arguments if isinstance(each, Number)]
    has_ids = any(each.isdecimal() and len(each) > _EXACT_DIGITS for each in numbers)
    if call.name in _ORDERING or not has_ids:
        return call.arguments
    return tuple(Text(n.written) if isinstance(n, Number) else n for n in call.arguments)


def _reads_a_column(node: Node) -> bool:
    return any(isinstance(each, Column) for each in walk(node))


def _is_text(node: Node) -> bool:
    return isinstance(node, Text)


def _is_a_number(text: str) -> bool:
    return bool(
        re.fullmatch(r"\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*", text, re.IGNORECASE | re.A)
    )

"""Rows that cannot be read: a note or a refusal, with the column at fault and what mends it."""

import re
from collections.abc import Sequence
from itertools import compress

from abcore.config.plan import AnyPlan
from abcore.config.tables import Role
from abcore.config.values import Match
from abcore.core.messages import InputError, Message, Note, about_table, note, refusal, say
from abcore.ingest import values
from abcore.ingest.cells import has_label, mentions, without_missing
from abcore.ingest.columns.aliases import other_id
from abcore.ingest.columns.conditions import cells_of
from abcore.ingest.columns.expressions import NUMBER, Kind, compiled, may_have_no_value
from abcore.ingest.columns.layout import Layout
from abcore.ingest.columns.names import definitions_on
from abcore.ingest.columns.sample import MOST_COLUMNS_TRIED, holds_dates, holds_labels
from abcore.ingest.columns.spelling import number_sql
from abcore.ingest.columns.vocabulary import EXPOSING
from abcore.ingest.rows.account import Ledger, listed_rows, reason_in_words, unfetched
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import Table
from abcore.ingest.sources.workspace import NOT_DATA, UNREADABLE, UNWANTED, Reason
from abcore.ingest.syntax import Expression

_MOST_UNREADABLE = 0.01
_MOST_WORTH_SKIPPING = 0.5
_MOST_LABELS = 10


def require_readable(
    ledger: Ledger, every: Sequence[Table], plan: AnyPlan, tables: Sequence[Table] = ()
) -> list[Note]:
    """A few unreadable rows are a note. More are refused, unless the plan says to skip them.

    `tables` are those that the ledger covers, if it is not every one.
    """
    tables = tables or every
    bad = ledger.total(*UNREADABLE)
    if not bad:
        return []
    rows = sum(table.rows for table in tables) - ledger.total(*NOT_DATA, *UNWANTED)
    # Rows without an id are fetched whoever they are of, and so are a share of everybody's.
    nameless, everybodys = (
        ledger.total(Reason.NO_USER),
        rows + unfetched(tables)[Reason.OTHER_USERS],
    )
    share = nameless / everybodys + (bad - nameless) / rows
    worst = max(UNREADABLE, key=ledger.total)
    column = _column_at_fault(tables, plan, worst)
    cause = reason_in_words(worst)
    found = say(
        "bad_rows.found",
        rows=bad,
        share=share,
        cause=say("bad_rows.in_column", cause=cause, column=column) if column else cause,
        example=_example(ledger, every, worst),
    )
    if share <= _MOST_UNREADABLE:
        return [note("bad_rows", found=found)]
    if other := _column_beside_blanks(tables[0], plan, worst):
        key = "bad_rows.second_id" if worst is Reason.NO_USER else "bad_rows.flat"
        raise refusal(key, choices=[other], found=found, other=other)
    if plan.data.skip_bad_rows and bad < rows:
        return [note("bad_rows", found=found)]
    if column and worst is Reason.BAD_VALUE:
        _refuse_labels(tables, plan, column)
    doubt = say("bad_rows.doubt", column=column) if column else ""
    key = "bad_rows.all" if share > _MOST_WORTH_SKIPPING else "bad_rows.many"
    raise refusal(key, found=found, doubt=doubt, column=column or "")


def _column_beside_blanks(table: Table, plan: AnyPlan, reason: Reason) -> str | None:
    """Find a second id or an exposure time in the rows that lack the first id or the event's time.

    Those rows are the visitors who did not log in or did not buy, so skipping them is no remedy.
    """
    data, free = plan.data, table.columns[:MOST_COLUMNS_TRIED]
    if reason is Reason.NO_USER and len(data.user) == 1 and not data.alias:
        lacking, others = data.user[0], list(filter(None, [other_id(table, data.user[0])]))
    elif (
        reason is Reason.BAD_TIME
        and data.time
        and not data.exposure_time
        and table.role is Role.EVENTS
    ):
        worded = [each for each in free if each != data.time and mentions(each, EXPOSING)]
        lacking, others = data.time, [each for each in worded if holds_dates(table, each)]
    else:
        return None
    is_blank = [not without_missing([each]) for each in table.sample(lacking)]
    for column in others:
        if len(without_missing(compress(table.sample(column), is_blank))) > sum(is_blank) / 2:
            return column
    return None


def require_defined(ledger: Ledger, layout: Layout) -> None:
    """Refuse an expression that divides by zero. Leaving its rows out would choose among users."""
    for number, laid in enumerate(layout.tables):
        own = ledger.only(number)
        if not (rows := own.total(Reason.UNDEFINED)):
            continue
        table, tables = laid.table, [each.table for each in layout.tables]
        found = definitions_on(table, layout.plan, is_first=not number)
        dividing = {
            test: kind
            for test, kind in found
            if isinstance(test, Expression) and may_have_no_value(test)
        }
        failing = (
            test for test, kind in dividing.items() if _ever_fails(table, layout, test, kind)
        )
        with about_table(table.given_name):
            raise next(failing, next(iter(dividing))).refusal(
                "bad_expression.undefined",
                rows=rows,
                example=_example(own, tables, Reason.UNDEFINED),
            )


def _ever_fails(table: Table, layout: Layout, test: Expression, kind: Kind | None) -> bool:
    def fails(part: Part) -> str:
        fault = compiled(test, cells_of(table, part, layout.plan), kind).fault
        return f"{fault or 'NULL'} = {Reason.UNDEFINED}"

    return table.has_row(fails)


def _example(ledger: Ledger, tables: Sequence[Table], reason: Reason) -> Message | str:
    for row in listed_rows(tables, {reason: ledger.places[reason][:1]}):
        return say("bad_rows.example", line=row.line, file=row.file, text=row.text)
    return ""


def _column_at_fault(tables: Sequence[Table], plan: AnyPlan, reason: Reason) -> str | None:
    if reason is Reason.NO_USER:
        return ", ".join(plan.data.user)
    if reason is Reason.BAD_TIME:  # With two tables of times, the example says which.
        return plan.data.time if len(tables) == 1 else None
    if reason is not Reason.BAD_VALUE:
        return None
    columns: dict[str, Match | None] = {}
    for metric in plan.metrics:
        columns |= dict.fromkeys(filter(None, [*metric.value, metric.denominator]), metric.event)
        columns |= dict.fromkeys(metric.covariates)
    for table in tables:  # Any column that SQL reads as a number may be the one.
        cells = cells_of(table, table.parts[0], plan)
        for test, kind in definitions_on(table, plan, is_first=table.role is Role.EVENTS):
            if isinstance(test, Expression):
                compiled(test, cells, kind)
        columns |= {name: columns.get(name) for name, kind in cells.read if kind is NUMBER}
    columns |= dict.fromkeys(column for _, column in plan.data.summary)
    known = [column for column in columns if any(table.named(column) for table in tables)]
    known = [column for column in known if not _is_category(tables, plan, column)]
    if len(known) < 2:
        return next(iter(known), None)
    return max(known, key=lambda column: _bad_cells(tables, plan, column, columns[column]))


def _is_category(tables: Sequence[Table], plan: AnyPlan, column: str) -> bool:
    having = [table for table in tables if table.named(column)]
    is_covariate = any(column in metric.covariates for metric in plan.metrics)
    return is_covariate and holds_labels(having, column, is_grouping=False)


def _bad_cells(tables: Sequence[Table], plan: AnyPlan, column: str, rows: Match | None) -> int:
    count = 0
    for table in (each for each in tables if each.named(column)):
        for part, number in number_sql(table, column, plan.data.decimal).items():
            counts = has_label(part.cell(rows.column), rows.label) if rows else "true"
            is_missing = values.is_missing_number(part.cell(column))
            is_bad = f"NOT {values.is_usable_number(number)} AND NOT {is_missing}"
            query = f"SELECT count(*) {part.sound_rows} AND {counts} AND {is_bad}"
            count += part.query(query)[0][0]
    return count


def _refuse_labels(tables: Sequence[Table], plan: AnyPlan, column: str) -> None:
    """Where a column holds words, skipping the rows would leave out all who share a word."""
    table = next(each for each in tables if each.named(column))
    labels = without_missing(table.labels(column))
    if sum(bool(re.fullmatch(r"[\d\W]+", label)) for label in labels) > len(labels) / 2:
        return
    if any(column in metric.covariates for metric in plan.metrics):
        raise refusal("labels_for_numbers.covariate", column=column, labels=labels[:3])
    if any(column == metric.denominator for metric in plan.metrics):
        example = str(Match(column, labels[0]))
        raise refusal("labels_for_numbers.denominator", column=column, example=example)
    if len(labels) > _MOST_LABELS or (
        not any(column in metric.value for metric in plan.metrics) and not plan.data.summary
    ):
        return
    choices = [str(Match(column, label)) for label in labels]
    if plan.primary.value != (column,):
        raise refusal("labels_for_numbers.further", column=column, offered=choices)
    asked = say("labels_for_numbers", column=column)
    said = say("question.with_choices", option="event", asked=asked, offered=choices)
    raise InputError(said, choices=choices, question=asked)

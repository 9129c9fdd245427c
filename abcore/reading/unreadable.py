"""Rows that cannot be read: a note or a refusal, with the column at fault and what mends it."""

import re
from collections.abc import Sequence

from abcore.messages import InputError, Message, Note, note, refusal, say
from abcore.parsing import numbers
from abcore.parsing.labels import has_label, without_missing
from abcore.plans.plan import AnyPlan
from abcore.plans.values import Match
from abcore.rows.account import Ledger, listed_rows, reason_in_words
from abcore.schema.number_spelling import number_sql
from abcore.schema.traits import holds_labels
from abcore.sources.reasons import NOT_DATA, UNREADABLE, UNWANTED, Reason
from abcore.sources.table import Table

_MOST_UNREADABLE = 0.01
_MOST_WORTH_SKIPPING = 0.5
_MOST_LABELS = 10


def check_bad_rows(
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
    worst = max(UNREADABLE, key=ledger.total)
    column = _column_at_fault(tables, plan, worst)
    cause = reason_in_words(worst)
    found = say(
        "bad_rows.found",
        rows=bad,
        share=bad / rows,
        cause=say("bad_rows.in_column", cause=cause, column=column) if column else cause,
        example=_example(ledger, every, worst),
    )
    if bad / rows <= _MOST_UNREADABLE or (plan.data.skip_bad_rows and bad < rows):
        return [note("bad_rows", found=found)]
    if column and worst is Reason.BAD_VALUE:
        _refuse_labels(tables, plan, column)
    doubt = say("bad_rows.doubt", column=column) if column else ""
    key = "bad_rows.all" if bad / rows > _MOST_WORTH_SKIPPING else "bad_rows.many"
    raise refusal(key, found=found, doubt=doubt, column=column or "")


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
            is_bad = (
                f"NOT {numbers.is_usable(number)} AND NOT {numbers.is_missing(part.cell(column))}"
            )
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
    if len(labels) > _MOST_LABELS:
        return
    choices = [str(Match(column, label)) for label in labels]
    if plan.primary.value != (column,):
        raise refusal("labels_for_numbers.further", column=column, offered=choices)
    asked = say("labels_for_numbers", column=column)
    said = say("question.with_choices", option="event", asked=asked, offered=choices)
    raise InputError(said, choices=choices, question=asked)

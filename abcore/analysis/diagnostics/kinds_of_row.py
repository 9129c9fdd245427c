"""Questions on whether a table's rows are of one kind: one metric, status, clock and phase."""

from collections.abc import Iterator, Sequence

import numpy as np

from abcore.analysis.checks import Doubt, Severity
from abcore.analysis.diagnostics.amounts import echoing_column, is_known_money
from abcore.analysis.diagnostics.examining import (
    FEWEST,
    Examination,
    RowCheck,
    follows_the_arm,
    found,
)
from abcore.analysis.trials import mend_to
from abcore.config.values import Match
from abcore.core.arrays import Bools, Ints, divide
from abcore.core.formatting import listing, percent, quoted
from abcore.core.messages import Mend, Note, Sentence, say
from abcore.core.timeline import DAY
from abcore.ingest.cells import fold, natural_order
from abcore.ingest.columns.conditions import (
    as_identifier,
    columns_of,
    has_any_of,
    parsed_test,
    value_in,
)
from abcore.ingest.columns.layout import named_columns
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.survey import BLANK, NEARLY_ALL, Column, SurveyedTable
from abcore.stats import balance

_MOST_KINDS = 30
_MOST_TRIED = 6
"""Each answer that is offered costs a pass over the data."""


def _open_columns(examination: Examination, table: SurveyedTable) -> list[Column]:
    """List the columns of a few labels, of which the primary metric says nothing."""
    metric = examination.metric
    said = set(named_columns(examination.plan.with_design(breakdowns=())))
    for condition in (*metric.chosen_rows, *examination.plan.data.where):
        said.update(columns_of(parsed_test(condition, "filter")))
    for written in metric.value:
        said.update(columns_of(value_in(examination.survey.layout.events.table, written, "value")))
    said = set(map(fold, said))
    return [
        each
        for each in table.columns
        if 1 < each.size <= _MOST_KINDS
        and fold(each.name) not in said
        and not table.holds_dates(each)
    ]


def _commonest(codes: Ints) -> list[int]:
    counts = np.bincount(codes[codes != BLANK])
    return [code for code in np.argsort(-counts, kind="stable").tolist() if counts[code]]


def _filtered(examination: Examination, condition: str) -> str:
    """Add a condition to the metric's own."""
    own = examination.metric.filter
    if isinstance(own, Match):
        table = examination.survey.layout.events.table
        return f"{has_any_of(table, own.column, [own.label])} AND ({condition})"
    return f"({own}) AND ({condition})" if own else condition


# A long table has a row for each metric.

_LONG_TABLE = Sentence(
    "long_table",
    "{amount:quoted} seems to hold a different measure for each {column:quoted}: {labels}. Which "
    "one is to be compared?",
)
_UNLIKE_SCALES = 20


def _long_table(examination: Examination) -> Iterator[Note]:
    table = examination.outcomes
    assert table
    for column in _open_columns(examination, table):
        rows = np.flatnonzero(table.is_members & ~np.isnan(table.value) & (column.codes != BLANK))
        codes = _commonest(column.codes[rows])
        if len(codes) < 2 or len(rows) < FEWEST * len(codes):
            continue
        if _is_once_each(table, column, rows, len(codes)) or _has_unlike_scales(
            table, column, rows
        ):
            labels = [column.label(code) for code in codes]
            mends = [
                mend
                for label in labels[:_MOST_TRIED]
                for mend in examination.mend(
                    f"Compare {label}",
                    value=str(examination.amount),
                    event=str(Match(column.name, label)),
                )
            ]
            mends.append(examination.as_they_are("Add them all up", _LONG_TABLE.code))
            amount = examination.amount
            yield found(
                _LONG_TABLE, mends, amount=amount, column=column.name, labels=listing(labels)
            )
            return


def _is_once_each(table: SurveyedTable, column: Column, rows: Ints, labels: int) -> bool:
    """Whether every user and time has one row of each label."""
    time = np.unique(table.time[rows], return_inverse=True)[1]
    occasion = table.user[rows].astype(np.int64) * len(rows) + time
    cells = len(np.unique(occasion * column.size + column.codes[rows]))
    return cells >= NEARLY_ALL * max(len(rows), labels * len(np.unique(occasion)))


def _has_unlike_scales(table: SurveyedTable, column: Column, rows: Ints) -> bool:
    """Whether most users have several labels, of which one has far larger values than another."""
    codes, sizes = column.codes[rows], np.abs(table.value[rows])
    own = (sizes[(codes == code) & (sizes > 0)] for code in np.unique(codes))
    usual = [np.median(each) for each in own if len(each) >= FEWEST]
    if len(usual) < 2 or max(usual) < _UNLIKE_SCALES * min(usual):
        return False
    pairs = np.unique(table.user[rows] * column.size + codes)
    return len(pairs) >= 1.5 * len(np.unique(table.user[rows]))


def _may_be_long(examination: Examination) -> bool:
    is_open = examination.amount and not examination.metric.event
    return bool(examination.outcomes and is_open) and not is_known_money(examination)


LONG_TABLE = RowCheck(
    _LONG_TABLE.code,
    title="The value holds one measure, and not several",
    severity=Severity.QUESTION,
    doubt=Doubt("Several measures may be added up", "the rows all hold the same measure"),
    suits=_may_be_long,
    examine=_long_table,
)


# Refunds or failed orders count as sales, and one arm has more of them.

_MIXED_ROWS = Sentence(
    "mixed_rows",
    "Of the rows that count, those whose {column:quoted} is {labels} make up {shares}. {why} Do "
    "they count?",
)
_DECIDING = Sentence(_MIXED_ROWS.code, "Without them the verdict is another.")
_ECHOING = Sentence(_MIXED_ROWS.code, "Many have the amount of another of the user's rows.")
_MIX_ERROR = 0.005


def _mixed_rows(examination: Examination) -> Iterator[Note]:
    table, survey = examination.outcomes, examination.survey
    assert table
    rows = np.flatnonzero(examination.is_counted)
    columns = [
        each for each in _open_columns(examination, table) if not _is_of_users(examination, each)
    ]
    bar = balance.critical_z(_MIX_ERROR, max(sum(each.size - 1 for each in columns), 1))
    echoing = echoing_column(examination)
    for column in columns:
        odd = _commonest(column.codes[rows])[1:]
        if column is not echoing:
            odd = _uneven_labels(examination, table.user[rows], column.codes[rows], bar)
            if odd and _follows_the_amount(table, column, rows, odd):
                continue
        mends = _without(examination, column, odd, must_decide=column is not echoing) if odd else []
        if not mends:
            continue
        arm = survey.events.arm[table.user[rows]]
        having = np.bincount(arm, np.isin(column.codes[rows], odd), len(examination.arms))
        shares = divide(having, np.bincount(arm, None, len(having)), 0)
        labels = " or ".join(quoted(column.label(code)) for code in odd)
        told = examination.by_arm(map(percent, shares))
        why = say(_ECHOING if column is echoing else _DECIDING)
        yield found(_MIXED_ROWS, mends, column=column.name, labels=labels, shares=told, why=why)
        return


def _is_of_users(examination: Examination, column: Column) -> bool:
    """Whether a column describes users, as a country does, and not their single rows."""
    table = examination.outcomes
    assert table
    filled = table.is_members & (column.codes != BLANK)
    counts = np.zeros((len(examination.arms), column.size))
    np.add.at(counts, (examination.arm[table.user[filled]], column.codes[filled]), 1)
    if filled.any() and follows_the_arm(counts):
        return True
    has_several_rows = (np.bincount(table.user[filled]) > 1).sum() >= FEWEST
    is_on_other_rows = table.layout.assigns and (filled & ~examination.is_counted).sum() >= FEWEST
    is_told = has_several_rows or is_on_other_rows
    return bool(is_told) and table.is_constant(column.codes, examination.survey.users)


def _follows_the_amount(
    table: SurveyedTable, column: Column, rows: Ints, odd: Sequence[int]
) -> bool:
    """Whether labels only say how large an amount is, as a quantity or a band of prices does."""
    own = table.layout.table
    if len(_commonest(column.codes)) > 2 and is_numeric(own, column.name):
        return True
    is_odd, values = np.isin(column.codes[rows], odd), table.value[rows]
    if is_odd.all():
        return True
    (low, high), (lowest, highest) = (
        np.quantile(values[each], [0.1, 0.9]) for each in (is_odd, ~is_odd)
    )
    return bool(low > highest or high < lowest)


def _unevenness(examination: Examination, user: Ints, has_label: Bools) -> float:
    """Give how far the label's share of the rows differs by arm, with each user as one draw."""
    if has_label.sum() < FEWEST:
        return 0
    events = examination.survey.events
    units, first, unit = np.unique(events.unit[user], return_index=True, return_inverse=True)
    surplus = np.bincount(unit, has_label - has_label.mean()).astype(float)
    one_stratum = np.zeros(len(units), np.intp)
    found = balance.of_values(surplus, events.arm[user[first]], one_stratum, len(examination.arms))
    return float(np.abs(found.z).max())


def _uneven_labels(examination: Examination, user: Ints, codes: Ints, bar: float) -> list[int]:
    """Take labels away one by one, since more rows of one make every other's share smaller."""
    odd: list[int] = []
    while True:
        kept = ~np.isin(codes, odd)
        others = _commonest(codes[kept])[1:]
        uneven = {
            code: _unevenness(examination, user[kept], codes[kept] == code) for code in others
        }
        if max(uneven.values(), default=0) <= bar:
            return odd
        odd.append(max(uneven, key=uneven.__getitem__))


def _without(
    examination: Examination, column: Column, codes: Sequence[int], *, must_decide: bool
) -> list[Mend]:
    """Give the answers. With `must_decide` there are none if these labels change no verdict."""
    table, amount = examination.survey.layout.events.table, examination.amount
    labels = [column.label(code) for code in codes]
    is_odd = has_any_of(table, column.name, labels)
    name, has_blanks = (
        as_identifier(column.name),
        examination.survey.one_in > 1 or (column.codes == BLANK).any(),
    )
    changes = {
        "filter": _filtered(
            examination, f"{name} IS NULL OR NOT {is_odd}" if has_blanks else f"NOT {is_odd}"
        )
    }
    if amount and "value" in examination.sums.guessed:
        changes = {"value": amount} | changes
    without, as_it_is = examination.tried(changes), examination.as_it_is
    if not (without and as_it_is) or (must_decide and without.ending == as_it_is.ending):
        return []
    mends = mend_to(without, "Leave those rows out", **changes)
    if amount and table.named(amount) and not examination.kind.is_rate:
        own = as_identifier(amount)
        signed = f"{own} - CASE WHEN {is_odd} THEN {own} + abs({own}) ELSE 0 END"
        mends += examination.mend("Subtract them", value=signed)
    return [*mends, examination.as_they_are("Count them like the rest", _MIXED_ROWS.code)]


MIXED_ROWS = RowCheck(
    _MIXED_ROWS.code,
    title="The verdict does not hang on rows of another kind, such as refunds",
    severity=Severity.QUESTION,
    doubt=Doubt("Rows of another kind decide the result", "rows of every kind are to count"),
    suits=lambda examination: examination.outcomes and not examination.metric.funnel,
    examine=_mixed_rows,
)


# A log has the exposure's time beside the event's.

_TWO_TIMES = Sentence(
    "two_times",
    "{fixed:quoted} is the same on all of a user's rows, while {moving:quoted} changes. Is "
    "{fixed:quoted} when the user entered the experiment?",
)
_SOME = 0.05


def _two_times(examination: Examination) -> Iterator[Note]:
    table, users = examination.outcomes, examination.survey.users
    assert table
    time, rows = str(table.layout.time), table.is_members
    if (np.bincount(table.user[rows]) > 1).sum() < FEWEST:
        return
    is_fixed = table.is_constant(np.unique(table.time, return_inverse=True)[1], users)
    for column in (each for each in table.columns if each.size > 1 and table.holds_dates(each)):
        if table.is_constant(column.codes, users) == is_fixed:
            continue
        lead = (table.time - table.ticks(column))[rows]
        lies_among_events = min((lead > DAY).mean(), (lead < -DAY).mean()) >= _SOME
        if not (is_fixed or (lies_among_events and np.isnan(lead).mean() < _SOME)):
            continue
        fixed, moving = (time, column.name) if is_fixed else (column.name, time)
        if mends := examination.mend(f"Count from {fixed} on", time=moving, exposure_time=fixed):
            mends.append(examination.as_they_are(f"Go by {time} alone", _TWO_TIMES.code))
            yield found(_TWO_TIMES, mends, fixed=fixed, moving=moving)
            return


def _has_one_time(examination: Examination) -> bool:
    laid, plan = examination.survey.layout.events, examination.plan
    is_open = plan.is_of_a_log and not plan.data.exposure_time and examination.log.timeline.is_dated
    return bool(examination.outcomes and laid.assigns and laid.user and is_open)


TWO_TIMES = RowCheck(
    _TWO_TIMES.code,
    title="No second column of times says when users entered",
    severity=Severity.QUESTION,
    doubt=Doubt("The exposure may be another column", "the second column of times is no exposure"),
    suits=_has_one_time,
    examine=_two_times,
)


# The experiment was started again, and users were assigned anew.

_RESTART = Sentence(
    "restart",
    "{share:percent} of the users are in several variants, but in only one for each "
    "{column:quoted}, as after a restart. Which {column:quoted} is to be analysed?",
)
_FEW = 0.02


def _restart(examination: Examination) -> Iterator[Note]:
    table = examination.survey.of(examination.survey.layout.assigning)
    assert table
    rows = np.flatnonzero((table.reason == 0) & table.has_arm & (table.arm.codes != BLANK))
    person, arm = table.person[rows].astype(np.int64), table.arm.codes[rows]
    people = np.count_nonzero(np.bincount(person))
    mixed = _in_several(person, arm)
    if mixed < max(FEWEST, _FEW * people):
        return
    for column in _open_columns(examination, table):
        label = column.codes[rows]
        codes = _commonest(label)
        is_mixed_within = _in_several(person * (column.size + 1) + label + 1, arm) > _FEW * mixed
        if is_mixed_within or _in_several(label, arm) < 2:  # The latter names the arm again.
            continue
        mends = []
        for text in sorted(map(column.label, codes[:_MOST_TRIED]), key=natural_order):
            mends += examination.mend(f"Only {text}", where=str(Match(column.name, text)))
        if mends:
            mends.append(examination.as_they_are("All of them together", _RESTART.code))
            yield found(_RESTART, mends, share=mixed / people, column=column.name)
            return


def _in_several(group: Ints, arm: Ints) -> int:
    """Count the groups of rows that have more than one arm."""
    width = int(arm.max(initial=0)) + 1
    pairs = np.unique(group * width + arm)
    return int((np.unique(pairs // width, return_counts=True)[1] > 1).sum())


def _may_be_restarted(examination: Examination) -> bool:
    laid = examination.survey.layout.assigning
    return bool(
        laid.user and examination.survey.of(laid) and not examination.plan.design.two_arm_users
    )


RESTART = RowCheck(
    _RESTART.code,
    title="The experiment was not started again with new assignments",
    severity=Severity.QUESTION,
    doubt=Doubt("The experiment may have been restarted", "all its phases belong together"),
    suits=_may_be_restarted,
    examine=_restart,
)

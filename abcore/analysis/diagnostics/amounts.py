"""Questions on whether a user's amounts can be added up."""

from collections.abc import Iterable, Iterator

import numpy as np

from abcore.analysis.checks import Doubt, Severity
from abcore.analysis.diagnostics.examining import FEWEST, Examination, RowCheck, found, once
from abcore.analysis.evaluation import Analysis
from abcore.analysis.trials import mend_to
from abcore.config.plan import ResolvedPlan
from abcore.core.arrays import Bools, Floats, Ints, divide
from abcore.core.messages import Note, Sentence
from abcore.ingest.cells import mentions
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.wording import outcome_name
from abcore.ingest.survey import BLANK, NEARLY_ALL, Column
from abcore.stats.balance import critical_z

_FEW = 0.02
_ERROR = 0.01
_MOST_STATES = 8
_MOST_PRICES = 10
"""With no more amounts than this, a user may well pay the same one again and again."""


def is_known_money(examination: Examination) -> bool:
    return mentions(outcome_name(examination.metric, examination.plan), words.TAKINGS)


def _is_added_up(examination: Examination) -> bool:
    return bool(
        examination.amount and examination.kind.is_usual(examination.metric, is_binary=False)
    )


def successive(group: Ints) -> tuple[Ints, Ints]:
    """Give the rows that have an earlier one of their group, and the last such row of each."""
    order = np.argsort(group, kind="stable")
    is_same = group[order[1:]] == group[order[:-1]]
    return order[1:][is_same], order[:-1][is_same]


# An order's total stands on each of its lines.

_REPEATED_KEY = Sentence(
    "repeated_key",
    "{share:percent} of the rows repeat an earlier row's {column:quoted}, with the same user and "
    "the same {amount:quoted}. Does that amount count once, or on every row?",
)


def _repeated_key(examination: Examination) -> Iterator[Note]:
    table = examination.outcomes
    assert table
    for column in (each for each in table.columns if each.size >= FEWEST):
        rows = np.flatnonzero(examination.is_counted & (column.codes != BLANK))
        share = _share_repeating(column.codes[rows], table.user[rows], table.value[rows])
        if not share:
            continue
        # An order's id is on the rows of orders alone, where an address is on all of a user's.
        is_elsewhere = (
            table.is_members & (table.value == 0) & (column.codes != BLANK)
        ).sum() >= FEWEST
        is_the_user = is_elsewhere and table.is_constant(column.codes, examination.survey.users)
        if is_the_user or table.holds_dates(column):
            continue
        if mends := examination.mend(f"Count it once for each {column.name}", once_per=column.name):
            mends.append(examination.as_they_are("Count every row", _REPEATED_KEY.code))
            yield found(
                _REPEATED_KEY, mends, share=share, column=column.name, amount=examination.amount
            )
            return


def _share_repeating(key: Ints, user: Ints, amount: Floats) -> float:
    """Give the share of rows that repeat a key, if that alone decides the user and the amount."""
    keys = np.count_nonzero(np.bincount(key))
    is_a_label = keys < (1 - _FEW) * np.count_nonzero(np.bincount(user))
    if is_a_label or len(key) - keys < max(FEWEST / 2, _FEW * len(key)):
        return 0
    later, earlier = successive(key)
    is_same = (user[later] == user[earlier]) & (amount[later] == amount[earlier])
    if is_same.mean() < 1 - _FEW or len(np.unique(amount)) <= _MOST_PRICES:
        return 0
    next_row, row = successive(user)
    of_other_key = (amount[next_row] == amount[row])[key[next_row] != key[row]]
    return len(later) / len(key) if of_other_key.sum() <= len(of_other_key) / 2 else 0


def _may_count_once(examination: Examination) -> bool:
    table, kind = examination.outcomes, examination.kind
    if not (table and table.layout.user and examination.amount):
        return False
    is_said = examination.metric.once_per or examination.plan.table(table.layout.table.key).once_per
    return not (is_said or kind.is_rate) and "once_per" in kind.settings


REPEATED_KEY = RowCheck(
    _REPEATED_KEY.code,
    title="No amount is repeated on several rows of one key",
    severity=Severity.QUESTION,
    doubt=Doubt("An amount may be counted several times", "every row has an amount of its own"),
    suits=_may_count_once,
    examine=_repeated_key,
)


# A user's total, or the total so far, stands on each of the user's rows.

_USERS_TOTAL = Sentence(
    "users_total",
    "{amount:quoted} is the same on {share:percent} of a user's successive rows, and differs "
    "between users. Is it each user's total, written again on every row?",
)
_RUNNING_TOTAL = Sentence(
    "running_total",
    "A user's {amount:quoted} rises on {share:percent} of the rows on which it changes. Is it a "
    "running total?",
)


@once
def _amounts_in_turn(examination: Examination) -> tuple[Floats, Floats, Bools]:
    """Give users' amounts, the amount before each, and whether that was at an earlier time."""
    events, values = examination.survey.events, examination.values
    rows = np.flatnonzero(~np.isnan(values))
    rows = rows[np.argsort(events.time[rows], kind="stable")]
    later, earlier = (rows[each] for each in successive(events.user[rows]))
    return values[later], values[earlier], events.time[later] > events.time[earlier]


def _share_unchanged(examination: Examination) -> float:
    later, earlier, _ = _amounts_in_turn(examination)
    is_same = (later == earlier)[(later != 0) | (earlier != 0)]
    if len(is_same) < FEWEST or is_same.mean() < NEARLY_ALL:
        return 0
    return float(is_same.mean()) if len(np.unique(later)) > _MOST_PRICES else 0


def _share_rising(examination: Examination) -> float:
    """A first purchase follows a visit in any log, so a rise from zero says nothing."""
    later, earlier, is_in_order = _amounts_in_turn(examination)
    rises = (later > earlier)[is_in_order & (earlier != 0) & (later != earlier)]
    return float(rises.mean()) if len(rises) >= FEWEST and rises.mean() >= 1 - _FEW else 0


def _last_or_total(examination: Examination, sentence: Sentence, share: float) -> Iterator[Note]:
    if share and (mends := examination.mend("Take each user's last value", metric="last")):
        mends.append(examination.as_they_are("Add up every row", sentence.code))
        yield found(sentence, mends, share=share, amount=examination.amount)


@once
def echoing_column(examination: Examination) -> Column | None:
    """Find a column under whose labels some amounts come twice, as a purchase and its refund do."""
    table = examination.outcomes
    if not (table and examination.amount):
        return None
    rows = np.flatnonzero(examination.is_counted)
    user, value = table.user[rows], table.value[rows]
    later, earlier = successive(user)
    is_echo = value[later] == value[earlier]
    is_rare = is_echo.sum() < np.count_nonzero(np.bincount(user)) / 2
    if is_echo.sum() < FEWEST or not is_rare or len(np.unique(value)) <= _MOST_PRICES:
        return None
    later, earlier = later[is_echo], earlier[is_echo]
    for column in (each for each in table.columns if 1 < each.size <= _MOST_STATES):
        codes = column.codes[rows]
        is_usual = codes == np.bincount(codes + 1).argmax() - 1
        # Each such user has the amount once under the usual label, however many tries came first.
        has_one = np.unique(user[later][is_usual[later] != is_usual[earlier]])
        if len(has_one) >= NEARLY_ALL * len(np.unique(user[later])):
            return column
    return None


def _users_total(examination: Examination) -> Iterator[Note]:
    share = 0 if echoing_column(examination) else _share_unchanged(examination)
    return _last_or_total(examination, _USERS_TOTAL, share)


def _running_total(examination: Examination) -> Iterator[Note]:
    share = 0 if _share_unchanged(examination) else _share_rising(examination)
    return _last_or_total(examination, _RUNNING_TOTAL, share)


USERS_TOTAL = RowCheck(
    _USERS_TOTAL.code,
    title="The amount is no total that is repeated on a user's rows",
    severity=Severity.QUESTION,
    doubt=Doubt("A user's total may be counted several times", "the rows' amounts add up"),
    suits=_is_added_up,
    examine=_users_total,
)
RUNNING_TOTAL = RowCheck(
    _RUNNING_TOTAL.code,
    title="The amount is no running total",
    severity=Severity.QUESTION,
    doubt=Doubt("A running total may be added up", "the amount is no running total"),
    suits=_is_added_up,
    examine=_running_total,
)


# A rating or a load time is added up, as if it were money.

_TOTAL_OR_MEAN = Sentence(
    "total_or_mean",
    "{amount:quoted} is never zero, as a measurement is, and its total per user leads to another "
    "verdict than its mean. Which is meant?",
)


def _total_or_mean(examination: Examination) -> Iterator[Note]:
    is_recorded = ~np.isnan(examination.values)
    values = examination.values[is_recorded]
    rows = np.bincount(examination.survey.events.user[is_recorded], None, examination.survey.users)
    if len(values) < FEWEST or (values <= 0).mean() > _FEW or (rows == 1).mean() > 1 - _FEW:
        return
    distinct, counts = np.unique(values, return_counts=True)
    is_a_count = distinct[counts.argmax()] == 1 and (distinct % 1 == 0).all()
    if (
        is_a_count
        or len(distinct) == 1
        or _share_unchanged(examination)
        or _share_rising(examination)
    ):
        return
    total, mean = examination.as_it_is, examination.tried({"metric": "mean"})
    if total and mean and total.ending != mean.ending and _is_firm(total, mean):
        mends = mend_to(mean, "Compare the mean", metric="mean")
        mends.append(examination.as_they_are("Compare the total per user", _TOTAL_OR_MEAN.code))
        yield found(_TOTAL_OR_MEAN, mends, amount=examination.amount)


def _is_firm(*readings: Analysis) -> bool:
    """Two verdicts differ whenever one of them is a false winner, so one effect must be plain."""
    bands = [band for each in readings for band in each.primary.bands.values()]
    sizes = [
        divide(abs(band.estimate[-1]), np.nan_to_num(band.standard_error[-1]), 0) for band in bands
    ]
    return bool(np.max(sizes) > critical_z(_ERROR, len(bands)))


TOTAL_OR_MEAN = RowCheck(
    _TOTAL_OR_MEAN.code,
    title="The verdict does not hang on a choice of total or mean",
    severity=Severity.QUESTION,
    doubt=Doubt("The total and the mean disagree", "the total per user is what matters"),
    suits=lambda examination: _is_added_up(examination) and not is_known_money(examination),
    examine=_total_or_mean,
)


def with_kind_meant(plan: ResolvedPlan, notes: Iterable[Note]) -> ResolvedPlan:
    """Whoever names the kind of metric has answered the questions on that."""
    of_kind = {_USERS_TOTAL.code, _RUNNING_TOTAL.code, _TOTAL_OR_MEAN.code}
    answered = (of_kind - plan.design.overruled.keys()) & {note.code for note in notes}
    return plan.with_design(accept=(*plan.design.accept, *sorted(answered)))

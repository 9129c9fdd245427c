"""Checks on whether the arms' outcomes were recorded alike: lost rows, an outage, another unit."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import scipy

from abcore.analysis.diagnostics.examining import FEWEST, STOP_ERROR, Examination, RowCheck, found
from abcore.analysis.evaluation import Doubt, Severity
from abcore.config.metric import Quantity
from abcore.core.arrays import Bools, Floats, Ints, divide
from abcore.core.formatting import percent, quoted
from abcore.core.messages import Mend, Note, Sentence
from abcore.core.timeline import DAY, SECOND, Timeline, moment_of
from abcore.ingest.cells import fold_label
from abcore.ingest.columns.conditions import as_identifier, has_any_of
from abcore.ingest.rows.account import reason_in_words
from abcore.ingest.sources.workspace import Reason
from abcore.ingest.survey import BLANK, Column
from abcore.metrics.events import Events
from abcore.metrics.registry import inputs_of
from abcore.stats import balance
from abcore.stats.moments import VALUE

# Rows that cannot be used fall mostly on one arm.

_LOST = Sentence(
    "uneven_losses",
    "Rows that are left out fall unevenly on the arms, and could move the result by more than its "
    "standard error: {counts} ({reason}). Mend those rows at their source.",
)
_LOSSES = (Reason.NO_USER, Reason.BAD_TIME, Reason.BAD_VALUE, Reason.UNDEFINED)
"""The plan did not ask for these."""


def _uneven_losses(examination: Examination) -> Iterator[Note]:
    table, analysis, arms = examination.outcomes, examination.as_it_is, len(examination.arms)
    assert table and analysis
    place = {fold_label(name): at for at, name in enumerate(examination.arms)}
    written = [
        place.get(fold_label(table.arm.label(code)), BLANK) for code in range(table.arm.size)
    ]
    arm = np.append(examination.arm, BLANK)[table.user]
    arm = np.where(arm == BLANK, np.array([*written, BLANK])[table.arm.codes], arm)
    sound = np.bincount(arm[(table.reason == 0) & (arm != BLANK)], minlength=arms)
    users = np.bincount(examination.arm, minlength=arms)
    for reason in _LOSSES:
        rows = np.flatnonzero((table.reason == reason) & (arm != BLANK))
        draws = rows
        if reason != Reason.NO_USER:  # One user may have lost many rows.
            draws = rows[np.unique(table.person[rows], return_index=True)[1]]
        counts = np.bincount(arm[draws], minlength=arms)
        if not all(_is_uneven(counts, each, len(_LOSSES)) for each in (sound, users)):
            continue
        lost = np.bincount(arm[rows], minlength=arms)
        usual = np.abs(table.value[examination.is_counted]).sum() / max(
            examination.is_counted.sum(), 1
        )
        errors = [band.standard_error[-1] for band in analysis.primary.bands.values()]
        if np.ptp(divide(lost, users, 0)) * (
            1 if examination.kind.is_rate else usual
        ) > np.fmin.reduce(errors):
            told = examination.by_arm(
                f"{percent(each)} of the rows" for each in divide(lost, lost + sound, 0)
            )
            yield found(_LOST, counts=told, reason=reason_in_words(reason))


def _is_uneven(counts: Ints, sizes: Ints, tests: int) -> bool:
    """Whether some arm has more of the counts than its size allows, by the binomial's tail."""
    chance = scipy.special.bdtrc(counts - 1, counts.sum(), sizes / max(sizes.sum(), 1))
    return bool(counts.sum()) and chance.min() < STOP_ERROR / (tests * len(counts) * balance.LOOKS)


UNEVEN_LOSSES = RowCheck(
    _LOST.code,
    title="Unreadable rows fall evenly on the arms",
    severity=Severity.STOP,
    doubt=Doubt("One arm has lost more rows", "the rows that are left out would change nothing"),
    suits=lambda examination: examination.outcomes and examination.as_it_is,
    examine=_uneven_losses,
)


# One arm's outcomes were not recorded for a day or more.

_OUTAGE = Sentence(
    "outage",
    "{arm:quoted} has no outcome at all {when}, while {users:#user} of the other arms have one. "
    "That looks like an outage of its logging.",
)


def _outage(examination: Examination) -> Iterator[Note]:
    log, arms = examination.log, len(examination.arms)
    count = partial(_by_day, inputs_of(examination.metric)[VALUE], log.timeline, arms)
    acting, entering = np.sum(list(log.shards.map(count)), axis=0)
    others = acting.sum(0) - acting
    # An arm may be new, paused, or simply worse. It is held to the least of the shares that follow.
    entered, overall = entering.cumsum(1), acting.sum(1, keepdims=True) / max(acting.sum(), 1)
    share = np.fmin(divide(entering, entering.sum(0)), divide(entered, entered.sum(0), 0))
    chance = (1 - np.minimum(share, overall)) ** others
    is_out = (acting == 0) & (chance < STOP_ERROR / acting.size / balance.LOOKS)
    if not is_out.any():
        return
    arm, day = np.argwhere(is_out)[0]
    first = last = int(day)
    while last + 1 < acting.shape[1] and not acting[arm, last + 1] and others[arm, last + 1]:
        last += 1
    length = DAY if log.timeline.is_dated else SECOND
    start, end = (
        log.timeline.start_ticks(1) // length * length + each * length for each in (first, last)
    )
    spoken = log.timeline.spoken_moment
    when = f"on {spoken(start)}" if first == last else f"from {spoken(start)} to {spoken(end)}"
    mends = _without_days(examination, start, end + length)
    users = others[arm, first : last + 1].sum()
    yield found(_OUTAGE, mends, arm=examination.arms[arm], when=when, users=users)


def _by_day(outcome: Quantity, timeline: Timeline, arms: int, events: Events) -> Floats:
    """Count the users who have an outcome, and those who enter, by arm and day."""
    length = DAY if timeline.is_dated else SECOND
    first = timeline.start_ticks(1) // length
    days = int((timeline.start_ticks(timeline.count + 1) - 1) // length - first) + 1

    def counted(arm: Ints, day: Ints) -> Ints:
        return np.bincount(arm.astype(np.intp) * days + day, None, arms * days).reshape(arms, days)

    def day_of(instants: Ints) -> Ints:
        return np.asarray(np.clip(timeline.clock.ticks(instants) // length - first, 0, days - 1))

    rows = np.flatnonzero(np.abs(events.values[outcome]) > 0)
    user, day = events.user[rows].astype(np.int64), day_of(events.time[rows])
    is_first = np.diff(user * days + day, prepend=-1) != 0
    return np.stack(
        [
            counted(events.arm[user[is_first]], day[is_first]),
            counted(events.arm, day_of(events.entry)),
        ]
    )


def _without_days(examination: Examination, start: int, end: int) -> list[Mend]:
    time = examination.survey.layout.events.time
    if not time:
        return []
    is_dated, name = examination.log.timeline.is_dated, as_identifier(time)
    low, high = (
        f"'{moment_of(each):%Y-%m-%d}'" if is_dated else each // SECOND for each in (start, end)
    )
    return examination.mend(
        "Leave that time out of every arm", where=f"{name} < {low} OR {name} >= {high}"
    )


def _has_days(examination: Examination) -> bool:
    """The users of a cluster may well all be away on one day."""
    log = examination.log
    return not log.is_clustered and log.timeline.count > 1 and not examination.metric.counts_values


OUTAGE = RowCheck(
    _OUTAGE.code,
    title="No arm has a day without outcomes",
    severity=Severity.STOP,
    doubt=Doubt("One arm's outcomes are missing for a time", "nothing happened in that arm then"),
    suits=_has_days,
    examine=_outage,
)


# One arm's amounts are in cents.

_OTHER_UNIT = Sentence(
    "other_unit",
    "In {arm:quoted}, {share:percent} of the values of {amount:quoted} are about {times:,} times "
    "the usual{where}, and in the other arms hardly any are. They seem to be in another unit, "
    "such as cents.",
)
_FAR_OUT = 30
_MOSTLY = 0.9


def _other_unit(examination: Examination) -> Iterator[Note]:
    table, arms = examination.outcomes, len(examination.arms)
    assert table
    rows = np.flatnonzero(examination.is_counted)
    size, user = np.abs(table.value[rows]), table.user[rows]
    arm = examination.arm[user]
    by_arm = [size[arm == each] for each in range(arms)]
    if min(map(len, by_arm)) < FEWEST:
        return
    usual = min(float(np.median(each)) for each in by_arm)
    is_far = size > _FAR_OUT * usual
    far, acting = (
        np.bincount(examination.arm[np.unique(each)], None, arms) for each in (user[is_far], user)
    )
    rates = far / acting
    worst = int(rates.argmax())
    if not _is_uneven(far, acting, 1) or rates.min() > (1 - _MOSTLY) * rates[worst]:
        return
    is_between = (size > _FAR_OUT / 3 * usual) & ~is_far
    if is_between[arm == worst].sum() > is_far[arm == worst].sum():
        return  # A long tail has no gap before its largest values.
    own = rows[arm == worst]
    is_far, power = (
        is_far[arm == worst],
        np.log10(np.median(by_arm[worst][is_far[arm == worst]]) / usual),
    )
    times, place = 10 ** round(power), _where(table.columns, own, is_far)
    where = f", where {quoted(place[0])} is {quoted(place[1])}" if place else ""
    is_known = place or is_far.mean() >= _MOSTLY
    yield found(
        _OTHER_UNIT,
        _dividing(examination, worst, place, times) if is_known else [],
        arm=examination.arms[worst],
        share=is_far.mean(),
        amount=examination.amount,
        times=times,
        where=where,
    )


def _where(columns: Sequence[Column], rows: Ints, is_far: Bools) -> tuple[str, str] | None:
    """Find the column and the label that go with the far values, and with few others."""
    for column in (each for each in columns if each.holds_labels):
        code = int(np.bincount(column.codes[rows[is_far]] + 1).argmax()) - 1
        has_label = column.codes[rows] == code
        is_telling = has_label[is_far].mean() >= _MOSTLY and is_far[has_label].mean() >= _MOSTLY
        if code != BLANK and is_telling and not has_label.all():
            return column.name, column.label(code)
    return None


def _dividing(
    examination: Examination, arm: int, place: tuple[str, str] | None, times: int
) -> list[Mend]:
    """An expression sees one table only, so that must have the arm on every such row."""
    laid, amount = examination.survey.layout.events, str(examination.amount)
    table = examination.outcomes
    if not (
        table
        and laid.arm
        and laid.table.named(amount)
        and table.has_arm[examination.is_counted].all()
    ):
        return []
    tests = [has_any_of(laid.table, laid.arm, [examination.arms[arm]])]
    tests += [has_any_of(laid.table, place[0], [place[1]])] if place else []
    name = as_identifier(amount)
    value = f"{name} / CASE WHEN {' AND '.join(tests)} THEN {times} ELSE 1 END"
    return examination.mend(f"Divide those by {times:,}", value=value)


OTHER_UNIT = RowCheck(
    _OTHER_UNIT.code,
    title="The arms' amounts are in the same unit",
    severity=Severity.STOP,
    doubt=Doubt("One arm's amounts are in another unit", "those large amounts are real"),
    supersedes=("few_users",),
    suits=lambda examination: (
        examination.outcomes and examination.amount and not examination.kind.is_rate
    ),
    examine=_other_unit,
)

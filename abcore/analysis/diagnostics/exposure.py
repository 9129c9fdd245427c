"""Checks on when users entered: an exposure that is logged late, a shifted clock, a switchback."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from abcore.analysis.checks import Doubt, Severity
from abcore.analysis.diagnostics.examining import FEWEST, STOP_ERROR, Examination, RowCheck, found
from abcore.core.arrays import Ints, divide
from abcore.core.formatting import counted, percent
from abcore.core.messages import Note, Sentence
from abcore.core.timeline import DAY, FROM_THE_START, HOUR, SECOND
from abcore.core.zones import zone_ahead_by
from abcore.ingest.columns.layout import TableLayout
from abcore.stats import balance

_MINUTE = 60 * SECOND


def _has_clock_times(examination: Examination) -> bool:
    """Whether outcomes and exposures both have a time of day."""
    log, table = examination.log, examination.outcomes
    is_timed = log.timeline.is_dated and log.has_entry_times and bool(table and table.layout.user)
    return is_timed and not log.date_only and bool((log.entries.starts % (24 * HOUR)).any())


def _lags(examination: Examination) -> tuple[Ints, Ints]:
    """Give the user of each outcome, and the time from that user's entry to it."""
    table = examination.outcomes
    assert table
    rows = table.is_members & (np.nan_to_num(table.value) != 0) & (table.time != FROM_THE_START)
    user = table.user[rows]
    return user, table.time[rows] - examination.survey.events.entry[user]


# One arm logs its exposure later than another, and loses the outcomes that come before.

_LATE = Sentence(
    "late_exposure",
    "The share of users with an outcome in the {minutes:#minute} before exposure is {shares}. "
    "One variant seems to log its exposure late, and so loses those outcomes.",
)
_LEADS = (1, 2, 5, 10, 30, 60, 180, 360)
"""These numbers of minutes are tried."""


def _late_exposure(examination: Examination) -> Iterator[Note]:
    user, lag = _lags(examination)
    events, arms = examination.survey.events, len(examination.arms)
    grace = (examination.plan.data.grace or 0) * _MINUTE
    early = [np.unique(user[(lag < -grace) & (lag >= -each * _MINUTE)]) for each in _LEADS]
    found_by_lead = [examination.imbalance_of(each) for each in early]
    bar = balance.critical_z(STOP_ERROR, len(_LEADS) * (arms - 1))
    if max(np.abs(each.z_of_counts).max() for each in found_by_lead) <= bar:
        return
    # The shortest lead will do beyond which the arms are alike again.
    for place in range(len(_LEADS)):
        beyond = examination.imbalance_of(np.setdiff1d(early[-1], early[place]))
        if np.abs(beyond.z).max() < 2 and len(early[place]):
            break
    minutes = _LEADS[place]
    shares = divide(
        np.bincount(events.arm[early[place]], None, arms), np.bincount(events.arm, None, arms), 0
    )
    said = f"Count from {counted(minutes, 'minute')} before exposure"
    mends = examination.mend(said, grace=str(minutes))
    yield found(_LATE, mends, minutes=minutes, shares=examination.by_arm(map(percent, shares)))


LATE_EXPOSURE = RowCheck(
    _LATE.code,
    title="No variant has more outcomes just before exposure",
    severity=Severity.STOP,
    doubt=Doubt(
        "One variant's exposure is logged late", "the outcomes before exposure are not its own"
    ),
    suits=lambda examination: _has_clock_times(examination) and not examination.log.is_clustered,
    examine=_late_exposure,
)


# One table is in local time and the other is not, so that outcomes seem to precede exposure.

_SHIFTED = Sentence(
    "shifted_clock",
    "Outcomes pile up {hours} before exposure, and are left out for that. The times in "
    "{table} name no zone, and seem to be on another clock: give it with {@timezone}.",
)
_WIDEST_OFFSET = 14
_STEP = HOUR // 2
_ZONED = re.compile(r"(Z|UTC|GMT|:\d\d(\.\d+)? ?[+-]\d\d(:?\d\d)?)$|^\d{9,}")


def _shifted_clock(examination: Examination) -> Iterator[Note]:
    layout = examination.survey.layout
    zoneless = [each for each in (layout.events, layout.assigning) if _names_no_zone(each)]
    hours = _offset(_lags(examination)[1]) if zoneless else 0
    if not hours:
        return
    mends = []
    span = f"{hours:g} hour{'s' * (hours != 1)}"
    if len(zoneless) == 1 and examination.plan.data.timezone == "UTC":
        sign, side = (-1, "behind") if zoneless[0] is layout.events else (1, "ahead of")
        start = datetime.fromtimestamp(examination.log.timeline.start_ticks(1) / SECOND, UTC)
        if zone := zone_ahead_by(sign * hours, start):
            mends = examination.mend(f"Read them as {span} {side} UTC", timezone=zone)
    yield found(_SHIFTED, mends, hours=span, table=zoneless[0].table.name)


def _names_no_zone(laid: TableLayout) -> bool:
    texts = laid.table.present(str(laid.time))
    return bool(texts) and not _ZONED.search(texts[0])


def _offset(lag: Ints) -> float:
    """Find the hours before exposure at which outcomes set in, as they should at exposure itself.

    A visit that leads up to exposure has its outcomes ever closer to it, and makes no such edge.
    """
    steps = 2 * _WIDEST_OFFSET + 2
    near = lag[(lag >= -steps * _STEP) & (lag < 2 * _STEP)]
    counts = np.bincount(near // _STEP + steps, minlength=steps + 2)
    hourly = counts[:-1] + counts[1:]
    edges = np.arange(2, steps - 1)
    edge = edges[(hourly[edges] - hourly[edges - 2]).argmax()]
    after, before = hourly[edge], hourly[edge - 2]
    is_an_edge = after >= max(FEWEST, 3 * before + FEWEST / 2, 1.5 * hourly[steps])
    is_rising = counts[edge + 1] > 1.5 * counts[edge] + FEWEST / 2
    return float(steps - edge) / 2 if is_an_edge and not is_rising else 0


SHIFTED_CLOCK = RowCheck(
    _SHIFTED.code,
    title="Outcomes and exposures are on the same clock",
    severity=Severity.STOP,
    doubt=Doubt(
        "The tables are on different clocks", "the outcomes before exposure came before it"
    ),
    suits=lambda examination: (
        _has_clock_times(examination) and not examination.survey.layout.events.assigns
    ),
    supersedes=(_LATE.code,),
    examine=_shifted_clock,
)


# The outcomes were exported from a later day than the exposures.

_LATE_TABLE = Sentence(
    "late_table",
    "The outcomes in {table} begin on {first}, and exposures on {start}. Later users have outcomes "
    "within a day, and about {missing:,} of the earlier ones should too. Export the outcomes from "
    "the start.",
)
_LONGEST_CLOSURE = 3 * DAY
"""A shop may be shut for a long weekend."""
_MANY_MISSING = 30


def _late_table(examination: Examination) -> Iterator[Note]:
    """An outcome that takes days, such as a renewal, begins late too, but never comes at once."""
    entry, looks = examination.survey.events.entry, examination.log.timeline
    user, lag = _lags(examination)
    if not len(user):
        return
    first = int((entry[user] + lag).min())
    soon = np.unique(user[(lag >= 0) & (lag < DAY)])
    share = divide((entry[soon] >= first).sum(), (entry >= first).sum(), 0)
    missing = share * (entry < first - _LONGEST_CLOSURE).sum()
    if missing >= _MANY_MISSING:
        day = (first // DAY + 1) * DAY
        start = f"{datetime.fromtimestamp(day / SECOND, UTC):%Y-%m-%d}"
        yield found(
            _LATE_TABLE,
            examination.mend(f"Count only the users exposed from {start} on", start=start),
            table=examination.survey.layout.events.table.name,
            first=looks.spoken_moment(day - DAY),
            start=looks.spoken(1),
            missing=missing * examination.survey.one_in,
        )


LATE_TABLE = RowCheck(
    _LATE_TABLE.code,
    title="The outcomes begin when the exposures do",
    doubt=Doubt("The outcomes begin later than the exposures", "the first days had no outcomes"),
    suits=lambda examination: (
        _has_clock_times(examination) and not examination.survey.layout.events.assigns
    ),
    examine=_late_table,
)


# Time slots were randomised, and not users.

_SWITCHBACK = Sentence(
    "switchback",
    "The variants take turns: {share:percent} of the users have the variant of the user who "
    "entered just before, in {runs:#turn}. This is a switchback, whose slots were randomised and "
    "not its users, so the confidence interval is far too narrow. If the slots do not affect "
    "each other, add a column that names each, and give it as {@cluster}.",
)
_FEWEST_SLOTS = 3
"""A ramp never returns to an arm that it has left."""
_SHORTEST_SLOT = 5
"""A slot has at least so many users."""
_LEAST_COVER = 0.25
"""Lists that are uploaded arm by arm take turns too, but fill hardly any of the time."""


def _switchback(examination: Examination) -> Iterator[Note]:
    events = examination.survey.events
    order = np.argsort(events.entry, kind="stable")
    entry, arm = events.entry[order], events.arm[order]
    moves_on = np.diff(entry) > 0  # Users who share a time are in the file's order.
    is_same = (arm[1:] == arm[:-1])[moves_on]
    by_chance = ((np.bincount(arm) / len(arm)) ** 2).sum()
    if len(is_same) < 2 * FEWEST * _FEWEST_SLOTS or 1 - is_same.mean() > (1 - by_chance) / 4:
        return
    starts = np.flatnonzero(np.diff(arm, prepend=-1))
    ends = np.append(starts[1:], len(arm)) - 1
    is_slot = ends - starts + 1 >= _SHORTEST_SLOT
    turns = np.count_nonzero(np.diff(arm[starts[is_slot]])) + 1
    covered = (entry[ends] - entry[starts])[is_slot].sum() / (entry[-1] - entry[0])
    shortest = DAY if examination.log.timeline.is_dated else 0  # A mailing is over in hours.
    if turns >= _FEWEST_SLOTS and covered >= _LEAST_COVER and entry[-1] - entry[0] >= shortest:
        yield found(_SWITCHBACK, share=is_same.mean(), runs=turns)


def _has_entry_order(examination: Examination) -> bool:
    log = examination.log
    return log.has_entry_times and not (log.is_clustered or log.timeline.is_single_look)


SWITCHBACK = RowCheck(
    _SWITCHBACK.code,
    title="Users were randomised, and not slots of time",
    severity=Severity.STOP,
    doubt=Doubt("The variants took turns in time", "users were randomised one by one"),
    supersedes=("split_changed", "sample_ratio", "outage"),
    suits=_has_entry_order,
    examine=_switchback,
)

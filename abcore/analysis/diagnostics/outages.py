"""The check for a stretch of time in which one arm's outcomes were not recorded."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from abcore.analysis.checks import Doubt, Severity
from abcore.analysis.diagnostics.examining import STOP_ERROR, Examination, RowCheck, found
from abcore.config.metric import Quantity
from abcore.core.arrays import Floats, Ints, divide
from abcore.core.messages import Mend, Note, Sentence
from abcore.core.timeline import DAY, HOUR, SECOND, Timeline, moment_of
from abcore.ingest.columns.conditions import as_identifier
from abcore.metrics.events import Events
from abcore.metrics.registry import inputs_of
from abcore.stats import balance
from abcore.stats.moments import VALUE

_OUTAGE = Sentence(
    "outage",
    "{arm:quoted} has no outcome for a long stretch {when}, while {users:#user} of the other "
    "variants have one. That looks like an outage of its logging.",
)
_SHORTEST_HOURS = 12
"""Arms that are mailed an hour apart take turns for less than this."""
_EDGE_CHANCE = 0.01
"""A day that a gap only reaches into is a part of it, if chance hardly explains that much."""


class _Slots(NamedTuple):
    """The experiment's time in hours from its first midnight, or in numbered periods."""

    start: int
    length: int
    in_a_day: int
    days: int

    @staticmethod
    def of(timeline: Timeline) -> "_Slots":
        length, day = (HOUR, DAY) if timeline.is_dated else (SECOND, SECOND)
        start = timeline.start_ticks(1) // day * day
        days = (timeline.start_ticks(timeline.count + 1) - 1 - start) // day + 1
        return _Slots(int(start), length, day // length, int(days))

    def start_of(self, day: int) -> int:
        return self.start + day * self.in_a_day * self.length


class _Gap(NamedTuple):
    arm: int
    first_day: int
    last_day: int
    others: float
    """So many users of the other arms have an outcome in it."""


def _outage(examination: Examination) -> Iterator[Note]:
    log, slots = examination.log, _Slots.of(examination.log.timeline)
    count = partial(_counts, inputs_of(examination.metric)[VALUE], log.timeline, len(log.arms))
    rows, acting, entering = np.sum(list(log.shards.map(count)), axis=0)
    control = examination.as_it_is.control if examination.as_it_is else 0
    gaps = list(_gaps(rows, acting, entering, slots, control))
    if not gaps:
        return
    own = [gap for gap in gaps if gap.arm == gaps[0].arm]
    when = " and ".join(_when(gap, slots, log.timeline) for gap in own)
    users, arm = sum(gap.others for gap in own), log.arms[gaps[0].arm]
    yield found(_OUTAGE, _without(examination, gaps, slots), arm=arm, when=when, users=users)


def _counts(outcome: Quantity, timeline: Timeline, arms: int, events: Events) -> Ints:
    """Count by arm and slot the outcomes, users' first ones of a day, and the users who enter."""
    slots = _Slots.of(timeline)
    size = slots.days * slots.in_a_day

    def slot_of(instants: Ints) -> Ints:
        return np.asarray(
            np.clip((timeline.clock.ticks(instants) - slots.start) // slots.length, 0, size - 1)
        )

    def counted(arm: Ints, slot: Ints) -> Ints:
        return np.bincount(arm.astype(np.intp) * size + slot, None, arms * size).reshape(arms, size)

    rows = np.flatnonzero(np.abs(events.values[outcome]) > 0)
    user, slot = events.user[rows].astype(np.int64), slot_of(events.time[rows])
    is_first = np.diff(user * slots.days + slot // slots.in_a_day, prepend=-1) != 0
    arm = events.arm[user]
    return np.stack(
        [
            counted(arm, slot),
            counted(arm[is_first], slot[is_first]),
            counted(events.arm, slot_of(events.entry)),
        ]
    )


def _gaps(
    rows: Floats, acting: Floats, entering: Floats, slots: _Slots, control: int
) -> Iterator[_Gap]:
    """An arm may be new, paused, or simply worse, so it is held to the least of its shares.

    A control that never has an outcome may lack the very feature that is counted.
    """
    entering = entering.reshape(len(rows), slots.days, -1).sum(2)
    entered, overall = entering.cumsum(1), divide(acting.sum(1), acting.sum(), 0)
    overall[(overall == 0) & (np.arange(len(rows)) != control)] = 1
    share = np.fmin(divide(entering, entering.sum(0)), divide(entered, entered.sum(0), 0))
    share = np.minimum(share, overall[:, None]).clip(max=0.99).repeat(slots.in_a_day, axis=1)
    others = acting.sum(0) - acting
    surprise = -others * np.log1p(-share)
    bar = -np.log(STOP_ERROR / rows.size / balance.LOOKS)
    day = np.arange(rows.shape[1]) // slots.in_a_day
    for arm, is_empty in enumerate(rows == 0):
        edges = np.flatnonzero(np.diff(is_empty, prepend=False, append=False))
        for start, end in edges.reshape(-1, 2):
            own = slice(start, end)
            if end - start < min(_SHORTEST_HOURS, slots.in_a_day) or surprise[arm, own].sum() < bar:
                continue
            is_whole = np.bincount(day[own]) == slots.in_a_day
            is_plain = np.bincount(day[own], surprise[arm, own]) > -np.log(_EDGE_CHANCE)
            days = np.flatnonzero(is_whole | is_plain).tolist() or day[own].tolist()
            yield _Gap(arm, days[0], days[-1], others[arm, own].sum())


def _when(gap: _Gap, slots: _Slots, timeline: Timeline) -> str:
    first, last = (
        timeline.spoken_moment(slots.start_of(day)) for day in (gap.first_day, gap.last_day)
    )
    return f"on {first}" if first == last else f"from {first} to {last}"


def _without(examination: Examination, gaps: Sequence[_Gap], slots: _Slots) -> list[Mend]:
    time = examination.survey.layout.events.time
    if not time:
        return []

    def written(day: int) -> str:
        ticks, is_dated = slots.start_of(day), examination.log.timeline.is_dated
        return f"'{moment_of(ticks):%Y-%m-%d}'" if is_dated else str(ticks // SECOND)

    name = as_identifier(time)
    tests = [
        f"{name} < {written(gap.first_day)} OR {name} >= {written(gap.last_day + 1)}"
        for gap in gaps
    ]
    where = " AND ".join(f"({each})" for each in tests) if len(tests) > 1 else tests[0]
    return examination.mend("Leave those days out of every variant", where=where)


def _has_days(examination: Examination) -> bool:
    """The users of a cluster may well all be away on one day."""
    return not examination.log.is_clustered and examination.log.timeline.count > 1


OUTAGE = RowCheck(
    _OUTAGE.code,
    title="No variant has a day without outcomes",
    severity=Severity.STOP,
    doubt=Doubt(
        "One variant's outcomes are missing for a time", "nothing happened in that variant then"
    ),
    suits=_has_days,
    examine=_outage,
)

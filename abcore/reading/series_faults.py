"""Summaries that are left out of a series: repeats, strays in time, and counts that dip."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from abcore.base.timeline import Timeline, period_of
from abcore.messages import Message, Note, note, refusal, say
from abcore.plans.data import DataPlan
from abcore.reading.strays import strays_in
from abcore.reading.summary_rows import Series, Summary
from abcore.rows.account import Ledger, part_and_line
from abcore.sources.reasons import Reason
from abcore.sources.table import Table

_SLIGHT = 0.1


def line_of(table: Table, summary: Summary) -> Message:
    number, line = part_and_line(summary.place)
    return say("line_of_file", line=line, file=table.parts[number].name)


def without_repeats(series: Series, control: str) -> Series:
    """Each treatment's rows repeat the control's figures, which count once."""
    distinct = {
        (each.ticks, each.users, each.mean, each.variance): each for each in series.get(control, ())
    }
    return series | {control: list(distinct.values())} if distinct else series


def at_shared_times(series: Series, ledger: Ledger, notes: list[Note]) -> Series:
    """An arm's older summary is no fair match for the control's newer one."""
    shared = set.intersection(*({each.ticks for each in own} for own in series.values()))
    if not shared:
        raise refusal("no_shared_times")
    kept = _without(series, lambda each: each.ticks not in shared, Reason.UNSHARED_TIME, ledger)
    if rows := ledger.total(Reason.UNSHARED_TIME):
        notes.append(note("unshared_times", rows=rows))
    return kept


def without_strays(
    series: Series, timeline: Timeline, data: DataPlan, ledger: Ledger, notes: list[Note]
) -> Series:
    """A late summary of every arm is a late report. One arm's alone has a wrong date."""
    every = [each for summaries in series.values() for each in summaries]
    by_period = Counter(period_of(each.ticks, timeline.unit) for each in every)
    strays = strays_in(by_period, timeline, data, most=len(series) - 1)
    if not strays:
        return series
    notes += strays.notes
    start, end = strays.kept
    return _without(series, lambda each: not start <= each.ticks < end, Reason.STRAY_TIME, ledger)


def without_dips(
    series: Series,
    table: Table,
    data: DataPlan,
    ledger: Ledger,
    notes: list[Note],
    *,
    is_binary: bool,
) -> Series:
    """A slight dip may be skipped. All the arms then lose that moment, so that they stay level."""
    dips = [dip for summaries in series.values() for dip in _dips(summaries, is_binary)]
    if not dips:
        return series
    for summary, fall in dips:
        if fall > _SLIGHT:
            raise refusal("falling_count", line=line_of(table, summary))
    first = line_of(table, dips[0][0])
    if not data.skip_bad_rows:
        raise refusal("falling_count.slight", line=first)
    moments = {summary.ticks for summary, _ in dips}
    kept = _without(series, lambda each: each.ticks in moments, Reason.FALLING_COUNT, ledger)
    notes.append(note("falling_count.skipped", rows=ledger.total(Reason.FALLING_COUNT), line=first))
    return kept


def _dips(summaries: list[Summary], is_binary: bool) -> list[tuple[Summary, float]]:
    """Each summary that lies below the last sound one, and by what share."""
    dips, sound = [], summaries[0]
    for summary in summaries[1:]:
        counts = [(sound.users, summary.users)]
        if is_binary:
            counts.append((round(sound.users * sound.mean), round(summary.users * summary.mean)))
        if falls := [1 - now / before for before, now in counts if now < before]:
            dips.append((summary, max(falls)))
        else:
            sound = summary
    return dips


def _without(
    series: Series, is_out: Callable[[Summary], bool], reason: Reason, ledger: Ledger
) -> Series:
    places = {each.place for summaries in series.values() for each in summaries if is_out(each)}
    ledger.enter(np.full(len(places), reason), np.array(sorted(places), np.int64))
    return {arm: [each for each in own if not is_out(each)] for arm, own in series.items()}

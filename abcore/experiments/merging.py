"""How new sums follow old ones: what they changed or lost, and how uploads become looks."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from abcore.analysis.aggregates import Aggregates
from abcore.analysis.evaluation import Analysis
from abcore.config.metric import PRE_EXPOSURE
from abcore.core import timeline
from abcore.core.arrays import Bools, Floats
from abcore.core.formatting import counted, quoted
from abcore.core.limits import MAX_LOOKS
from abcore.core.messages import Message, refusal, say
from abcore.core.timeline import Timeline
from abcore.experiments.record import DataChange, Entry
from abcore.ingest.cells import fold_label
from abcore.report.naming import Unit, difference_of
from abcore.stats.moments import VALUE, Moments
from abcore.stats.quantiles import BY_LOOK, MIDDLE
from abcore.stats.sufficient import Statistics

_FEW_ROWS = 10


def late_changes(before: Analysis, after: Aggregates) -> Message | None:
    """Say which finished looks are no longer what they were, if any."""
    timeline = before.timeline
    finished = min(before.ended, timeline.count - timeline.ends_early)
    if timeline.counts_uploads or not finished or before.aggregates.is_outdated:
        return None
    if list(map(fold_label, before.arms)) != list(map(fold_label, after.arms)):
        return say("late.arms")
    if timeline.first != after.timeline.first or after.timeline.count < finished:
        return say("late.span")
    changed = np.zeros(finished, bool)
    for old, new in zip(before.aggregates.statistics, after.statistics, strict=True):
        changed |= _differs(old.moments.users, new.moments.users, finished)
        changed |= _differs(old.moments.mean_of(VALUE), new.moments.mean_of(VALUE), finished)
        if old.ranks and new.ranks:
            was, now = (np.nan_to_num(each.ladder[..., MIDDLE]) for each in (old.ranks, new.ranks))
            changed |= _differs(was, now, finished)
    if not changed.any():
        return None
    return say("late.rows", looks=changed.sum(), period=timeline.spoken(int(changed.argmax()) + 1))


def _differs(old: Floats, new: Floats, looks: int) -> Bools:
    """Tell for each of the first looks whether any arm differs by more than rounding."""
    is_same = np.isclose(old[:, :looks], new[:, :looks], rtol=1e-10, atol=1e-12 * np.abs(old).max())
    return np.asarray(~is_same.all(0))


def lost_periods(before: Aggregates, after: Aggregates) -> Message | None:
    """Say which periods have lost most of a table's rows, as when a log was rotated.

    Rows that newer data show to have outlying dates are still in the source, and so are not lost.
    """
    timeline = before.timeline
    lost = Counter[int]()
    for table, by_period in before.rows_by_period.items():
        now = after.rows_by_period.get(table, {})
        lost.update({at: rows for at, rows in by_period.items() if now.get(at, 0) < rows / 2})
    if not before.rows_by_period and not timeline.counts_uploads:  # Only the looks are known.
        now_spanned = range(after.timeline.first, after.timeline.first + after.timeline.count)
        gone = set(range(timeline.first, timeline.first + timeline.count)) - set(now_spanned)
        lost.update(dict.fromkeys(gone, max(before.account.used // timeline.count, _FEW_ROWS)))
    outlying = _left_out(after, "stray_time")
    if lost.total() - outlying < _FEW_ROWS:
        return _lost_beginning(before, after, outlying)
    if timeline.counts_uploads:
        return say("lost_periods.untimed")
    first = timeline.spoken(min(lost) - timeline.first + 1)
    return say("lost_periods", periods=counted(len(lost), timeline.noun), first=first)


def _lost_beginning(before: Aggregates, after: Aggregates, outlying: int) -> Message | None:
    """What the counts by period miss: a period's first hours, or the rows that a covariate uses."""
    old, new = before.arrivals, after.arrivals
    if old and new and before.timeline.is_dated:
        entered = old.counts.sum(0).cumsum()
        still = np.append(0, new.counts.sum(0).cumsum())[np.searchsorted(new.starts, old.ends)]
        if ((still < entered / 2) & (entered - still - outlying >= _FEW_ROWS)).any():
            return say("lost_periods.first_users")
    if any(
        PRE_EXPOSURE in metric.covariates or metric.has_history for metric in before.plan.metrics
    ):
        was, now = (_left_out(each, "before_start", "before_exposure") for each in (before, after))
        if now < was / 2 and was - now >= _FEW_ROWS:
            return say("lost_periods.before_entry")
    return None


def _left_out(aggregates: Aggregates, *reasons: str) -> int:
    return sum(each.rows for each in aggregates.account.left_out if each.code in reasons)


def with_standing_warnings(before: Aggregates, after: Aggregates) -> Aggregates:
    """Keep the warnings that reading the same data again cannot give.

    A saved plan states that each row is a user, but that is still only the first guess. An export's
    copy lacks the columns and the early rows in which some faults were seen.
    """
    standing = {note.code: note for note in before.notes if note.code == "no_user_column"}
    notes = [standing.get(note.code, note) for note in after.notes]
    codes = {note.code for note in notes}
    if "trimmed_copy" in codes:
        unseen = {"uneven_segment", "late_exposure", "shifted_clock", "uneven_losses"} - codes
        notes += [note for note in before.notes if note.code in unseen]
    return replace(after, notes=tuple(notes))


def has_same_sums(before: Aggregates, after: Aggregates) -> bool:
    """Whether the last looks agree, so that an upload brought nothing new."""
    if before.arms != after.arms:
        return False
    for old, new in zip(before.statistics, after.statistics, strict=True):
        was, now = _last_figures(old), _last_figures(new)
        if was.shape != now.shape or not np.allclose(was, now, rtol=1e-12, atol=0, equal_nan=True):
            return False
    return True


def _last_figures(statistics: Statistics) -> Floats:
    last = statistics.moments[:, -1]
    figures = [
        last.users,
        last.nonzero,
        last.mean,
        last.squares,
        *map(_last_figures, statistics.steps),
    ]
    if statistics.ranks:
        figures.append(statistics.ranks.ladder[:, -1])
    return np.concatenate([each.ravel() for each in figures])


def as_upload(new: Aggregates, look: int, earlier: Aggregates | None = None) -> Aggregates:
    """A file without time as a look, after those of `earlier`. Unknown looks stay empty."""
    if look > MAX_LOOKS:
        raise refusal("too_many_uploads", limit=MAX_LOOKS)
    known = {fold_label(arm): place for place, arm in enumerate(earlier.arms if earlier else ())}
    labels = map(fold_label, new.arms)
    places = {place: known[label] for place, label in enumerate(labels) if label in known}
    old_looks = dict(enumerate(earlier.statistics)) if earlier else {}
    return replace(
        new,
        timeline=Timeline("upload", 1, look),
        arrivals=None,
        statistics=tuple(
            _extended(old_looks.get(index), last, look, places)
            for index, last in enumerate(new.statistics)
        ),
    )


def _extended(
    old: Statistics | None, last: Statistics, look: int, places: Mapping[int, int]
) -> Statistics:
    """`places` says where each arm was in the old sums."""
    names = tuple(dict.fromkeys([*(old.moments.names if old else ()), *last.moments.names]))

    def joined(before: Floats | None, newest: Floats) -> Floats:
        both = np.zeros((len(newest), look, *newest.shape[2:]))
        both[:, -1] = newest[:, -1]
        for arm, was in places.items() if before is not None else ():
            both[arm, :-1] = np.asarray(before)[was, : look - 1]
        return both

    def extended(before: Statistics | None, newest: Statistics) -> Statistics:
        return _extended(before, newest, look, places)

    before = old.moments.with_names(names).arrays() if old else {}
    newest = last.moments.with_names(names).arrays()
    arrays = {name: joined(before.get(name), each) for name, each in newest.items()}
    arrays["cross"][:] = np.nan  # Nothing is known of how uploads are correlated.
    if ranks := last.ranks:
        was = old.ranks.arrays() if old and old.ranks else {}
        by_look: dict[str, Any] = {k: joined(was.get(k), getattr(ranks, k)) for k in BY_LOOK}
        ranks = replace(ranks, **by_look)
    old_steps, old_segments = (dict(enumerate(old.steps)), old.segments) if old else ({}, {})
    return Statistics(
        moments=Moments(names=names, **arrays),
        entered=joined(old.entered if old else None, last.entered),
        limits=last.limits,
        extremes=last.extremes,
        ranks=ranks,
        without_repeats=last.without_repeats
        and extended(old and (old.without_repeats or old), last.without_repeats),
        steps=tuple(extended(old_steps.get(at), each) for at, each in enumerate(last.steps)),
        segments={
            key: extended(old_segments.get(key), each) for key, each in last.segments.items()
        },
    )


# What changed when an earlier release's experiment had its rows read under today's defaults.


def entries_on_new_defaults(before: Analysis, after: Analysis) -> list[Entry]:
    """One for the history, if the sums were an earlier release's and no longer are."""
    if not before.aggregates.is_outdated or after.aggregates.is_outdated:
        return []
    said = ["An earlier release had read its rows. They were now read under this one's defaults."]
    said += [*_changed_rules(before, after), *_changed_estimates(before, after)]
    return [DataChange(at=timeline.now(), text=" ".join(said))]


def _changed_rules(before: Analysis, after: Analysis) -> Iterator[str]:
    def fewer_left_out(*reasons: str) -> int:
        return _left_out(before.aggregates, *reasons) - _left_out(after.aggregates, *reasons)

    if (rows := fewer_left_out("multiple_arms", "mixed_cluster")) > 0:
        yield f"Users in two variants now stay in the first, which adds {counted(rows, 'row')}."
    if (rows := -fewer_left_out("duplicate")) > 0:
        yield f"Events that were sent twice now count once, which takes out {counted(rows, 'row')}."
    if (rows := fewer_left_out("footer")) > 0:
        yield f"A variant that was taken for a footer now counts, with {counted(rows, 'row')}."
    bands = before.primary.bands.values()
    if after.assignment.is_stratified and not all(b.contrast.is_stratified.all() for b in bands):
        yield "Users are now compared within exposure periods from the start."
    if after.timeline.is_dated and after.timeline.timezone != "UTC":
        yield "Rows are now ordered, and windows measured, by instants and not by the wall clock."


def _changed_estimates(before: Analysis, after: Analysis) -> Iterator[str]:
    """Say how the estimate moved at the last look that both have, if the metric is the same."""
    look, arm = before.current, before.arms[before.leading_arm]
    is_comparable = (
        before.plan.primary == after.plan.primary
        and before.plan.design.control == after.plan.design.control
        and (before.timeline.first, before.timeline.grain)
        == (after.timeline.first, after.timeline.grain)
        and look <= after.timeline.count
        and arm in after.arms
    )
    if is_comparable:
        old, new = (
            difference_of(
                own.primary.bands[own.arms.index(arm)].estimate[look - 1],
                Unit.of(own.primary.metric),
            )
            for own in (before, after)
        )
        moved = f"is still {new}" if old == new else f"was {old}, and is now {new}"
        yield f"The difference of {quoted(arm)} {before.timeline.when(look)} {moved}."

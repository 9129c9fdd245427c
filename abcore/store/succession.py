"""How new sums follow old ones: what late rows changed, and how uploads without time become looks."""

from dataclasses import replace
from typing import Any

import numpy as np

from abcore.analysis.judged import Analysis
from abcore.analysis.measured import Measured
from abcore.errors import InputError
from abcore.figures import counted
from abcore.ingest.labels import folded
from abcore.looks.moments import Moments
from abcore.looks.sums import Looks
from abcore.options.analysis import MAX_LOOKS
from abcore.timeline import Timeline


def late_changes(before: Analysis, after: Measured) -> str | None:
    """A sentence on the finished looks that are not what they were, if there are any."""
    timeline = before.timeline
    finished = min(before.ended, timeline.count - timeline.ends_early)
    if timeline.unit == "upload" or not finished:
        return None
    if list(map(folded, before.arms)) != list(map(folded, after.arms)):
        return "the new data changed the arms, and with them every past look."
    if timeline.first != after.timeline.first or after.timeline.count < finished:
        return "the new data cover a different span of time, so past looks have changed."
    changed = np.zeros(finished, bool)
    for old, new in zip(before.measured.looks, after.looks, strict=True):
        for was, now in ((old.moments.users, new.moments.users), (old.moments.mean[..., 0], new.moments.mean[..., 0])):
            changed |= ~np.isclose(
                was[:, :finished], now[:, :finished], rtol=1e-10, atol=1e-12 * np.abs(was).max()
            ).all(0)
    if not changed.any():
        return None
    return (
        f"late or corrected rows changed {counted(changed.sum(), 'past look')}, from "
        f"{timeline.spoken(int(changed.argmax()) + 1)} on."
    )


def has_same_sums(before: Measured, after: Measured) -> bool:
    """Whether the last looks agree, so that an upload brought nothing new."""
    return before.arms == after.arms and all(
        np.allclose(a[:, -1], b[:, -1], rtol=1e-12, atol=0)
        for old, new in zip(before.looks, after.looks, strict=True)
        for a, b in zip(old.moments.arrays()[:4], new.moments.arrays()[:4], strict=True)
    )


def as_upload(new: Measured, place: int, earlier: Measured | None = None) -> Measured:
    """A file without time as look `place`, after the looks of `earlier`. Looks that are not known stay empty."""
    if place > MAX_LOOKS:
        raise InputError(f"This experiment has had {MAX_LOOKS:,} uploads, the limit. Export data with a time column.")
    known = [folded(arm) for arm in earlier.arms] if earlier else []
    rows = [(row, known.index(folded(arm))) for row, arm in enumerate(new.arms) if folded(arm) in known]

    def joined(old: Any, last: Any) -> Any:
        both = np.zeros((len(last), place, *last.shape[2:]))
        for row, was in rows if old is not None else ():
            both[row, : place - 1] = old[was, : place - 1]
        both[:, -1] = last[:, -1]
        return both

    def extended(old: Looks | None, last: Looks) -> Looks:
        before = old.moments.arrays() if old else [None] * len(last.moments.arrays())
        moments = Moments(*map(joined, before, last.moments.arrays()))
        unrelated = replace(moments, cross=np.full(moments.cross.shape, np.nan))
        entered = joined(old and old.entered, last.entered)
        return Looks(last.metric, unrelated, entered, last.has_covariate, limits=last.limits, extremes=last.extremes)

    looks = tuple(extended(earlier.looks[i] if earlier else None, each) for i, each in enumerate(new.looks))
    segments = {
        name: extended(earlier.segments.get(name) if earlier else None, each) for name, each in new.segments.items()
    }
    return replace(new, timeline=Timeline("upload", 1, place), looks=looks, segments=segments)

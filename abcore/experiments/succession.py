"""How new sums follow old ones: what late rows changed, and how uploads become looks."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from abcore.analysis.judged import Analysis
from abcore.analysis.measured import Measured
from abcore.base.arrays import Bools, Floats
from abcore.base.timeline import Timeline
from abcore.messages import Message, refusal, say
from abcore.parsing.labels import fold_label
from abcore.plans.limits import MAX_LOOKS
from abcore.sums.looks import Looks
from abcore.sums.moments import VALUE, Moments


def late_changes(before: Analysis, after: Measured) -> Message | None:
    """Of the finished looks that are not what they were, if there are any."""
    timeline = before.timeline
    finished = min(before.ended, timeline.count - timeline.ends_early)
    if timeline.counts_uploads or not finished:
        return None
    if list(map(fold_label, before.arms)) != list(map(fold_label, after.arms)):
        return say("late.arms")
    if timeline.first != after.timeline.first or after.timeline.count < finished:
        return say("late.span")
    changed = np.zeros(finished, bool)
    for old, new in zip(before.measured.looks, after.looks, strict=True):
        changed |= _differs(old.moments.users, new.moments.users, finished)
        changed |= _differs(old.moments.mean_of(VALUE), new.moments.mean_of(VALUE), finished)
    if not changed.any():
        return None
    return say("late.rows", looks=changed.sum(), period=timeline.spoken(int(changed.argmax()) + 1))


def _differs(old: Floats, new: Floats, looks: int) -> Bools:
    """At each of the first looks, in any arm, by more than rounding."""
    is_same = np.isclose(old[:, :looks], new[:, :looks], rtol=1e-10, atol=1e-12 * np.abs(old).max())
    return np.asarray(~is_same.all(0))


def with_standing_warnings(before: Measured, after: Measured) -> Measured:
    """A saved plan states that each row is a user, but that is still only the first guess."""
    standing = {note.code: note for note in before.notes if note.code == "no_user_column"}
    return replace(after, notes=tuple(standing.get(note.code, note) for note in after.notes))


def has_same_sums(before: Measured, after: Measured) -> bool:
    """Whether the last looks agree, so that an upload brought nothing new."""
    if before.arms != after.arms:
        return False
    for old, new in zip(before.looks, after.looks, strict=True):
        was, now = old.moments[:, -1].arrays(), new.moments[:, -1].arrays()
        for name in ("users", "nonzero", "mean", "squares"):
            if not np.allclose(was[name], now[name], rtol=1e-12, atol=0):
                return False
    return True


def as_upload(new: Measured, look: int, earlier: Measured | None = None) -> Measured:
    """A file without time as a look, after those of `earlier`. Unknown looks stay empty."""
    if look > MAX_LOOKS:
        raise refusal("too_many_uploads", limit=MAX_LOOKS)
    known = {fold_label(arm): place for place, arm in enumerate(earlier.arms if earlier else ())}
    labels = map(fold_label, new.arms)
    places = {place: known[label] for place, label in enumerate(labels) if label in known}
    old_looks = dict(enumerate(earlier.looks)) if earlier else {}
    old_segments = earlier.segments if earlier else {}
    return replace(
        new,
        timeline=Timeline("upload", 1, look),
        arrivals=None,
        looks=tuple(
            _extended(old_looks.get(index), last, look, places)
            for index, last in enumerate(new.looks)
        ),
        segments={
            name: _extended(old_segments.get(name), last, look, places)
            for name, last in new.segments.items()
        },
    )


def _extended(old: Looks | None, last: Looks, look: int, places: Mapping[int, int]) -> Looks:
    """`places` says where each arm was in the old sums."""
    before = {"entered": old.entered, **old.moments.arrays()} if old else {}

    def joined(name: str, newest: Floats) -> Floats:
        both = np.zeros((len(newest), look, *newest.shape[2:]))
        both[:, -1] = newest[:, -1]
        for arm, was in places.items() if old else ():
            both[arm, :-1] = before[name][was, : look - 1]
        return both

    arrays = {name: joined(name, newest) for name, newest in last.moments.arrays().items()}
    arrays["cross"][:] = np.nan  # Nothing is known of how uploads are correlated.
    return Looks(
        moments=Moments(names=last.moments.names, **arrays),
        entered=joined("entered", last.entered),
        limits=last.limits,
        extremes=last.extremes,
    )

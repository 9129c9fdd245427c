"""The check for a label whose users are split unlike the rest: bots, a broken app, a roll-out."""

from collections.abc import Iterator, Sequence

import numpy as np

from abcore.analysis.checks import Doubt, Severity
from abcore.analysis.diagnostics.attributes import (
    Attribute,
    attributes_of,
    totals_of,
    users_by_label,
)
from abcore.analysis.diagnostics.examining import (
    STOP_ERROR,
    Examination,
    RowCheck,
    found,
)
from abcore.config.values import Match
from abcore.core.arrays import Bools, Floats, divide
from abcore.core.messages import Mend, Note, Sentence
from abcore.core.timeline import DAY, SECOND
from abcore.ingest.cells import ANY, fold_label
from abcore.ingest.columns.conditions import has_any_of
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.survey import NEARLY_ALL
from abcore.metrics.attributes import NOT_SET
from abcore.stats import balance
from abcore.stats.traffic import failing_look

_MOST_TOLD = 3

_SPLIT = (
    "Of the users whose {column:quoted} is {label:quoted}, {share:percent} are in "
    "{arm:quoted}{since}, against {others:percent} of the others. Chance cannot explain it"
)
_UNFAIR = Sentence("uneven_segment", _SPLIT + ": some were lost, or were not assigned at random.")
_CAUSED = Sentence("uneven_segment", _SPLIT + ", but the variant may have caused that label.")
_PERHAPS_POOLED = Sentence(
    "uneven_segment",
    _SPLIT
    + ". Unless the variant caused that label, these are separate tests, which must not be pooled.",
)
_WORTH_A_PASS = 0.05
_BETTER_FIT = 2 * np.log(100)
"""A fall of the split's chi-squared by this much is a likelihood ratio of 100. Leaving out what an
arm caused gives that in at most one experiment of a hundred, however often it is tried."""
_SOMEWHAT_BETTER_FIT = 4
"""This will do if those users' outcomes are unlike the others' too, as those of bots are."""


def _uneven_segments(examination: Examination) -> Iterator[Note]:
    attributes = attributes_of(examination)
    tests = sum(len(each.labels) for each in attributes) * (len(examination.arms) - 1)
    bar, hint = (balance.critical_z(error, max(tests, 1)) for error in (STOP_ERROR, _WORTH_A_PASS))
    suspects = []
    for attribute in attributes:
        counts = users_by_label(examination, attribute)
        if examination.survey.one_in > 1 and hint < _evidence(counts).max():
            in_full = _of_all_users(examination, attribute)
            counts = counts if in_full is None else in_full
        if _evidence(counts).max() > bar:
            suspects.append((attribute, counts))
    suspects.sort(key=lambda each: -_evidence(each[1]).max())
    notes = [_uneven(examination, *each, bar) for each in suspects[:_MOST_TOLD]]
    # One fault shows in every column that goes with it, as a browser goes with a platform.
    yield from [each for each in notes if each.level == "alert"][:1] or notes


def _evidence(counts: Floats) -> Floats:
    """Give how far each label's split departs from the others', in standard errors."""
    return np.asarray(np.abs(balance.of_counts(counts).summed().z_of_counts).max(0))


def _of_all_users(examination: Examination, attribute: Attribute) -> Floats | None:
    """Count as `users_by_label` does, from all the rows, if the users have the column at entry."""
    if not (attribute.column and attribute.is_of_everyone) or examination.metric.trigger:
        return None
    broken_down = examination.tried({"by": attribute.name})
    segments = broken_down.primary.statistics.segments if broken_down else {}
    entered = {
        fold_label(name): own.entered
        for (by, name), own in segments.items()
        if by == attribute.name
    }
    names = [fold_label(label) for label in attribute.labels]
    names[-1] = NOT_SET if attribute.has_blanks else names[-1]
    if not all(name in entered for name in names) or examination.log.timeline.grain not in (
        "day",
        "period",
        "once",
    ):
        return None
    return np.stack([np.diff(entered[name], prepend=0) for name in names], axis=2)


def _planned(examination: Examination) -> Floats:
    analysis, arms = examination.as_it_is, len(examination.arms)
    return analysis.assignment.schedule.shares[-1] if analysis else np.full(arms, 1 / arms)


def _misfit(users: Floats, shares: Floats) -> float:
    expected = users.sum() * shares
    return float(divide((users - expected) ** 2, expected, 0).sum())


def _culprits(counts: Floats, planned: Floats, bar: float) -> list[int]:
    """Take away labels until the rest are alike.

    Of two labels each departs from the other, so the plan decides, and failing that their size.
    """
    counts, culprits = counts.copy(), list[int]()
    while (evidence := _evidence(counts)).max() > bar:
        users = counts.sum(1)
        candidates = np.flatnonzero(evidence > max(bar, 0.8 * evidence.max())).tolist()
        rests = {each: users.sum(1) - users[:, each] for each in candidates}
        fitting = [each for each in candidates if not failing_look(rests[each][:, None], planned)]
        culprits.append(min(fitting or candidates, key=lambda each: users[:, each].sum()))
        counts[:, :, culprits[-1]] = 0
    return culprits


def _uneven(examination: Examination, attribute: Attribute, counts: Floats, bar: float) -> Note:
    planned = _planned(examination)
    culprits = _culprits(counts, planned, bar)
    first = culprits[0]
    kept = counts.copy()
    kept[:, :, culprits[1:]] = 0
    imbalance = balance.of_counts(kept)
    arm = int(np.abs(imbalance.summed().z_of_counts[::-1, first]).round(6).argmax())
    arm = len(examination.arms) - 1 - arm  # Of two arms, the later one is told.
    day = _first_day(imbalance.excess[arm, :, first], imbalance.variance[arm, :, first])
    own, others = kept[:, day:, first].sum(1), np.delete(counts[:, day:], culprits, 2).sum((1, 2))
    timeline = examination.log.timeline
    start = timeline.start_ticks(1) + day * (DAY if timeline.is_dated else SECOND)
    facts = {
        "column": attribute.name,
        "label": attribute.labels[first],
        "arm": examination.arms[arm],
        "share": own[arm] / own.sum(),
        "others": others[arm] / max(others.sum(), 1),
        "since": f" since {timeline.spoken_moment(start)}" if day else "",
    }
    is_odd = _have_other_outcomes(examination, np.isin(attribute.label, culprits))
    least_gain = _SOMEWHAT_BETTER_FIT if is_odd else _BETTER_FIT
    if not _is_unfair(attribute, counts.sum(1), culprits, planned, least_gain):
        if _looks_like_an_outcome(examination, attribute, first):
            return found(_CAUSED, level="info", **facts)
        return found(_PERHAPS_POOLED, level="warning", **facts)
    return found(_UNFAIR, _leaving_out(examination, attribute, culprits), level="alert", **facts)


def _first_day(excess: Floats, variance: Floats) -> int:
    """Find the day from which a label's split was its own, if it was like the others' before."""
    since = divide(excess[::-1].cumsum() ** 2, variance[::-1].cumsum(), 0)[::-1]
    day = int(since.argmax())
    return day if since[day] - since[0] > 3**2 else 0


def _looks_like_an_outcome(examination: Examination, attribute: Attribute, label: int) -> bool:
    """Whether a label is a number or a yes, is in one arm alone, or tells who has an outcome."""
    having = examination.survey.layout.describing(attribute.name)
    if not attribute.is_of_everyone or is_numeric(having[0].table, attribute.name):
        return True
    has_label, has_acted = attribute.label == label, totals_of(examination) != 0
    is_in_one_arm = np.bincount(examination.arm[has_label]).max() >= NEARLY_ALL * has_label.sum()
    gap = abs(has_acted[has_label].mean() - has_acted[~has_label].mean())
    return bool(is_in_one_arm or gap > 0.5)


def _have_other_outcomes(examination: Examination, is_among: Bools) -> bool:
    """Whether the share of these users who have an outcome is plainly not that of the rest."""
    has_acted = (totals_of(examination) != 0).astype(float)
    by_group = balance.of_values(has_acted, is_among.astype(int), examination.entry_day, 2)
    return bool(np.abs(by_group.z).max() > balance.critical_z(STOP_ERROR, 1))


def _is_unfair(
    attribute: Attribute, users: Floats, culprits: Sequence[int], planned: Floats, least_gain: float
) -> bool:
    """A label that the arm caused differs by arm too, but does the whole split no harm.

    A split may have been stated to suit the data, so the rest are held against an even one too.
    """
    if not attribute.is_of_everyone:
        return False
    whole, own = users.sum(1), users[:, culprits].sum(1)
    is_in_one_arm = own.max() >= NEARLY_ALL * own.sum()
    whole_fails, rest_fails = (
        bool(failing_look(each[:, None], planned)) for each in (whole, whole - own)
    )
    is_mended = any(
        not failing_look((whole - own)[:, None], shares)
        and _misfit(whole, shares) - _misfit(whole - own, shares) > least_gain
        for shares in (planned, np.full(len(whole), 1 / len(whole)))
    )
    if attribute.is_known_at_entry:
        return whole_fails or is_mended or not (is_in_one_arm and rest_fails)
    return is_mended and (whole_fails or bool(is_in_one_arm))


def _leaving_out(
    examination: Examination, attribute: Attribute, culprits: Sequence[int]
) -> list[Mend]:
    labels = [attribute.labels[each] for each in culprits]
    said = f"Leave out the users whose {attribute.name} is {' or '.join(labels)}"
    if attribute.has_blanks and len(attribute.labels) - 1 in culprits:
        return (
            examination.mend(said, where=str(Match(attribute.name, ANY)))
            if len(labels) == 1
            else []
        )
    table = next(each.table for each in examination.survey.layout.describing(attribute.name))
    one = str(Match(attribute.name, labels[0]))
    return examination.mend(
        said, exclude_users=has_any_of(table, attribute.name, labels) if labels[1:] else one
    )


def _has_attributes(examination: Examination) -> bool:
    """Users of one cluster are no separate draws."""
    return not examination.log.is_clustered and bool(attributes_of(examination))


UNEVEN_SEGMENT = RowCheck(
    _UNFAIR.code,
    title="Every kind of user is split alike",
    severity=Severity.STOP,
    doubt=Doubt("One kind of user is split unlike the rest", "that split is as it was meant"),
    supersedes=("split_changed",),
    suits=_has_attributes,
    examine=_uneven_segments,
)

"""Checks on what is known of users: a label whose split is its own, or whose effect is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from abcore.analysis.diagnostics.examining import (
    FEWEST,
    STOP_ERROR,
    Examination,
    RowCheck,
    follows_the_arm,
    found,
)
from abcore.analysis.evaluation import Analysis, Doubt, Severity
from abcore.config.values import Match
from abcore.core.arrays import Floats, Ints, divide
from abcore.core.formatting import percent, quoted
from abcore.core.messages import Mend, Note, Sentence
from abcore.core.timeline import DAY, SECOND
from abcore.ingest.cells import ANY, fold_label
from abcore.ingest.columns.conditions import has_any_of
from abcore.ingest.columns.pooling import experiment_columns
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.sources.workspace import Reason
from abcore.ingest.survey import BLANK, Column, SurveyedTable
from abcore.metrics.attributes import NOT_SET
from abcore.stats import balance
from abcore.stats.traffic import failing_look

_NEARLY_ALL = 0.95
_MOST_LABELS = 40
_MOST_TOLD = 3


@dataclass(frozen=True, kw_only=True)
class Attribute:
    """Something that each surveyed user has one label of."""

    name: str
    labels: Sequence[str]
    label: Ints
    """This is each user's label, as an index into `labels`; BLANK for one who is passed over."""
    column: Column | None = None
    """This is the column that it is, unless it was worked out."""
    is_known_at_entry: bool = False
    is_of_everyone: bool = True
    """A table of events knows nothing of the users who have none."""
    has_blanks: bool = False
    """Whether the last label stands for an empty cell."""


def _attribute(examination: Examination, table: SurveyedTable, column: Column) -> Attribute | None:
    users = examination.survey.users
    if not column.holds_labels or not table.is_constant(column.codes, users):
        return None
    code, is_of_everyone = (
        table.by_user(column.codes, users),
        table.layout.assigns or table.is_known_at_entry,
    )
    counts = np.bincount(code[code != BLANK], minlength=column.size)
    kept = [
        each for each in np.argsort(-counts, kind="stable")[:_MOST_LABELS] if counts[each] >= FEWEST
    ]
    has_blanks = is_of_everyone and (code == BLANK).sum() >= FEWEST
    kept += [BLANK] if has_blanks else []
    if len(kept) < 2 or table.holds_dates(column):
        return None
    place = np.full(column.size + 1, BLANK)
    place[kept] = np.arange(len(kept))
    return Attribute(
        name=column.name,
        labels=[column.label(each) for each in kept],
        label=place[code],
        column=column,
        is_known_at_entry=table.is_known_at_entry,
        is_of_everyone=is_of_everyone,
        has_blanks=bool(has_blanks),
    )


def _other_experiments(examination: Examination) -> Iterator[Attribute]:
    """Each other experiment of the same table is an attribute, whose labels are its arms."""
    table, users = (
        examination.survey.of(examination.survey.layout.assigning),
        examination.survey.users,
    )
    if not table:
        return
    named = experiment_columns([each.name for each in table.columns])[:1]
    is_other = (
        (table.reason == Reason.FILTERED) & (table.user != BLANK) & (table.arm.codes != BLANK)
    )
    for column in (each for each in table.columns if each.name in named):
        own = column.codes[table.is_members]
        for code in np.setdiff1d(column.codes[is_other], [*np.unique(own), BLANK])[:_MOST_LABELS]:
            rows = np.flatnonzero(is_other & (column.codes == code))
            arms, arm = np.unique(table.arm.codes[rows], return_inverse=True)
            label = np.full(users, BLANK)
            label[table.user[rows]] = arm
            if len(arms) > 1 and (label != BLANK).sum() >= FEWEST:
                labels = [table.arm.label(each) for each in arms]
                yield Attribute(
                    name=column.label(code), labels=labels, label=label, is_of_everyone=False
                )


def attributes_of(examination: Examination) -> list[Attribute]:
    """List the users' attributes in every table, but for those that only repeat the arm."""

    def work() -> list[Attribute]:
        tables = sorted(examination.survey.tables, key=lambda each: not each.is_known_at_entry)
        by_name: dict[str, Attribute] = {}
        for table in tables:
            for column in (each for each in table.columns if each.name not in by_name):
                if attribute := _attribute(examination, table, column):
                    by_name[column.name] = attribute
        every = [*by_name.values(), *_other_experiments(examination)]
        return [each for each in every if not follows_the_arm(_counts(examination, each).sum(1))]

    return examination.cache.get("attributes", None, work)


def _counts(examination: Examination, attribute: Attribute) -> Floats:
    """Count the surveyed users in an array shaped (arms, days of entry, labels)."""
    has = attribute.label != BLANK
    shape = (len(examination.arms), examination.entry_day.max() + 1, len(attribute.labels))
    places = (examination.arm[has], examination.entry_day[has], attribute.label[has])
    slot = np.ravel_multi_index(places, shape)
    return np.bincount(slot, minlength=np.prod(shape)).reshape(shape).astype(float)


# The split differs by a label: bots in one arm, a broken app, a country that was rolled out.

_SPLIT = (
    "Of the users whose {column:quoted} is {label:quoted}, {share:percent} are in "
    "{arm:quoted}{since}, against {others:percent} of the others. Chance cannot explain it"
)
_UNFAIR = Sentence("uneven_segment", _SPLIT + ": some were lost, or were not assigned at random.")
_CAUSED = Sentence("uneven_segment", _SPLIT + ", but the arm may have caused that label.")
_PERHAPS_POOLED = Sentence(
    "uneven_segment",
    _SPLIT
    + ". Unless the arm caused that label, these are separate tests, which must not be pooled.",
)
_WORTH_A_PASS = 0.05
_BETTER_FIT = 4
"""Leaving out what an arm caused brings the split's chi-squared so far down only by rare chance."""


def _uneven_segments(examination: Examination) -> Iterator[Note]:
    attributes = attributes_of(examination)
    tests = sum(len(each.labels) for each in attributes) * (len(examination.arms) - 1)
    bar, hint = (balance.critical_z(error, max(tests, 1)) for error in (STOP_ERROR, _WORTH_A_PASS))
    suspects = []
    for attribute in attributes:
        counts = _counts(examination, attribute)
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
    """Count as `_counts` does, from all the rows, if the users have the column at entry."""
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
    if not _is_unfair(attribute, counts.sum(1), culprits, planned):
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
    has_label, has_acted = attribute.label == label, _totals(examination) != 0
    is_in_one_arm = np.bincount(examination.arm[has_label]).max() >= _NEARLY_ALL * has_label.sum()
    gap = abs(has_acted[has_label].mean() - has_acted[~has_label].mean())
    return bool(is_in_one_arm or gap > 0.5)


def _totals(examination: Examination) -> Floats:
    events = examination.survey.events
    return np.bincount(events.user, np.nan_to_num(examination.values), len(events.arm)).astype(
        float
    )


def _is_unfair(
    attribute: Attribute, users: Floats, culprits: Sequence[int], planned: Floats
) -> bool:
    """A label that the arm caused differs by arm too, but does the whole split no harm.

    A split may have been stated to suit the data, so the rest are held against an even one too.
    """
    if not attribute.is_of_everyone:
        return False
    whole, own = users.sum(1), users[:, culprits].sum(1)
    is_in_one_arm = own.max() >= _NEARLY_ALL * own.sum()
    whole_fails, rest_fails = (
        bool(failing_look(each[:, None], planned)) for each in (whole, whole - own)
    )
    is_mended = any(
        not failing_look((whole - own)[:, None], shares)
        and _misfit(whole, shares) - _misfit(whole - own, shares) > _BETTER_FIT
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


# The effect differs by a label, by another experiment's arm, or by the stage of a ramp.

_DIFFERS = Sentence(
    "segments_differ",
    "The lift of {arm:quoted} differs by {column:quoted}: it is {lowest} for {low:quoted}, and "
    "{highest} for {high:quoted}.",
)
_SEGMENT_ERROR = 0.05


def _differing_segments(examination: Examination) -> Iterator[Note]:
    analysis, events = examination.as_it_is, examination.survey.events
    assert analysis
    totals = _totals(examination)
    values = (totals != 0 if examination.kind.is_rate else totals).astype(float)
    attributes = [
        each for each in attributes_of(examination) if each.is_of_everyone or not each.column
    ]
    if len(analysis.assignment.phases) > 1:
        attributes.append(_stages(examination, analysis))
    error = _SEGMENT_ERROR / max(len(attributes), 1) / len(analysis.primary.bands) / balance.LOOKS
    for attribute in attributes:
        for arm in analysis.primary.bands:
            if lifts := _unlike_lifts(
                values, events.arm, (analysis.control, arm), attribute, error
            ):
                low, high = min(lifts, key=lifts.__getitem__), max(lifts, key=lifts.__getitem__)
                opening = Mend(
                    label=f"Break down by {attribute.name}", changes={"by": attribute.name}
                )
                is_new = (
                    attribute.column and attribute.name not in examination.plan.design.breakdowns
                )
                yield found(
                    _DIFFERS,
                    [opening] if is_new else [],
                    level="info",
                    arm=examination.arms[arm],
                    column=attribute.name,
                    low=low,
                    high=high,
                    lowest=percent(lifts[low], signed=True),
                    highest=percent(lifts[high], signed=True),
                )
                break


def _stages(examination: Examination, analysis: Analysis) -> Attribute:
    starts = [phase.start for phase in analysis.assignment.phases]
    labels = [f"from {analysis.timeline.spoken_moment(each)}" for each in starts]
    stage = np.searchsorted(starts[1:], examination.survey.events.randomised_at, side="right")
    return Attribute(name="stage of the ramp", labels=labels, label=stage)


def _unlike_lifts(
    values: Floats, arm: Ints, pair: tuple[int, int], attribute: Attribute, error: float
) -> dict[str, float]:
    """Give each label's lift, if Cochran's Q shows both the lifts and the differences to differ."""
    has = (attribute.label != BLANK) & np.isin(arm, pair)
    slot = (arm[has] == pair[1]) * len(attribute.labels) + attribute.label[has]
    users, acting, total, squares = (
        np.bincount(slot, each, 2 * len(attribute.labels)).reshape(2, -1)
        for each in (None, values[has] != 0, values[has], values[has] ** 2)
    )
    mean = divide(total, users, 0)
    variance = divide(squares - total * mean, users * (users - 1), 0)
    is_tested = ((acting >= FEWEST) & (mean > 0) & (variance > 0)).all(0)
    if is_tested.sum() < 2:
        return {}
    mean, variance = mean[:, is_tested], variance[:, is_tested]
    differences = (mean[1] - mean[0], variance.sum(0))
    lifts = (np.log(mean[1] / mean[0]), (variance / mean**2).sum(0))
    if max(_chance_of_spread(*each) for each in (differences, lifts)) > error:
        return {}
    labels = [attribute.labels[each] for each in np.flatnonzero(is_tested).tolist()]
    return dict(zip(labels, (mean[1] / mean[0] - 1).tolist(), strict=True))


def _chance_of_spread(estimate: Floats, variance: Floats) -> float:
    common = np.average(estimate, weights=1 / variance)
    return float(
        scipy.special.chdtrc(len(estimate) - 1, ((estimate - common) ** 2 / variance).sum())
    )


def _may_differ(examination: Examination) -> bool:
    if examination.log.is_clustered or not examination.kind.adds_up or not examination.as_it_is:
        return False
    return bool(attributes_of(examination)) or len(examination.as_it_is.assignment.phases) > 1


SEGMENTS_DIFFER = RowCheck(
    _DIFFERS.code,
    title="No kind of user, other experiment or stage of a ramp shows another effect",
    severity=Severity.FINDING,
    suits=_may_differ,
    examine=_differing_segments,
)

_OVERLAP = Sentence("overlap", "Some of these users are in other experiments too: {shares}.")


def _overlap(examination: Examination) -> Iterator[Note]:
    shares = {each.name: (each.label != BLANK).mean() for each in _other_experiments(examination)}
    if largest := sorted(shares, key=shares.__getitem__, reverse=True)[: 2 * _MOST_TOLD]:
        told = ", ".join(f"{percent(shares[name])} in {quoted(name)}" for name in largest)
        yield found(_OVERLAP, level="info", shares=told)


OVERLAP = RowCheck(
    _OVERLAP.code,
    title="The users are in no other experiment of the same table",
    severity=Severity.FINDING,
    suits=lambda examination: experiment_columns(examination.survey.layout.assigning.table.columns),
    examine=_overlap,
)

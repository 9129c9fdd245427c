"""From what was read to each metric's sums."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from abcore.analysis.fitting import is_binary, time_notes, with_kinds
from abcore.analysis.measured import DOMINANT_SHARE, FEWEST_TO_DOMINATE, Measured
from abcore.analysis.planned import change_spans
from abcore.analysis.summarised import looks_of_periods, looks_of_totals
from abcore.analysis.triggers import trigger_notes
from abcore.base.progress import Progress, no_progress
from abcore.base.timeline import Timeline
from abcore.messages import Message, Note, note, refusal
from abcore.metrics.breakdowns import Breakdown
from abcore.metrics.kind import Measurement
from abcore.metrics.kinds import KINDS, kind_of
from abcore.metrics.scope import Scope
from abcore.plans.design import DesignPlan
from abcore.plans.plan import ResolvedPlan
from abcore.reading.result import Reading
from abcore.shares.arrivals import Arrivals
from abcore.shares.changes import CERTAIN, has_changed
from abcore.shares.strata import EntryStrata
from abcore.sums.moments import VALUE
from abcore.users.events import EventLog, Events, Summaries


def measure(reading: Reading, progress: Progress = no_progress) -> Measured:
    data, asked = reading.data, reading.plan
    if isinstance(data, EventLog):
        plan = with_kinds(asked, data)
        arrivals = data.entries.placed(data.timeline, plan.design.cohort)
        strata = strata_for(plan.design, arrivals, data.timeline, data.has_entry_times)
        data = replace(data, strata=strata)
        found = _measure_log(data, plan, progress)
        notes = list(_notes(reading, data, plan, found))
        furthest = {} if kind_of(plan.primary).is_rate else _furthest_users(data, found[0])
    else:
        plan = _plan_for_summaries(asked, data)
        is_cumulative = plan.data.counts == "cumulative"
        arrivals = Arrivals.of_totals(data.users, data.timeline, may_skip=is_cumulative)
        strata = strata_for(plan.design, arrivals, data.timeline)
        looks = looks_of_totals(data) if is_cumulative else looks_of_periods(data, strata)
        found = [Measurement(looks=looks)]
        notes, furthest = list(reading.notes), {}
    guessed = dict(reading.guessed)
    if plan.primary.kind != asked.primary.kind:
        guessed["metric"] = str(plan.primary.kind)
    return Measured(
        plan=plan,
        arms=data.arms,
        timeline=data.timeline.tail(found[0].looks.count),
        looks=tuple(each.looks for each in found),
        arrivals=arrivals,
        caps=tuple(each.cap for each in found),
        furthest_users=furthest,
        account=reading.account,
        rows_by_period=reading.rows_by_period,
        guessed=guessed,
        notes=tuple(notes),
    )


def strata_for(
    design: DesignPlan, arrivals: Arrivals, timeline: Timeline, has_entry_times: bool = True
) -> EntryStrata | None:
    """The entry periods within which users are to be compared; None if they cannot or must not."""
    starts, ends = change_spans(design, timeline)
    is_auto = design.stratify == "auto"
    if design.stratify == "entry" and timeline.is_single_look:
        raise refusal("needs_time", option="stratify")
    if design.stratify == "none" or not len(arrivals.starts):
        return None
    if is_auto and (timeline.is_single_look or not (has_entry_times or len(starts))):
        return None
    strata = EntryStrata.of(arrivals, [*starts, *ends])
    looks_of_a_period = 24 if timeline.unit == "hour" else 1
    if is_auto and len(strata) == 1 and timeline.count > looks_of_a_period:
        return None  # Everyone entered together, and nobody came after them.
    return replace(strata, joins_small_ones=is_auto)


def _measure_log(log: EventLog, plan: ResolvedPlan, progress: Progress) -> list[Measurement]:
    breakdowns = tuple(Breakdown.of(column, log) for column in plan.design.breakdowns)
    once = log.has_repeats and replace(log, shards=log.shards.derive(Events.without_repeats))
    found = []
    for metric in plan.metrics:
        kind, scope = kind_of(metric), Scope.of(metric, plan, log)
        measurement = kind.measure(log, metric, scope, breakdowns, progress)
        if once and not kind.is_rate and (metric.is_primary or metric.is_guardrail):
            other = kind.measure(once, metric, scope, (), progress).looks
            measurement = replace(
                measurement, looks=replace(measurement.looks, without_repeats=other)
            )
        found.append(measurement)
    return found


def _notes(
    reading: Reading, log: EventLog, plan: ResolvedPlan, found: Sequence[Measurement]
) -> Iterator[Note]:
    kind = kind_of(plan.primary)
    yield from reading.notes
    yield from kind.notes(plan.primary, is_binary=is_binary(plan.primary, log))
    yield from time_notes(plan, log)
    yield from trigger_notes(log, plan)
    for metric, measurement in zip(plan.metrics, found, strict=True):
        what, (low, high) = ", ".join(metric.value) or "count", measurement.cap
        if metric.cap and metric.cap.high and high is not None:
            key = "capped.percentile" if metric.cap.high.is_percent else "capped"
            yield note(key, level="info", what=what, cap=high, share=metric.cap.high)
        if metric.cap and metric.cap.low and low is not None:
            key = "capped.low_percentile" if metric.cap.low.is_percent else "capped.low"
            yield note(key, level="info", what=what, cap=low, share=metric.cap.low)
    if _hides_a_ramp(log):
        yield note("hidden_ramp", level="alert")
    if plan.design.cohort:
        yield note("frozen_cohort", level="info", period=log.timeline.spoken(plan.design.cohort))


def _furthest_users(log: EventLog, found: Measurement) -> dict[str, Message]:
    """Finding an id costs a pass over the data, so only those that may be wanted are found."""
    users, last = {}, found.looks.moments[:, -1]
    for place, extremes in enumerate(found.extremes):
        squares = (extremes.values - last.mean_of(VALUE)[place]) ** 2
        is_dominant = squares.max(initial=0) > DOMINANT_SHARE * last.squares_of(VALUE)[place]
        if is_dominant and last.users[place] >= FEWEST_TO_DOMINATE:
            users[log.arms[place]] = log.identify(int(extremes.keys[squares.argmax()]))
    return {arm: who for arm, who in users.items() if who}


def _hides_a_ramp(log: EventLog) -> bool:
    return bool(log.appearances and has_changed(log.appearances.placed(log.timeline), CERTAIN))


def _plan_for_summaries(plan: ResolvedPlan, summaries: Summaries) -> ResolvedPlan:
    for option in ("cap", "window", "delay", "quantile", "cohort"):
        if option in plan.to_dict():
            raise refusal("needs_users", option=option)
    usual = KINDS["conversion" if summaries.is_binary else "mean"]
    kind = KINDS.get(plan.primary.kind or "", usual)
    if summaries.took_denominator and not kind.is_plain_mean:
        kind = usual  # A ratio of successes to trials is their rate.
    if not kind.takes_summaries(is_binary=summaries.is_binary):
        raise refusal("kind_of_summaries", usual=usual.name)
    return plan.with_primary(kind=kind.name)

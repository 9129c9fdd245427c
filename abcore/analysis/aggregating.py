"""From events or summaries to each metric's sufficient statistics, if the data allow the plan."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from abcore.analysis.aggregates import DOMINANT_SHARE, FEWEST_TO_DOMINATE, Aggregates
from abcore.analysis.assignment import change_spans
from abcore.config.metric import SHAPING_OPTIONS, Metric
from abcore.config.notation import Duration
from abcore.config.parts import DesignPlan
from abcore.config.plan import ResolvedPlan
from abcore.core.arrays import Floats, divide
from abcore.core.formatting import percent, quoted
from abcore.core.messages import Level, Message, Note, note, refusal
from abcore.core.timeline import NEVER, Timeline
from abcore.core.work import Progress, no_progress
from abcore.ingest.columns.wording import with_ranked_rows
from abcore.ingest.reading import Reading
from abcore.metrics.additive import AdditiveKind
from abcore.metrics.attributes import Breakdown
from abcore.metrics.events import EventLog, Events, Summaries
from abcore.metrics.kind import MetricAggregate, MetricKind
from abcore.metrics.passes import aggregate_together
from abcore.metrics.registry import KINDS, inputs_of, kind_of
from abcore.metrics.scope import Scope
from abcore.metrics.summing import STRATUM_CELLS
from abcore.stats.kernel import total_by_slot
from abcore.stats.moments import VALUE, Moments
from abcore.stats.products import Products, reach
from abcore.stats.ramps import CERTAIN, SEEN, EntryStrata, has_changed
from abcore.stats.sufficient import Statistics, Strata
from abcore.stats.traffic import Arrivals, failing_look

# Whether a log allows a plan's metrics, and which kind each of them is.


def with_kinds(plan: ResolvedPlan, log: EventLog) -> ResolvedPlan:
    """The plan with each metric's kind made explicit, if the log allows its settings."""
    _check_cohort(plan.design.cohort, log.timeline)
    metrics = []
    for asked in (with_ranked_rows(each, plan) for each in plan.metrics):
        kind = kind_of(asked, is_binary=is_binary(asked, log))
        if kind.needs_time and log.timeline.is_single_look:
            raise refusal("kind_needs_time", kind=kind.name)
        metric, scope = kind.settled(asked), Scope.of(asked, plan, log)
        for option in ("window", "delay"):
            _check_length(option, getattr(metric, option), scope, log)
        if metric.complete_windows and not metric.window:
            raise refusal("complete_without_window")
        _check_periods(kind, metric, scope)
        kind.require_own_options(metric)
        metrics.append(metric)
    return replace(plan, metrics=tuple(metrics))


def is_binary(metric: Metric, log: EventLog) -> bool:
    return inputs_of(metric)[VALUE] in log.binary


def _check_cohort(cohort: int | None, timeline: Timeline) -> None:
    if cohort and timeline.is_single_look:
        raise refusal("needs_time", option="cohort")
    if cohort and cohort > timeline.count:
        raise refusal("cohort_too_long", cohort=cohort, periods=timeline.count)


def _check_length(option: str, length: object, scope: Scope, log: EventLog) -> None:
    if length and log.timeline.is_single_look:
        raise refusal("needs_time", option=option)
    if not isinstance(length, Duration):
        return
    if not log.timeline.is_dated:
        raise refusal("exact_length.numbered", option=option)
    if not (log.has_entry_times or scope.triggers):
        raise refusal("exact_length.no_entry", option=option)
    if length.noun == "hour" and scope.counts_by_date:
        raise refusal("exact_length.dates", option=option)


def time_notes(plan: ResolvedPlan, log: EventLog) -> Iterator[Note]:
    """Note each metric for which the data's times are too coarse."""
    for metric in plan.metrics:
        if log.timeline.is_single_look and (metric.funnel or metric.trigger):
            yield note("no_order", option="funnel" if metric.funnel else "trigger")
        is_exact = any(isinstance(each, Duration) for each in (metric.delay, metric.window))
        if is_exact and Scope.of(metric, plan, log).counts_by_date:
            yield note("whole_days", level="info", metric=metric.called)


def _check_periods(kind: MetricKind, metric: Metric, scope: Scope) -> None:
    """A mean per period divides by the whole periods since assignment."""
    if not kind.averages_periods or (scope.counts_from_entry and not scope.triggers):
        return
    option = "trigger" if scope.triggers else "delay" if metric.delay else "window"
    raise refusal("not_per_period", option=option)


# Who reached a trigger, and whether the arm had a say in it.


def trigger_notes(log: EventLog, plan: ResolvedPlan) -> Iterator[Note]:
    """The sample-ratio test covers the primary metric's trigger while the shares are steady."""
    has_steady_shares = not plan.design.split_from and not has_changed(
        log.entries.placed(log.timeline), SEEN
    )
    for metric in (each for each in plan.metrics if each.trigger):
        scope = replace(Scope.of(metric, plan, log), excluded=None)
        count = partial(_counts, scope, len(log.arms), log.strata)
        users, reached, units, units_reached = np.sum(list(log.shards.map(count)), axis=0)
        facts: dict[str, Any] = {"trigger": str(metric.trigger), "metric": metric.called}
        key = "triggered" if metric.is_primary else "triggered.further"
        share = reached.sum() / users.sum()
        yield note(key, level="info", option="trigger", users=reached.sum(), share=share, **facts)
        is_covered = metric.is_primary and (has_steady_shares or not log.strata)
        if not is_covered and _is_uneven(units, units_reached):
            rates = zip(log.arms, divide(reached.sum(1), users.sum(1)), strict=True)
            seen = ", ".join(f"{percent(rate)} in {quoted(arm)}" for arm, rate in rates)
            level: Level = "warning" if metric.role == "info" else "alert"
            yield note("uneven_trigger", level=level, seen=seen, **facts)


def _counts(scope: Scope, arms: int, strata: EntryStrata | None, events: Events) -> Floats:
    """Count users and triggered users by arm and stratum, and then the same of the randomised
    units.
    """
    shape = (arms, len(strata) if strata else 1)
    stratum = strata.place_of(events.randomised_at) if strata else 0
    slot = events.arm.astype(np.intp) * shape[1] + stratum
    everyone, reached = np.arange(len(slot)), np.flatnonzero(scope.entered_at(events) < NEVER)
    one_a_unit = [
        users[np.unique(events.unit[users], return_index=True)[1]] for users in (everyone, reached)
    ]
    return np.stack(
        [total_by_slot(slot[each], None, shape) for each in (everyone, reached, *one_a_unit)]
    )


def _is_uneven(units: Floats, reached: Floats) -> bool:
    """Each stratum's triggered units should be split as all of its units are."""
    expected = divide(units, units.sum(0), 0) @ reached.sum(0)
    if not expected.sum():
        return False
    return bool(failing_look(reached.sum(1, keepdims=True), expected / expected.sum()))


# The sums of a file that holds counts, means and variances instead of users.


def looks_of_totals(summaries: Summaries) -> Statistics:
    """Users may have come back, so nothing is known of how the looks are related."""
    users, mean = summaries.users, summaries.mean
    squares = summaries.variance * np.maximum(users - 1, 0)
    # A summary does not count non-zero users, but values of 0 and 1 give themselves away: their
    # squares sum to their total.
    is_binary = np.isclose(squares + users * mean**2, users * mean, rtol=0.06, atol=0)
    nonzero = np.where(is_binary, np.round(users * mean), users)
    moments = Moments.of_one_value(users=users, nonzero=nonzero, mean=mean, squares=squares)
    return Statistics(moments=moments, entered=users)


def looks_of_periods(summaries: Summaries, strata: EntryStrata | None) -> Statistics:
    """Each period's users are observed once, so later looks hold their values unchanged."""
    statistics = looks_of_totals(summaries)
    arms, count = statistics.arms, statistics.count
    products = Products.of_unchanging(statistics.moments, reach(count, arms=arms, values=1))
    if not strata:
        return replace(statistics, products=products)
    strata = strata.at_most(STRATUM_CELLS // (arms * count))
    moments = _by_stratum(statistics.moments, strata)
    first_looks = reach(count, arms=arms, values=1, by_stratum=True)
    early = moments[:, : max(int((strata.look < first_looks).sum()), 1)]
    of_early = Products.of_unchanging(early, first_looks)
    by_stratum = Strata(moments=moments, products=of_early, may_join=strata.may_join)
    return replace(statistics, products=products, strata=by_stratum)


def _by_stratum(totals: Moments, strata: EntryStrata) -> Moments:
    """A stratum's sums are the totals at its end, less those before its start."""
    count = totals.users.shape[-1]
    first = strata.look[:, None]
    after = np.clip(np.arange(1, count + 1), first, np.append(strata.look[1:], count)[:, None])

    def ends(by_look: Floats) -> tuple[Floats, Floats]:
        padded = np.pad(by_look, ((0, 0), (1, 0)))
        return padded[:, first], padded[:, after]

    users_before, users_after = ends(totals.users)
    mean_before, mean_after = ends(totals.mean_of(VALUE))
    squares_before, squares_after = ends(totals.squares_of(VALUE))
    nonzero_before, nonzero_after = ends(totals.nonzero)
    users = users_after - users_before
    gap = divide(users_after * (mean_after - mean_before), users, 0)
    between = divide(users_before * users, users_after, 0) * gap**2
    return Moments.of_one_value(
        users=users,
        nonzero=np.clip(nonzero_after - nonzero_before, 0, users),
        mean=np.where(users > 0, mean_before + gap, 0),
        squares=np.maximum(squares_after - squares_before - between, 0),
    )


# From what was read to each metric's sums.


def aggregate(reading: Reading, progress: Progress = no_progress) -> Aggregates:
    data, asked = reading.data, reading.plan
    if isinstance(data, EventLog):
        plan = with_kinds(asked, data)
        arrivals = data.entries.placed(data.timeline, plan.design.cohort)
        strata = strata_for(plan.design, arrivals, data.timeline, data.has_entry_times)
        data = replace(data, strata=strata)
        found = _aggregate_log(data, plan, progress)
        notes = list(_notes(reading, data, plan, found))
        furthest = {} if kind_of(plan.primary).is_rate else _furthest_users(data, found[0])
    else:
        plan = _plan_for_summaries(asked, data)
        is_cumulative = plan.data.counts == "cumulative"
        arrivals = Arrivals.of_totals(data.users, data.timeline, may_skip=is_cumulative)
        strata = strata_for(plan.design, arrivals, data.timeline)
        statistics = looks_of_totals(data) if is_cumulative else looks_of_periods(data, strata)
        found = [MetricAggregate(statistics=statistics)]
        notes, furthest = list(reading.notes), {}
    guessed = dict(reading.guessed)
    if not plan.primary.covariates:
        guessed.pop("covariate", None)
    if plan.primary.quantile_of != asked.primary.quantile_of:
        guessed["quantile_of"] = str(plan.primary.quantile_of)
    if plan.primary.kind != asked.primary.kind:
        guessed["metric"] = str(plan.primary.kind)
    return Aggregates(
        plan=plan,
        arms=data.arms,
        timeline=data.timeline.tail(found[0].statistics.count),
        statistics=tuple(each.statistics for each in found),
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
    looks_of_a_period = 24 if timeline.grain == "hour" else 1
    if is_auto and len(strata) == 1 and timeline.count > looks_of_a_period:
        return None  # Everyone entered together, and nobody came after them.
    return replace(strata, joins_small_ones=is_auto)


def _aggregate_log(log: EventLog, plan: ResolvedPlan, progress: Progress) -> list[MetricAggregate]:
    breakdowns = tuple(Breakdown.of(column, log) for column in plan.design.breakdowns)
    metrics = [(kind_of(each), each, Scope.of(each, plan, log)) for each in plan.metrics]
    additive = [
        (kind, each, scope) for kind, each, scope in metrics if isinstance(kind, AdditiveKind)
    ]
    together = iter(aggregate_together(log, additive, breakdowns, progress))
    return [
        next(together)
        if isinstance(kind, AdditiveKind)
        else kind.aggregate(log, metric, scope, breakdowns, progress)
        for kind, metric, scope in metrics
    ]


def _notes(
    reading: Reading, log: EventLog, plan: ResolvedPlan, found: Sequence[MetricAggregate]
) -> Iterator[Note]:
    kind = kind_of(plan.primary)
    yield from reading.notes
    yield from kind.notes(plan.primary, is_binary=is_binary(plan.primary, log))
    yield from time_notes(plan, log)
    yield from trigger_notes(log, plan)
    for metric, summed in zip(plan.metrics, found, strict=True):
        what, (low, high) = ", ".join(metric.value) or "count", summed.cap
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


def _furthest_users(log: EventLog, found: MetricAggregate) -> dict[str, Message]:
    """Finding an id costs a pass over the data, so only those that may be wanted are found."""
    users, last = {}, found.statistics.moments[:, -1]
    for place, extremes in enumerate(found.extremes):
        squares = (extremes.values - last.mean_of(VALUE)[place]) ** 2
        is_dominant = squares.max(initial=0) > DOMINANT_SHARE * last.squares_of(VALUE)[place]
        if is_dominant and last.users[place] >= FEWEST_TO_DOMINATE:
            users[log.arms[place]] = log.identify(int(extremes.keys[squares.argmax()]))
    return {arm: who for arm, who in users.items() if who}


def _hides_a_ramp(log: EventLog) -> bool:
    return bool(log.appearances and has_changed(log.appearances.placed(log.timeline), CERTAIN))


def _plan_for_summaries(plan: ResolvedPlan, summaries: Summaries) -> ResolvedPlan:
    for option in (*SHAPING_OPTIONS, "cohort"):
        if option in plan.to_dict():
            raise refusal("needs_users", option=option)
    usual = KINDS["conversion" if summaries.is_binary else "mean"]
    kind = KINDS.get(plan.primary.kind or "", usual)
    if summaries.took_denominator and not kind.is_plain_mean:
        kind = usual  # A ratio of successes to trials is their rate.
    if not kind.takes_summaries(is_binary=summaries.is_binary):
        raise refusal("kind_of_summaries", usual=usual.name)
    return plan.with_primary(kind=kind.name)

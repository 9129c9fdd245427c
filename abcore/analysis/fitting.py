"""Whether a log allows a plan's metrics, and which kind each of them is."""

from collections.abc import Iterator
from dataclasses import replace

from abcore.base.timeline import Timeline
from abcore.messages import Note, note, refusal
from abcore.metrics.kind import MetricKind
from abcore.metrics.kinds import inputs_of, kind_of
from abcore.metrics.scope import Scope
from abcore.plans.lengths import Duration
from abcore.plans.metric import Metric
from abcore.plans.plan import ResolvedPlan
from abcore.sums.moments import VALUE
from abcore.users.events import EventLog


def with_kinds(plan: ResolvedPlan, log: EventLog) -> ResolvedPlan:
    """The plan with each metric's kind made explicit, if the log allows its settings."""
    _check_cohort(plan.design.cohort, log.timeline)
    metrics = []
    for asked in plan.metrics:
        kind = kind_of(asked, is_binary=is_binary(asked, log))
        metric, scope = kind.settled(asked), Scope.of(asked, plan, log)
        for option in ("window", "delay"):
            _check_length(option, getattr(metric, option), scope, log)
        if metric.complete_windows and not metric.window:
            raise refusal("complete_without_window")
        _check_periods(kind, metric, scope)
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

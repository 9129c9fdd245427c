"""Planning an experiment from typed figures, a past log or both, with advice on saving days."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from abcore.analysis.past_logs import PastLog, Shortcut, Way
from abcore.config.metric import BETTER, MEASURE, NO_WORSE
from abcore.config.plan import HOURS_IN, Plan
from abcore.config.requests import PowerRequest
from abcore.config.values import Amount
from abcore.core.messages import refusal
from abcore.core.work import Progress, no_progress
from abcore.ingest.columns.arms import control_arm
from abcore.metrics.registry import kind_of
from abcore.stats.method import Method
from abcore.stats.planner import Design, Guardrail, MethodPower, Stated
from abcore.stats.power import CohortSizes
from abcore.stats.registry import METHODS
from abcore.stats.replay import Replay

OF_THE_VALUES = ("population", "baseline", "sigma_user", "sigma_noise", "wait")
"""A request that states any of these is planned on its figures, and not by replaying the log."""
_NEARLY_ALL = 0.9
"""A rate that would be higher than this has too little room to stand in for an amount."""
_WORTH_ADVISING = 0.95
"""A shortcut is advised if it needs at most this share of the days."""


@dataclass(frozen=True)
class Advice:
    shortcut: Shortcut
    days: int


@dataclass(frozen=True, kw_only=True)
class PowerAnalysis:
    request: PowerRequest
    plan: Plan
    """The next experiment is to be measured by this plan."""
    log: PastLog | None
    replay: Replay | None
    """This is None where the figures were typed."""
    methods: tuple[MethodPower, ...]
    """The plan's own method comes first."""
    length: int | None
    """These are the days that were stated, or else those that are needed, if any will do."""
    power: float
    """This is the power at that length, or at the one at which the methods are compared."""
    guardrails: tuple[str, ...]
    """The power counts these guardrails."""
    uncounted: tuple[str, ...]
    """The plan has these guardrails too, and nothing is known of their spread."""
    advice: tuple[Advice, ...]
    cohort: CohortSizes | None
    is_hopeless: bool
    """Whether there are too few users for the wanted power, however long they are watched."""

    @property
    def is_read_as_a_lift(self) -> bool:
        """Whether an absolute effect was taken to be that over the log's own length."""
        request, replay = self.request, self.replay
        if not replay or request.effect.is_percent or request.population != "iid":
            return False
        return replay.has_lifts and replay.changes_with_time

    @property
    def margin(self) -> Amount:
        """This is the plan's margin, or else the effect, in a form that holds at any length."""
        if self.plan.primary.margin and self.plan.primary.margin != self.request.effect:
            return self.plan.primary.margin
        if self.is_read_as_a_lift:
            lift = self.request.absolute_effect / (self.request.baseline or 1)
            return Amount(float(f"{100 * lift:.3g}"), is_percent=True)
        return self.request.effect


def plan_experiment(
    given: Mapping[str, Any],
    plan: Plan,
    log: PastLog | None = None,
    progress: Progress = no_progress,
    called: Callable[[str], str] | None = None,
) -> PowerAnalysis:
    """Plan a test. What is not `given` of a `PowerRequest` comes from the plan, or else the log."""
    given = {name: value for name, value in given.items() if value is not None}
    request = PowerRequest.parse(implied_by(plan, log) | given, called)
    _check(request, plan)
    if log and request.population != log.averages["population"]:  # Its figures mean something else.
        raise refusal("population_of_log", option="population", found=log.averages["population"])
    is_replayed = bool(log) and not given.keys() & set(OF_THE_VALUES)
    stated = Stated(request)
    if not is_replayed:
        stated.check()
    designs = [_design(stated, method, plan, log, is_replayed) for method in _methods(stated, plan)]
    found = []
    for done, design in enumerate(designs):
        progress(done / len(designs), f"Planning for {design.method.title.lower()}")
        found.append(design.planned())

    own, needed = designs[0], found[0].days
    replay = own.primary if isinstance(own.primary, Replay) else None
    length, known = request.horizon or needed, log.guardrails if log else {}
    if replay and request.goal == BETTER:
        replay.require_room(request.absolute_effect, length or request.compared_days)
    is_hopeless = False
    if not any(each.days for each in found):
        is_hopeless = replay.has_settled if replay else stated.is_hopeless()
    named = [str(each.name) for each in plan.further if each.is_guardrail]
    named = [] if request.goal == MEASURE else named
    return PowerAnalysis(
        request=request,
        plan=plan,
        log=log,
        replay=replay,
        methods=tuple(found),
        length=length,
        power=float(own.power_by_day(length or request.compared_days)[-1]),
        guardrails=tuple(name for name in named if name in known),
        uncounted=tuple(name for name in named if name not in known),
        advice=_advice(own, needed, log, progress) if log and replay else (),
        cohort=stated.cohort_sizes(),
        is_hopeless=is_hopeless,
    )


def implied_by(plan: Plan, log: PastLog | None) -> dict[str, Any]:
    """Give the parts of a request that a plan and a log already settle."""
    inference, design, metric = plan.inference, plan.design, plan.primary
    found = (log.averages if log else {}) | {"alpha": inference.alpha, "goal": metric.goal}
    if metric.margin:
        found["effect"] = str(metric.margin)
    if horizon := inference.horizon:
        found["horizon"] = horizon if inference.fixed else _in_days(horizon, plan)
    if weights := dict(design.split):
        control = control_arm(list(weights), design.control)
        found |= {"arms": len(weights), "control_share": weights[control] / sum(weights.values())}
    elif design.control_share:
        found["control_share"] = design.control_share
    return found


def _in_days(looks: int, plan: Plan) -> int:
    return math.ceil(looks * HOURS_IN.get(str(plan.data.every), 24) / 24)


def _check(request: PowerRequest, plan: Plan) -> None:
    if request.effect.is_percent and not request.baseline:
        raise refusal("lift_without_baseline")
    margin = plan.primary.margin
    if request.goal == NO_WORSE and margin and margin != request.effect:
        raise refusal("effect_and_margin", margin=str(margin), effect=str(request.effect))


def _methods(stated: Stated, plan: Plan) -> list[Method]:
    own, usable = METHODS[plan.inference.method], stated.methods()
    if own not in usable:
        raise refusal("method_not_planned", option="method", method=own.name)
    return [own, *(each for each in usable if each != own)]


def _design(
    stated: Stated, method: Method, plan: Plan, log: PastLog | None, is_replayed: bool
) -> Design:
    """The paper's methods for users who stay are planned on the paper's two sigmas."""
    first_day = _in_days(plan.inference.min_looks, plan) if plan.inference.min_looks > 1 else 1
    design = Design(request=stated.request, method=method, primary=stated, first_day=first_day)
    if not log:
        return replace(design, sign=plan.primary.sign)
    guardrails = []
    guarded = {each.name: each for each in log.plan.further}
    for (name, replayed), mix in zip(log.guardrails.items(), log.mixes, strict=True):
        replay, margin = replayed.under(method), guarded[name].margin
        assert margin
        harm = -replay.sign * margin.size * margin.is_percent
        guardrails.append(
            Guardrail(model=replay, margin=margin.of(replay.baseline), harm=harm, mix=mix)
        )
    if is_replayed and not method.needs_users_to_stay:
        design = replace(design, primary=log.primary.under(method))
    metric = log.plan.primary
    return replace(design, guardrails=guardrails, sign=metric.sign, accrues=kind_of(metric).accrues)


def _advice(
    design: Design, needed: int | None, log: PastLog, progress: Progress
) -> tuple[Advice, ...]:
    """Find the shortcuts that save days, the best first. Each is planned for the same effect."""
    found = []
    for done, shortcut in enumerate(log.shortcuts):
        progress(done / len(log.shortcuts), "Looking for ways to need fewer days")
        request, replay = design.request, shortcut.replayed.under(design.method)
        if shortcut.way is Way.RATE and not request.effect.is_percent:
            continue  # Only a lift carries over from an amount to a rate.
        request = replace(request, baseline=replay.baseline)
        days = replace(design, request=request, primary=replay).days_needed()
        if not days or days > _WORTH_ADVISING * (needed or math.inf):
            continue
        rate = replay.level[days - 1] * (1 + request.effect.size)
        if shortcut.way is not Way.RATE or rate < _NEARLY_ALL:
            found.append(Advice(shortcut, days))
    return tuple(sorted(found, key=lambda each: each.days))

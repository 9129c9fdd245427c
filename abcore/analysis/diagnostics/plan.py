"""Checks on the plan: whether it was kept to, says which way is good, and fits the data."""

from collections.abc import Iterator, Mapping

import numpy as np

from abcore.analysis.checks import Check, Doubt, Severity
from abcore.analysis.direction import called, is_undirected
from abcore.analysis.evaluation import Analysis
from abcore.config import notation
from abcore.config.plan import AnyPlan, ResolvedPlan
from abcore.config.values import written
from abcore.core.formatting import number, spoken_day
from abcore.core.messages import Note, Sentence, note
from abcore.core.timeline import ticks_of
from abcore.ingest.cells import fold
from abcore.stats.contrast import Contrast
from abcore.stats.method import MIN_USERS
from abcore.stats.paper_methods import fading_activity, mean_inverse_age
from abcore.stats.stopping import Outcome

# A plan that was fixed in advance: whether it was kept to, and whether it came before the data.

_KEPT = Sentence(
    "fixed_in_advance",
    "The plan was fixed in advance, on {day}: its length, split, margin and chance of a false "
    "verdict.",
)
_AFTER_THE_START = Sentence(
    "fixed_in_advance",
    "The plan was fixed in advance of this analysis, on {day}. The data begin earlier, on {start}, "
    "so results may have been seen by then.",
)
_DEPARTS = Sentence(
    "plan_changed",
    "This is not the plan that was fixed on {day}, which the guarantee does not cover. To restore "
    "it, set {@} back to {was}.",
)


def _fixed_plan(analysis: Analysis) -> Iterator[Note]:
    fixed, timeline = analysis.plan.inference.fixed, analysis.timeline
    if not fixed:
        return
    day = spoken_day(fixed.at)
    plan = analysis.plan
    if asked_cap := next(iter(analysis.aggregates.asked_caps), None):  # Saving made it a number.
        plan = plan.with_primary(cap=notation.cap(asked_cap))
    if departures := _departures(fixed.in_looks(timeline.looks_in_a_week), plan):
        for name, was in departures.items():
            yield note(_DEPARTS, option=name, day=day, was=written(was))
    elif timeline.is_dated and ticks_of(fixed.at, timeline.timezone) >= timeline.start_ticks(2):
        yield note(_AFTER_THE_START, level="info", day=day, start=spoken_day(timeline.start(1)))
    else:
        yield note(_KEPT, level="info", day=day)


def _departures(fixed: Mapping[str, object], plan: ResolvedPlan) -> dict[str, object]:
    """The fixed settings that the plan no longer has. Saying how users were split is no choice."""
    return {
        name: was
        for name, was in fixed.items()
        if name != "control_share"
        and _written(plan.changed(**{name: was}), name) != _written(plan, name)
    }


def _written(plan: AnyPlan, name: str) -> list[str]:
    """Several names may stand in a list, or in one text with commas."""
    return [fold(each.strip()) for each in written(plan.to_dict().get(name)).split(",")]


PLAN_CHANGED = Check(
    "plan_changed",
    _fixed_plan,
    Doubt("Plan changed after results were seen", "the plan was not changed to suit the result"),
    doubts_as_warning=True,
    explained_by="plan_explained",
    title="The plan was not changed after results were seen",
)


# A rise in a metric counts as good, and neither the plan nor the metric's name says so.

_PRIMARY = Sentence(
    "unknown_direction",
    "A rise in {name:quoted} counts as good, but nobody has said that it is. Confirm it with "
    "{@lower_is_better:no}, or use {@lower_is_better}.",
)
_GUARDRAIL = Sentence(
    "unknown_direction",
    "A rise in the guardrail {name:quoted} counts as safe, but nobody has said that it is. Say in "
    "that metric's plan whether lower is better.",
)
_FOR_INFORMATION = Sentence(
    "unknown_direction",
    "Nobody has said whether a rise is good in {names:listing}. Say in each metric's plan whether "
    "lower is better.",
)


def _unknown_direction(analysis: Analysis) -> Iterator[Note]:
    plan = analysis.plan
    undirected = [metric for metric in plan.metrics if is_undirected(metric, plan)]
    for metric in undirected:
        if metric.is_primary or metric.is_guardrail:
            sentence = _PRIMARY if metric.is_primary else _GUARDRAIL
            yield note(sentence, level="alert", name=called(metric, plan))
    if names := [metric.name for metric in undirected if metric.role == "info"]:
        yield note(_FOR_INFORMATION, names=names)


def _direction_doubt(analysis: Analysis, note: Note) -> Doubt:
    name = note.said.facts["name"]

    def changes(lower_is_better: bool) -> dict[str, object]:
        said: dict[str, object] = {"lower_is_better": lower_is_better}
        if note.said.option:
            return said
        further = analysis.plan.to_dict()["metrics"]
        return {"metrics": [each | said if each["name"] == name else each for each in further]}

    answers = {"Higher is better": changes(False), "Lower is better": changes(True)}
    return Doubt("Unclear whether a rise is good", f"a rise in {name} is good", answers)


UNKNOWN_DIRECTION = Check(
    "unknown_direction",
    _unknown_direction,
    _direction_doubt,
    title="It is known which way is good",
)


# The data are not what the method was proved for.

_UNDERSTATED = 1.5
"""The sigmas are too small if users' variance is this many times what they allow."""
_UNPROVED = Sentence(
    "method_unproved",
    "The method '{method}' is proved only for users observed once, which these data do not show. "
    "With returning users its error can pass {alpha:level} in a long test; 'joint' allows for "
    "them.",
)
_USERS_STOP = Sentence(
    "method_unproved",
    "The method '{method}' is proved for users who go on giving values alike, and these users' "
    "activity dies away. Waiting only divides the same values by more periods; 'joint' fits them.",
)
_TOO_SMALL = Sentence(
    "sigma_too_small",
    "Users' values are {times} times as spread out as the given standard deviations allow, so "
    "the confidence interval is too narrow. Raise the standard deviations, or leave them out to "
    "estimate them.",
)


def _assumptions(analysis: Analysis) -> Iterator[Note]:
    method, sigmas = analysis.method, analysis.settings.sigmas
    contrasts = [band.contrast for band in analysis.primary.bands.values()]
    is_once = analysis.timeline.count == 1 or all(each.is_observed_once[-1] for each in contrasts)
    if method.assumes_one_observation and not is_once:
        yield note(_UNPROVED, method=method.name, alpha=analysis.plan.inference.alpha)
        return
    if method.needs_users_to_stay and fading_activity(analysis.primary.statistics):
        yield note(_USERS_STOP, method=method.name)
    if not (sigmas and method.statement):
        return
    for contrast in contrasts:
        excess = _excess_variance(contrast, sigmas, is_once=method.assumes_one_observation)
        if excess > _UNDERSTATED and contrast.users[:, -1].min() >= MIN_USERS:
            yield note(_TOO_SMALL, level="alert", times=number(excess**0.5, digits=2))
            return


def is_unproved(analysis: Analysis) -> bool:
    """Whether the method's proof does not cover these users. It runs no other check."""
    return any(found.code == _UNPROVED.code for found in _assumptions(analysis))


def _excess_variance(contrast: Contrast, sigmas: tuple[float, float], *, is_once: bool) -> float:
    """Give users' variance at the last look as a multiple of the stated one, in the worse arm."""
    between, within = np.square(sigmas)
    if is_once:
        stated = between + within
    else:
        per_period = between + within * mean_inverse_age(contrast.users)[:, -1]
        stated = per_period * contrast.period_scale[-1] ** 2
    return float(np.max(contrast.user_variance[:, -1] / np.maximum(stated, 1e-300)))


ASSUMPTIONS = Check(
    "sigma_too_small",
    _assumptions,
    Doubt("The given spread is too small", "the given standard deviations hold"),
    title="The data fit what the method assumes",
    concerns=lambda analysis: analysis.method.statement or analysis.settings.sigmas,
)


# The paper's delta was given, so the error is not alpha.

_PROVED = Sentence(
    "proved_error",
    "With delta {delta:number}, as given, the proved error is {error:percent}. Alpha is not used.",
)


def _proved_error(analysis: Analysis) -> Iterator[Note]:
    if delta := analysis.settings.delta:
        is_worse = analysis.error > analysis.plan.inference.alpha
        yield note(
            _PROVED, level="warning" if is_worse else "info", delta=delta, error=analysis.error
        )


PROVED_ERROR = Check(
    "proved_error",
    _proved_error,
    title="The error that is proved is the one stated",
    concerns=lambda analysis: analysis.settings.delta,
    severity=Severity.FINDING,
)


# A guardrail broke after the decision to ship.

_BROKEN = Sentence(
    "guardrail_broken",
    "The guardrail {name:quoted} has broken since the decision to ship. Consider rolling back.",
)


def _broken_guardrails(analysis: Analysis) -> Iterator[Note]:
    decision = analysis.decision
    if decision.outcome != Outcome.SHIP or decision.arm is None:
        return
    since = slice(decision.look, analysis.ended)
    for guardrail in analysis.guardrails:
        if guardrail.standing.broken[guardrail.place(decision.arm), since].any():
            yield note(_BROKEN, level="alert", name=guardrail.metric.name)


def _guardrail_doubt(analysis: Analysis, note: Note) -> Doubt:
    summary = f"The guardrail {note.said.facts['name']} is broken"
    return Doubt(summary, "the broken guardrail can be accepted")


GUARDRAIL_BROKEN = Check(
    "guardrail_broken",
    _broken_guardrails,
    _guardrail_doubt,
    title="No guardrail has broken since the verdict",
    concerns=lambda analysis: analysis.guardrails,
)

"""A plan that was fixed in advance: whether it was kept to, and whether it came before the data."""

from collections.abc import Iterator, Mapping

from abcore.analysis.check import Check, Doubt
from abcore.analysis.judged import Analysis
from abcore.base.figures import spoken_day
from abcore.base.timeline import ticks_of
from abcore.messages import Note, Sentence, note
from abcore.parsing.labels import fold
from abcore.plans.plan import AnyPlan, ResolvedPlan
from abcore.plans.values import written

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
    fixed, timeline = analysis.plan.decision.fixed, analysis.timeline
    if not fixed:
        return
    day = spoken_day(fixed.at)
    if departures := _departures(fixed.in_looks(timeline.looks_in_a_week), analysis.plan):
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
        and fold(_written(plan.changed(**{name: was}), name)) != fold(_written(plan, name))
    }


def _written(plan: AnyPlan, name: str) -> str:
    return written(plan.to_dict().get(name))


PLAN_CHANGED = Check(
    "plan_changed",
    _fixed_plan,
    Doubt("Plan changed after results were seen", "the plan was not changed to suit the result"),
    doubts_as_warning=True,
)

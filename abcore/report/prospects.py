"""What a manager asks: what to expect, its worth, the risks, and what was planned."""

from dataclasses import dataclass, replace

from abcore.analysis.evaluation import Analysis
from abcore.analysis.expectations import expected_effect
from abcore.analysis.worth import Worth, worth_of
from abcore.config.metric import MEASURE, NO_WORSE
from abcore.core.formatting import counted, level, listing, percent, rough_chance, rounded, split_of
from abcore.metrics.additive import AdditiveKind
from abcore.report.comparisons import Position, comparisons
from abcore.report.definitions import measured_thing
from abcore.report.naming import (
    Unit,
    difference_of,
    effect_of,
    has_lift,
    margin_of,
    names_of,
    planned_end,
    success,
    title_of,
    unit_noun,
)
from abcore.report.verdict import plain_guarantee
from abcore.stats.stopping import Outcome

# The figures that a manager asks for: what to expect, what it is worth, how far along it is.

_STRETCHES = {"month": "a month", "experiment": "over the test"}


@dataclass(frozen=True, kw_only=True)
class Figure:
    label: str
    value: str
    unit: str = ""
    detail: str
    is_in_doubt: bool = False

    def __str__(self) -> str:
        value = f"{self.value} {self.unit}".strip() + (", in doubt" if self.is_in_doubt else "")
        return f"{self.label}: {value}. {self.detail}"


def gains(analysis: Analysis) -> list[Figure]:
    """Give the figures to expect if the leading arm were shipped."""
    return _doubted(analysis, [_expected(analysis), _worth(analysis)])


def monitor_figures(analysis: Analysis) -> list[Figure]:
    return [*gains(analysis), *_doubted(analysis, [_chance(analysis)])]


def brief_figures(analysis: Analysis) -> list[Figure]:
    return [*_doubted(analysis, [_measured(analysis)]), *gains(analysis)]


def _doubted(analysis: Analysis, figures: list[Figure | None]) -> list[Figure]:
    is_in_doubt = bool(analysis.doubts) or analysis.decision.outcome == Outcome.CHECK_DATA
    return [replace(figure, is_in_doubt=is_in_doubt) for figure in figures if figure]


def _measured(analysis: Analysis) -> Figure | None:
    primary, arm = analysis.primary, analysis.leading_arm
    effect = effect_of(primary.bands[arm], analysis.shown_look(primary), Unit.of(primary.metric))
    if not effect.band:
        return None
    return Figure(
        label=f"Measured effect of {analysis.arms[arm]}",
        value=effect.estimate,
        detail=f"In {title_of(analysis, primary)}, with a confidence interval of {effect.band}.",
    )


def _expected(analysis: Analysis) -> Figure | None:
    primary, arm = analysis.primary, analysis.leading_arm
    if not (expected := expected_effect(analysis, primary, arm)):
        return None
    value = difference_of(expected.difference, Unit.of(primary.metric))
    if has_lift(primary.bands[arm], analysis.shown_look(primary)):
        value = percent(expected.lift, signed=True)
    name, why = (
        analysis.arms[arm],
        "Nearer to zero than measured, since part of any result is luck.",
    )
    if arm in analysis.fading:
        why = "The effect fades, so this is the lift after users' first week, less its luck."
    return Figure(
        label=f"To expect of {name}" if analysis.goal == MEASURE else f"To expect if {name} ships",
        value=value,
        detail=why + _unless(analysis),
    )


def _unless(analysis: Analysis) -> str:
    broken = analysis.broken_guardrails(analysis.current, analysis.leading_arm)
    return f" But it breaks the guardrail {names_of(broken)}." if broken else ""


def _worth(analysis: Analysis) -> Figure | None:
    if not (worth := worth_of(analysis, analysis.leading_arm)):
        return None
    whose = f", with {analysis.arms[analysis.leading_arm]}" if len(analysis.arms) > 2 else ""
    unit = Unit.of(analysis.primary.metric)
    worst, best = (unit.on(rounded(each)) for each in (worth.quoted.worst, worth.quoted.best))
    detail = f"From {worst} at worst to {best} at best"
    if worth.per == "experiment":
        detail += ", if every user in the test had been given it."
    else:
        detail += (
            f", at its traffic so far. Over the test: {unit.on(rounded(worth.over_test.expected))}."
        )
    return Figure(
        label=f"Worth {stretch_of(worth)}{whose}",
        value=unit.on(rounded(worth.quoted.expected)),
        unit=worth_unit(analysis),
        detail=detail,
    )


def stretch_of(worth: Worth) -> str:
    return _STRETCHES.get(worth.per, f"in {worth.per}")


def worth_unit(analysis: Analysis) -> str:
    metric, summary = analysis.plan.primary, dict(analysis.plan.data.summary)
    if summary:
        return summary.get("successes", "in total")
    if analysis.primary.kind.is_rate:
        return "conversions"
    kind, thing = analysis.primary.kind, measured_thing(metric)
    if isinstance(kind, AdditiveKind):
        thing = kind.thing(metric, thing, analysis.timeline.noun)
    if metric.name and not thing.replace(" ", "_").isidentifier():  # It is an expression.
        thing = metric.name
    return f"in {'capped ' if metric.cap else ''}{thing}"


def _chance(analysis: Analysis) -> Figure | None:
    if analysis.chance is None or analysis.chance == 1:
        return None
    return Figure(
        label=f"Chance of {success(analysis)}",
        value=rough_chance(analysis.chance).removeprefix("about "),
        detail=f"By {planned_end(analysis)}, if data keep coming at this pace.",
    )


def users_of(analysis: Analysis) -> str:
    entered = analysis.primary.statistics.entered[:, analysis.current - 1].sum()
    return counted(entered, unit_noun(analysis))


def progress_of(analysis: Analysis) -> tuple[str, float | None]:
    """Say how far the experiment is through its plan, in words and as a share."""
    if analysis.settings.is_single_look:
        return "Analysed once", None
    done, horizon = analysis.ended, analysis.settings.horizon
    now = f"{analysis.timeline.noun.capitalize()} {done}"
    plan = f"{horizon} (the default length)"
    if analysis.plan.inference.horizon:
        plan = f"{horizon} planned"
    said = f"{now} of {plan}" if done <= horizon else f"{now}, past {plan}"
    return said, min(done / horizon, 1)


# The risks and the plan in plain sentences, for the report's first page.

_NAMED = 4
_MOST_FAULTS = 4


def risks(analysis: Analysis) -> list[str]:
    """Say what may be wrong, to a reader who has nothing to set."""
    if analysis.decision.outcome == Outcome.CHECK_DATA:
        return [*_faults(analysis), "No figure here can be relied on until the data are mended."]
    others = [*_worst_case(analysis), *_other_metrics(analysis)]
    return [*_faults(analysis), *others, plain_guarantee(analysis)]


def _faults(analysis: Analysis) -> list[str]:
    """Tell of each warning without its remedy, or by its condition if the verdict hangs on it."""
    is_broken = analysis.decision.outcome == Outcome.CHECK_DATA
    conditions = {} if is_broken else analysis.doubts
    said = [
        f"{each.summary}. The result stands only if {each.condition}."
        for each in conditions.values()
    ]
    others = (note for note in analysis.notes if note.is_warning and note.code not in conditions)
    said += filter(None, (str(note.said.without_remedy()) for note in others))
    if more := said[_MOST_FAULTS:]:
        return [*said[:_MOST_FAULTS], f"The next page has {counted(len(more), 'more warning')}."]
    return said


def _worst_case(analysis: Analysis) -> list[str]:
    primary, arm = analysis.primary, analysis.leading_arm
    ends = effect_of(primary.bands[arm], analysis.shown_look(primary), Unit.of(primary.metric)).ends
    if not ends:
        return []
    worst = ends[:: primary.metric.sign][0]
    name, measure = analysis.arms[arm], title_of(analysis, primary)
    return [f"At the bad end of its confidence interval, {name} changes {measure} by {worst}."]


def _other_metrics(analysis: Analysis) -> list[str]:
    """The guardrails of the leading arm, and any other metric that it harms."""
    arm = analysis.arms[analysis.leading_arm]
    own = [each for each in comparisons(analysis) if each.arm == arm][1:]
    by_status: dict[str, list[str]] = {}
    for evaluated, each in zip(analysis.metrics[1:], own, strict=True):
        status = each.status.words.lower()
        if evaluated.metric.is_guardrail:
            by_status.setdefault(f"Guardrails, {status}", []).append(each.metric)
        elif each.status.position is Position.WORSE:
            by_status.setdefault(f"Other metrics, {status}", []).append(each.metric)
    said = [f"{status}: {listing(names, _NAMED)}." for status, names in by_status.items()]
    return said if analysis.guardrails else [*said, "No guardrail watched for harm elsewhere."]


def planned(analysis: Analysis) -> list[str]:
    primary = analysis.primary
    aim = "lower" if primary.metric.lower_is_better else "raise"
    aim = {NO_WORSE: "do no harm to", MEASURE: "measure the effect on"}.get(analysis.goal, aim)
    said = [f"To {aim} {title_of(analysis, primary)}, against {analysis.arms[analysis.control]}."]
    if primary.metric.margin:
        what = "harm" if analysis.goal == NO_WORSE else "change"
        margin = margin_of(primary.metric.margin, Unit.of(primary.metric))
        said[0] += f" A {what} under {margin} is no matter."
    said.append(f"{_length(analysis)} {_split(analysis)}".strip())
    fixed = [note.message for note in analysis.notes if note.code == "fixed_in_advance"]
    if not analysis.plan.inference.fixed:
        fixed = ["There is no record that this plan was made before the data were seen."]
    return said + fixed


def _length(analysis: Analysis) -> str:
    inference = analysis.plan.inference
    if analysis.settings.is_single_look:
        return ""
    length = counted(analysis.settings.horizon, analysis.timeline.noun)
    said = (
        f"To run for {length}." if inference.horizon else f"No length was stated: {length} apply."
    )
    if inference.futility:
        limit = level(inference.futility)
        said += f" To give up once the chance of {success(analysis)} is under {limit}."
    return said


def _split(analysis: Analysis) -> str:
    assignment = analysis.assignment
    if not assignment.is_stated:
        return "No split of users was stated."
    phases = ", then ".join(split_of(shares) for shares in assignment.schedule.shares)
    return f"To split users {phases} between {listing(analysis.arms, _NAMED)}."

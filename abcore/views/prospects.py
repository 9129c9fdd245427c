"""The figures that a manager asks for: what to expect, what it is worth, how far along it is."""

from dataclasses import dataclass, replace

from abcore.analysis.judged import Analysis
from abcore.analysis.worth import Worth, expected_effect, worth_of
from abcore.base.figures import counted, percent, rough_chance, rounded
from abcore.inference.decision import Outcome
from abcore.views.naming import (
    difference_of,
    effect_of,
    has_lift,
    measured_thing,
    planned_end,
    title_of,
    unit_noun,
)

_STRETCHES = {"month": "a month", "experiment": "over these users"}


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
    effect = effect_of(primary.bands[arm], analysis.shown_look(primary), primary.kind)
    if not effect.band:
        return None
    return Figure(
        label=f"Measured effect of {analysis.arms[arm]}",
        value=effect.estimate,
        detail=f"In {title_of(analysis, primary)}, with a band of {effect.band}.",
    )


def _expected(analysis: Analysis) -> Figure | None:
    primary, arm = analysis.primary, analysis.leading_arm
    if not (expected := expected_effect(analysis, primary, arm)):
        return None
    value = difference_of(expected.difference, primary.kind)
    if has_lift(primary.bands[arm], analysis.shown_look(primary)):
        value = percent(expected.lift, signed=True)
    return Figure(
        label=f"To expect if {analysis.arms[arm]} ships",
        value=value,
        detail="Nearer to zero than measured, since part of any result is luck."
        + _unless(analysis),
    )


def _unless(analysis: Analysis) -> str:
    at = (analysis.primary.place(analysis.leading_arm), analysis.current - 1)
    broken = [str(each.metric.name) for each in analysis.guardrails if each.standing.broken[at]]
    return f" But it breaks the guardrail {', '.join(broken)}." if broken else ""


def _worth(analysis: Analysis) -> Figure | None:
    if not (worth := worth_of(analysis, analysis.leading_arm)):
        return None
    whose = f", of {analysis.arms[analysis.leading_arm]}" if len(analysis.arms) > 2 else ""
    worst, best = rounded(worth.worst), rounded(worth.best)
    return Figure(
        label=f"Worth {stretch_of(worth)}{whose}",
        value=rounded(worth.expected),
        unit=worth_unit(analysis),
        detail=f"From {worst} at worst to {best} at best, at its average traffic so far.",
    )


def stretch_of(worth: Worth) -> str:
    return _STRETCHES.get(worth.per, f"in {worth.per}")


def worth_unit(analysis: Analysis) -> str:
    metric, summary = analysis.plan.primary, dict(analysis.plan.data.summary)
    if summary:
        return summary.get("successes", "in total")
    if analysis.primary.kind.is_rate:
        return "conversions"
    return f"in {'capped ' if metric.cap else ''}{measured_thing(metric)}"


def _chance(analysis: Analysis) -> Figure | None:
    if analysis.chance is None or analysis.chance == 1:
        return None
    return Figure(
        label="Chance of a winner",
        value=rough_chance(analysis.chance).removeprefix("about "),
        detail=f"By {planned_end(analysis)}, if data keep coming at this pace.",
    )


def progress_of(analysis: Analysis) -> tuple[str, float | None]:
    """Say how far the experiment is through its plan, in words and as a share."""
    entered = analysis.primary.looks.entered[:, analysis.current - 1].sum()
    users = counted(entered, unit_noun(analysis))
    if analysis.settings.is_single_look:
        return f"Analysed once · {users}", None
    done, horizon = analysis.ended, analysis.settings.horizon
    now = f"{analysis.timeline.noun.capitalize()} {done}"
    plan = f"a default plan of {horizon}"
    if analysis.plan.decision.horizon:
        plan = f"{horizon} planned"
    said = f"{now} of {plan}" if done <= horizon else f"{now}, past {plan}"
    return f"{said} · {users}", min(done / horizon, 1)

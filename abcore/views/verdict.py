"""The decision in words."""

from dataclasses import dataclass

from abcore.analysis.judged import Analysis, Scored
from abcore.figures import counted, level, percent
from abcore.inference.widths import CLOSED_REASONS, Closed
from abcore.views.naming import effect_of, has_lift, margin_of, metric_name

LABELS = {
    "ship": "Ship",
    "keep_control": "Keep control",
    "no_difference": "No difference",
    "inconclusive": "Inconclusive",
    "check_data": "Check data",
    "continue": "Continue",
}
_TONES = {"ship": "good", "keep_control": "bad", "check_data": "alert", "continue": "open"}


@dataclass(frozen=True)
class Verdict:
    """Whether to stop, and why. `look` is where the decision fell; it stands whatever later looks show."""

    action: str
    outcome: str
    arm: str | None
    look: int | None
    period: str | None
    still_supported: bool | None
    provisional: bool
    headline: str
    reason: str

    def __str__(self) -> str:
        return f"{self.headline}. {self.reason}"


def tone_of(verdict: Verdict) -> str:
    return "alert" if verdict.still_supported is False else _TONES.get(verdict.outcome, "neutral")


def verdict_of(analysis: Analysis) -> Verdict:
    decision, timeline = analysis.decision, analysis.timeline
    headline, sentences = _WORDING[decision.outcome](analysis)
    if decision.withdrawn and decision.outcome != "check_data":
        sentences.append(f"An earlier verdict of no difference, {timeline.when(decision.withdrawn)}, is withdrawn.")
    if analysis.is_provisional:
        headline += " (provisional)"
    return Verdict(
        "continue" if decision.outcome == "continue" else "stop",
        decision.outcome,
        None if decision.arm is None else analysis.arms[decision.arm],
        decision.look,
        timeline.label(decision.look) if decision.look else None,
        decision.still_supported,
        analysis.is_provisional,
        headline,
        " ".join(sentences),
    )


def guarantee_of(analysis: Analysis) -> str:
    method, error = analysis.method, percent(analysis.error) if analysis.settings.delta else level(analysis.error)
    looks = "at the planned horizon" if method.name == "static-fixed" else "however often you look"
    looks = "at this one look" if analysis.settings.is_single_look else looks
    if analysis.guarantee == "finite-sample":
        kind = "Finite-sample guarantee, if the given spreads hold"
    else:
        kind = "Approximate guarantee, for large samples"
    return f"{method.title} ({method.source}): at most a {error} chance of a false verdict, {looks}. {kind}."


def _measure(analysis: Analysis) -> str:
    among = ", among users who appear in this log" if any(note.code == "buyers_only" for note in analysis.notes) else ""
    return metric_name(analysis.options, analysis.timeline) + among


def _when(analysis: Analysis) -> str:
    return "" if analysis.settings.is_single_look else " " + analysis.timeline.when(analysis.decision.look or 1)


def _effect(analysis: Analysis, arm: int, look: int) -> str:
    estimate, band = effect_of(analysis.primary.bands[arm], look, analysis.options.metric)
    return f"{estimate} (band {band})"


def _guardrails(analysis: Analysis, arm: int, look: int, state: str) -> list[Scored]:
    place = list(analysis.primary.bands).index(arm)
    broken = [each for each in analysis.guardrails if each.standing.broken[place, look - 1]]
    return (
        broken
        if state == "broken"
        else [each for each in analysis.guardrails if not each.standing.safe[place, look - 1]]
    )


def _names(metrics: list[Scored]) -> str:
    return ", ".join(str(each.name) for each in metrics)


def _ship(analysis: Analysis) -> tuple[str, list[str]]:
    arm, look = analysis.leading_arm, analysis.decision.look or 1
    name, control = analysis.arms[arm], analysis.arms[analysis.control]
    said = [f"{name} beat {control}{_when(analysis)}, by {_effect(analysis, arm, look)} in {_measure(analysis)}."]
    margin = analysis.options.margin
    if margin and analysis.primary.standing.inside[list(analysis.primary.bands).index(arm), look - 1]:
        said.append(f"The gain is real, but inside the margin of {margin_of(margin, analysis.options.metric)}.")
    if len(analysis.arms) > 2:
        said.append("It is shown to beat the control, not the other arms.")
    if analysis.guardrails:
        said.append("Every guardrail was shown safe then.")
    if analysis.decision.still_supported:
        return f"Stop: ship {name}", said
    if unsafe := _guardrails(analysis, arm, analysis.current, "unsafe"):
        state = "broken" if _guardrails(analysis, arm, analysis.current, "broken") else "no longer shown safe"
        return f"{name} could ship{_when(analysis)}; a guardrail is now {state}", [
            *said,
            f"That no longer holds for {_names(unsafe)}.",
        ]
    return f"{name} was ahead{_when(analysis)}; no longer clear", [
        *said,
        "The current bands no longer support that decision.",
    ]


def _keep_control(analysis: Analysis) -> tuple[str, list[str]]:
    look, control, said = analysis.decision.look or 1, analysis.arms[analysis.control], []
    for arm in list(analysis.primary.bands)[:3]:
        if broken := _guardrails(analysis, arm, look, "broken"):
            said.append(f"{analysis.arms[arm]} broke the guardrail {_names(broken)}{_when(analysis)}.")
        else:
            effect = _effect(analysis, arm, look)
            said.append(
                f"{analysis.arms[arm]} did worse than {control}{_when(analysis)}, by {effect} in {_measure(analysis)}."
            )
    if len(analysis.arms) > 4:
        said.append("Every other arm is ruled out too.")
    if analysis.decision.still_supported:
        return f"Stop: keep {control}", said
    by_guardrail = any(_guardrails(analysis, arm, look, "broken") for arm in analysis.primary.bands)
    what = "A guardrail was broken" if by_guardrail else f"{control} was ahead"
    return f"{what}{_when(analysis)}; no longer clear", [*said, "The current bands no longer support that decision."]


def _no_difference(analysis: Analysis) -> tuple[str, list[str]]:
    assert analysis.options.margin
    margin = margin_of(analysis.options.margin, analysis.options.metric)
    who = "every arm not ruled out" if len(analysis.arms) > 2 else analysis.arms[analysis.leading_arm]
    said = [
        f"The band for {who} lay within ±{margin} of {analysis.arms[analysis.control]}{_when(analysis)}, "
        f"in {_measure(analysis)}."
    ]
    if analysis.decision.still_supported:
        return "Stop: no difference that matters", said
    return f"No difference was found{_when(analysis)}; no longer clear", said


def _standing(analysis: Analysis, look: int) -> str:
    """Why this look decides nothing."""
    arm = analysis.leading_arm
    band, name = analysis.primary.bands[arm], analysis.arms[arm]
    if closed := band.closed[look - 1]:
        return f"There is no band: {CLOSED_REASONS[Closed(closed)]}."
    is_ahead = analysis.primary.standing.better[list(analysis.primary.bands).index(arm), look - 1]
    if is_ahead and (broken := _guardrails(analysis, arm, look, "broken")):
        return f"{name} is ahead, but breaks the guardrail {_names(broken)}."
    if is_ahead and (unsafe := _guardrails(analysis, arm, look, "unsafe")):
        return f"{name} is ahead, but the guardrail {_names(unsafe)} is not shown safe."
    ends = effect_of(band, look, analysis.options.metric, as_lift=has_lift(band, look))[1]
    who = f"the leading arm, {name}," if len(analysis.arms) > 2 else name
    return f"The effect of {who} could be anywhere from {ends} in {_measure(analysis)}."


def _inconclusive(analysis: Analysis) -> tuple[str, list[str]]:
    band = analysis.primary.bands[analysis.leading_arm]
    look = analysis.decision.look or 1 if band.closed[analysis.current - 1] else analysis.current
    opening = (
        "The only look shows no winner."
        if analysis.settings.is_single_look
        else f"The plan ended{_when(analysis)} with no winner."
    )
    standing = _standing(analysis, look)
    return "Stop: inconclusive", [
        opening,
        standing,
        *(["Anything beyond that is ruled out."] if "could be" in standing else []),
    ]


def _check_data(analysis: Analysis) -> tuple[str, list[str]]:
    decision, when = analysis.decision, _when(analysis)
    if decision.cause == "sample_ratio":
        return "Stop: check the data", [
            f"The split of users broke from the plan{when}, so no comparison can be trusted."
        ]
    first = analysis.timeline.when(decision.withdrawn or 1)
    said = (
        f"The band lay on one side of zero {first} and on the other{when}. The effect has "
        "changed, or the data are faulty."
    )
    return "Stop: check the data", [said]


def _continue(analysis: Analysis) -> tuple[str, list[str]]:
    noun, least = analysis.timeline.noun, analysis.options.min_looks
    if not analysis.ended:
        return "Continue: too early to say", [f"The first {noun} has not ended."]
    said = [_standing(analysis, analysis.current)]
    if analysis.ended < least:
        return "Continue: too early to say", [*said, f"The plan holds back any verdict until {noun} {least}."]
    longer = how_much_longer(analysis)
    is_hopeless = longer and analysis.outlook and analysis.outlook.status == "never"
    return f"Continue: {'more users are needed' if is_hopeless else 'no winner yet'}", [*said, *filter(None, [longer])]


def how_much_longer(analysis: Analysis) -> str | None:
    outlook, noun = analysis.outlook, analysis.timeline.noun
    if not outlook or outlook.status == "unknown" or analysis.primary.standing.better[:, analysis.current - 1].any():
        return None
    target = (
        "an effect the size of the margin"
        if outlook.basis == "margin"
        else "an effect the size of the current estimate"
    )
    if outlook.status == "never":
        return f"This fixed cohort is too small to show {target} reliably, however long it runs: it needs more users."
    if outlook.status == "later":
        return f"Even {counted(outlook.looks or 0, f'more {noun}')} would not give an 80% chance of showing {target}."
    return f"About {counted(outlook.looks or 0, f'more {noun}')} would give an 80% chance of showing {target}."


_WORDING = {
    "ship": _ship,
    "keep_control": _keep_control,
    "no_difference": _no_difference,
    "inconclusive": _inconclusive,
    "check_data": _check_data,
    "continue": _continue,
}

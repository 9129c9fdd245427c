"""The risks and the plan in plain sentences, for the report's first page."""

from abcore.analysis.judged import Analysis
from abcore.base.figures import counted, level, listing, split_of
from abcore.inference.decision import Outcome
from abcore.views.comparisons import Position, comparisons
from abcore.views.naming import effect_of, margin_of, title_of
from abcore.views.verdict import plain_guarantee

_NAMED = 4


def risks(analysis: Analysis) -> list[str]:
    """Say what could go wrong, beyond what the warnings say."""
    if analysis.decision.outcome == Outcome.CHECK_DATA:
        return ["No figure here can be relied on until the data are mended."]
    return [*_worst_case(analysis), *_other_metrics(analysis), plain_guarantee(analysis)]


def _worst_case(analysis: Analysis) -> list[str]:
    primary, arm = analysis.primary, analysis.leading_arm
    ends = effect_of(primary.bands[arm], analysis.shown_look(primary), primary.kind).ends
    if not ends:
        return []
    worst = ends[:: primary.metric.sign][0]
    name, measure = analysis.arms[arm], title_of(analysis, primary)
    return [f"At the bad end of its band, {name} changes {measure} by {worst}."]


def _other_metrics(analysis: Analysis) -> list[str]:
    """The guardrails of the leading arm, and any other metric that it harms."""
    arm = analysis.arms[analysis.leading_arm]
    own = [each for each in comparisons(analysis) if each.arm == arm][1:]
    by_status: dict[str, list[str]] = {}
    for scored, each in zip(analysis.metrics[1:], own, strict=True):
        status = each.status.words.lower()
        if scored.metric.is_guardrail:
            by_status.setdefault(f"Guardrails, {status}", []).append(each.metric)
        elif each.status.position is Position.WORSE:
            by_status.setdefault(f"Other metrics, {status}", []).append(each.metric)
    said = [f"{status}: {listing(names, _NAMED)}." for status, names in by_status.items()]
    return said if analysis.guardrails else [*said, "No guardrail watched for harm elsewhere."]


def planned(analysis: Analysis) -> list[str]:
    primary = analysis.primary
    aim = "lower" if primary.metric.lower_is_better else "raise"
    said = [f"To {aim} {title_of(analysis, primary)}, against {analysis.arms[analysis.control]}."]
    if primary.metric.margin:
        said[0] += f" A change under {margin_of(primary.metric.margin, primary.kind)} is no matter."
    said.append(f"{_length(analysis)} {_split(analysis)}".strip())
    fixed = [note.message for note in analysis.notes if note.code == "fixed_in_advance"]
    if not analysis.plan.decision.fixed:
        fixed = ["There is no record that this plan was made before the data were seen."]
    return said + fixed


def _length(analysis: Analysis) -> str:
    decision = analysis.plan.decision
    if analysis.settings.is_single_look:
        return ""
    length = counted(analysis.settings.horizon, analysis.timeline.noun)
    said = f"To run for {length}." if decision.horizon else f"No length was stated: {length} apply."
    if decision.futility:
        said += f" To give up once the chance of a winner is under {level(decision.futility)}."
    return said


def _split(analysis: Analysis) -> str:
    assignment = analysis.assignment
    if not assignment.is_stated:
        return "No split of users was stated."
    stages = ", then ".join(split_of(shares) for shares in assignment.schedule.shares)
    return f"To split users {stages} between {listing(analysis.arms, _NAMED)}."

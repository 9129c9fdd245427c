"""The paper's two tests on a fixed cohort, in words and rows."""

from abcore.analysis.evaluation import Analysis
from abcore.analysis.paper import CohortTests, Radius
from abcore.core.formatting import ABSENT, counted, number, percent
from abcore.report.naming import (
    Row,
    Unit,
    Words,
    closed_reason,
    difference_of,
    effect_of,
    levels_of,
    metric_name,
)
from abcore.stats.power import CohortSizes

_ENOUGH_TO_CHECK = 4
"""With this many digits in its inputs, a radius can be worked out again by hand."""


def fixed_words(tests: CohortTests) -> Words:
    analysis, horizon = tests.fixed, tests.fixed.settings.horizon
    noun = analysis.timeline.noun
    if analysis.ended < horizon:
        left = counted(horizon - analysis.ended, f"more {noun}")
        return f"Wait for {noun} {horizon}", f"This test looks once, in {left}.", "open"
    return _at(analysis, tests.arm, horizon, "Stop: inconclusive", "neutral")


def adaptive_words(tests: CohortTests) -> Words:
    analysis = tests.adaptive
    tone = "neutral" if analysis.ended >= analysis.settings.horizon else "open"
    return _at(analysis, tests.arm, tests.adaptive_look, "No winner so far", tone)


def _at(analysis: Analysis, arm: int, look: int, otherwise: str, tone: str) -> Words:
    band, noun = analysis.primary.bands[arm], analysis.timeline.noun
    name, control = analysis.arms[arm], analysis.arms[analysis.control]
    if reason := closed_reason(band, look):
        return otherwise, f"There is no confidence interval at {noun} {look}: {reason}.", tone
    estimate = difference_of(band.estimate[look - 1], Unit.of(analysis.primary.metric))
    said = (
        f"At {noun} {look}, {name} differs from {control} by {estimate} in "
        f"{metric_name(analysis)}. The radius is {number(band.half[look - 1])}."
    )
    at, standing = (analysis.primary.place(arm), look - 1), analysis.primary.standing
    if not (standing.better[at] or standing.worse[at]):
        return otherwise, said, tone
    headline, tone = f"{name} is worse than {control}", "bad"
    if standing.better[at]:
        headline, tone = f"{name} is better than {control}", "good"
    for doubt in analysis.doubts.values():
        return f"{headline}, if {doubt.condition}", said, "alert"
    return headline, said, tone


def own_units_sentence(analysis: Analysis, arm: int) -> str:
    """Give the difference in the plan's own metric, on the day of the test if that has come."""
    look = min(analysis.current, analysis.settings.horizon)
    band, name, control = analysis.primary.bands[arm], analysis.arms[arm], analysis.control
    means = band.contrast.observed_mean[:, look - 1]
    of_control, of_arm = levels_of(means[0], means[1], Unit.of(analysis.primary.metric))
    return (
        f"At {analysis.timeline.noun} {look} since exposure, {metric_name(analysis)} is {of_arm} "
        f"in {name} and {of_control} in {analysis.arms[control]}."
    )


def tested_sentence(own: Analysis, tested: Analysis) -> str:
    if metric_name(own) == metric_name(tested):
        return ""
    noun = tested.timeline.noun
    return f"The two tests need a value from every {noun}, so they are of {metric_name(tested)}."


def misfit_words(analysis: Analysis, activity: tuple[float, float]) -> Words:
    """Say why the paper's tests are not shown."""
    noun, (earlier, later) = analysis.timeline.noun, activity
    reason = (
        f"Both tests assume that a user goes on giving values alike, {noun} after {noun}. These "
        f"users stop: {percent(earlier)} of them act on an average {noun} in the earlier half of "
        f"their time since exposure, and {percent(later)} in the later half. So waiting cannot "
        f"make either test sure. It only divides the same values by more {noun}s."
    )
    return "The paper's model does not hold for these users", reason, "alert"


def fitting_sentence(analysis: Analysis, arm: int) -> str:
    band, look = analysis.primary.bands[arm], min(analysis.current, analysis.settings.horizon)
    effect = effect_of(band, look, Unit.of(analysis.primary.metric), as_lift=False)
    adjusted = (
        ", adjusted for when users entered and for any covariate,"
        if band.contrast.is_adjusted[look - 1]
        else ""
    )
    return (
        f"{own_units_sentence(analysis, arm)} The difference{adjusted} is {effect} by the default "
        "method, which assumes nothing of how users go on. Monitor has all users, not only these."
    )


def radius_rows(tests: CohortTests) -> list[Row]:
    return [_radius_row(tests, radius) for radius in tests.radii]


def _radius_row(tests: CohortTests, radius: Radius) -> Row:
    analysis = tests.adaptive
    noun, control, arm = analysis.timeline.noun, analysis.control, tests.arm
    between, within = (number(s, digits=_ENOUGH_TO_CHECK) for s in radius.sigmas or (None, None))
    at, constant = f"{noun} {radius.look}", "alpha" if radius.method.only_at_horizon else "delta"
    if radius.look != radius.seen_at:
        at += f", foreseen from {noun} {radius.seen_at}"
    row = {
        "Test": radius.method.source,
        "At": at,
        f"Users: {analysis.arms[control]} / {analysis.arms[arm]}": " / ".join(
            f"{users:,.0f}" for users in radius.users
        ),
        "σr": between,
        "σε": within,
        "Constant": f"{constant} = {radius.constant:.4g}",
        f"Radius per {noun}": number(radius.per_period),
    }
    if analysis.primary.bands[arm].contrast.sums_periods:
        row[f"Radius over all {noun}s"] = number(radius.per_period * radius.look)
    return row


def sigmas_sentence(tests: CohortTests) -> str:
    analysis = tests.adaptive
    if not any(radius.sigmas for radius in tests.radii):
        return (
            "With one period, the spread between users cannot be told from that within them. "
            "Each radius takes the split that makes it widest."
        )
    noun, others = analysis.timeline.noun, len(analysis.primary.bands)
    origin = "given" if analysis.settings.sigmas else f"estimated from the data up to that {noun}"
    said = (
        f"σr is the spread between users' own means per {noun}, and σε that of one user from "
        f"{noun} to {noun}. They are {origin}."
    )
    if others > 1:
        said += f" Alpha is shared between the {others} comparisons with the control."
    return said


def sizes_sentences(tests: CohortTests) -> str:
    analysis = tests.adaptive
    noun = analysis.timeline.noun
    basis = "the margin" if analysis.plan.primary.margin else "the estimate"
    said = (
        f"At {noun} {tests.look} the two variants have {counted(tests.users, 'user')}, and "
        f"{basis} is a gap of {number(tests.gap)} per user and {noun}."
    )
    if not tests.sizes:
        return f"{said} What the tests need depends on the two spreads." if tests.gap else said
    said += (
        f" Suppose that this gap is the truth, and that the standard deviations of that {noun} "
        "are. "
    )
    said += promises(tests.sizes, analysis.settings.horizon, noun)
    said += " Those are promises for the worst luck that the bounds allow"
    if tests.first_decided:
        return f"{said}. This cohort in fact decided at {noun} {tests.first_decided}."
    return f"{said}, so a test often decides much sooner."


def promises(sizes: CohortSizes, horizon: int, noun: str) -> str:
    """Say what Proposition 19 and Theorem 20 need, to be sure of finding the gap."""
    needs = "has no smallest cohort, since users show no lasting differences"
    if _has_a_floor(sizes):
        needs = f"needs at least {counted(sizes.theorem20_minimum_users, 'user')} to be sure of it"
    said = (
        f"Proposition 19 is sure to find it at {noun} {horizon} with "
        f"{counted(sizes.proposition19_users, 'user')}. Theorem 20 {needs}"
    )
    if sizes.theorem20_period is None:
        return f"{said}. With this cohort, no number of {noun}s will make it sure."
    return f"{said}; this cohort is sure to decide by {noun} {sizes.theorem20_period:,}."


def _has_a_floor(sizes: CohortSizes) -> bool:
    return sizes.theorem20_minimum_users > 1


def promise_rows(sizes: CohortSizes, noun: str) -> list[Row]:
    def row(test: str, users: str, period: int | None, regret: float | None) -> Row:
        return {
            "Test": test,
            "Users needed to be sure": users,
            f"This cohort is sure by {noun}": f"{period:,}" if period else "not assured",
            "Regret by then": number(regret) if period else ABSENT,
        }

    once = (sizes.proposition19_period, sizes.proposition19_regret)
    fewest = f"{sizes.theorem20_minimum_users:,}" if _has_a_floor(sizes) else "any number"
    return [
        row("Proposition 19", f"{sizes.proposition19_users:,}", *once),
        row("Theorem 20", fewest, sizes.theorem20_period, sizes.theorem20_regret),
    ]


def floor_sentence(tests: CohortTests) -> str:
    noun = tests.adaptive.timeline.noun
    return (
        "It decides when the estimate rises above the bars. Time shrinks the noise, but not the "
        f"floor, which is {number(tests.floor[tests.look - 1])} at {noun} {tests.look}."
    )

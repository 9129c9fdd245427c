"""The paper's two tests on a fixed cohort, in words and rows. All figures are of one arm's
difference from the control, per user and period."""

import numpy as np

from abcore.analysis.cohort import CohortTests
from abcore.analysis.judged import Analysis
from abcore.base.figures import counted, number
from abcore.views.naming import closed_reason
from abcore.views.planning import cohort_sentences
from abcore.views.rows import Row

Words = tuple[str, str, str]
"""Headline, reason and tone."""


def fixed_words(tests: CohortTests) -> Words:
    analysis, horizon = tests.fixed, tests.fixed.settings.horizon
    noun = analysis.timeline.noun
    if analysis.ended < horizon:
        left = counted(horizon - analysis.ended, f"more {noun}")
        return f"Wait for {noun} {horizon}", f"This test looks once, in {left}.", "open"
    return _at(analysis, tests.arm, horizon, "Stop: inconclusive", "neutral")


def adaptive_words(tests: CohortTests) -> Words:
    analysis = tests.adaptive
    look = tests.first_decided or analysis.current
    is_over = analysis.ended >= analysis.settings.horizon
    return _at(analysis, tests.arm, look, "No winner so far", "neutral" if is_over else "open")


def _at(analysis: Analysis, arm: int, look: int, otherwise: str, tone: str) -> Words:
    band, noun = analysis.primary.bands[arm], analysis.timeline.noun
    name, control = analysis.arms[arm], analysis.arms[analysis.control]
    if reason := closed_reason(band, look):
        return otherwise, f"There is no band at {noun} {look}: {reason}.", tone
    estimate, radius = _figures(analysis, arm, look)
    said = (
        f"At {noun} {look}, {name} differs from {control} by {number(estimate, signed=True)} per "
        f"user and {noun}. The radius is {number(radius)}."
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


def _figures(analysis: Analysis, arm: int, look: int) -> tuple[float, float]:
    band = analysis.primary.bands[arm]
    scale = np.broadcast_to(band.contrast.period_scale, band.estimate.shape)[look - 1]
    estimate, high = band.estimate[look - 1], band.high[look - 1]
    return float(estimate / scale), float((high - estimate) / scale)


def radius_rows(tests: CohortTests) -> list[Row]:
    """Both radii at one and the same look."""
    analysis, noun = tests.adaptive, tests.adaptive.timeline.noun
    look = min(analysis.settings.horizon, analysis.current)
    is_horizon = look == analysis.settings.horizon
    fixed = _figures(tests.fixed, tests.arm, look)[1] if is_horizon else tests.foreseen_radius
    foreseen = "" if is_horizon else ", foreseen"
    return [
        {
            "Test": "Proposition 19",
            "Radius": number(fixed),
            "At": f"{noun} {analysis.settings.horizon}{foreseen}",
        },
        {
            "Test": "Theorem 20",
            "Radius": number(_figures(analysis, tests.arm, look)[1]),
            "At": f"{noun} {look}",
        },
    ]


def sizes_sentences(tests: CohortTests) -> str:
    analysis = tests.adaptive
    noun, basis = analysis.timeline.noun, "the current estimate"
    if analysis.plan.primary.margin:
        basis = "the margin"
    said = (
        f"{counted(tests.users, 'user')}, and a gap of {number(tests.gap)} per user and {noun}, "
        f"which is {basis}. {cohort_sentences(tests.sizes, analysis.settings.horizon, noun)}"
    )
    if tests.sizes:
        said += " Those are promises for the worst luck that the bounds allow"
        if tests.first_decided:
            return f"{said}. This cohort in fact decided at {noun} {tests.first_decided}."
        return f"{said}, so a test often decides much sooner."
    return said if tests.sigmas else f"{said}What the tests need depends on the two spreads."


def sigmas_sentence(tests: CohortTests) -> str:
    if not tests.sigmas:
        return (
            "With one look, the spread between users cannot be told from that within them. Each "
            "radius takes the split that makes it widest."
        )
    between, within = map(number, tests.sigmas)
    origin = "given" if tests.adaptive.settings.sigmas else "estimated"
    return f"σr = {between} between users and σε = {within} within them ({origin})."

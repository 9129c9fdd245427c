"""A power analysis, and the paper's two tests on a fixed cohort, in words and rows."""

from dataclasses import asdict
from typing import Any

import numpy as np

from abcore.analysis.evaluation import Analysis
from abcore.analysis.paper import CohortTests
from abcore.config.requests import MAX_DAYS
from abcore.core.formatting import ABSENT, counted, level, number, percent
from abcore.report import text
from abcore.report.data import SCHEMA
from abcore.report.naming import Row, closed_reason, method_name
from abcore.stats.power import CohortSizes, MethodPower, PowerAnalysis

# What the planner found, and a fixed cohort's sizes, in words and rows.


def _effect(planned: PowerAnalysis, effect: float | None) -> str:
    baseline = planned.request.baseline
    if effect and baseline:
        return f"{number(effect)} ({percent(effect / abs(baseline))})"
    return number(effect)


def _days(planned: PowerAnalysis, plan: MethodPower) -> str:
    if plan.days:
        return f"{plan.days:,}"
    return "never" if planned.is_hopeless else f"over {MAX_DAYS}"


def power_analysis_words(planned: PowerAnalysis) -> tuple[str, str, str]:
    """Headline, reason and tone."""
    request, best = planned.request, planned.methods[0]
    goal = f"{level(request.power)} power for an effect of {_effect(planned, planned.effect)}"
    days = counted(request.horizon, "day")
    now = f"In the {days} planned, the power is {percent(best.power_by_day[-1])}"
    if best.users:
        now += f"; {level(request.power)} would take {counted(best.users, 'user')}"
    if planned.is_hopeless:
        reason = f"This cohort is too small for {goal}, however long it is watched. {now}."
        return "No number of days will do", reason, "alert"
    if not best.days:
        reason = f"These users do not give {goal} within a year. {now}."
        return "A year is not enough", reason, "alert"
    reason = f"That gives the default method {goal}, with a look every day. {now}."
    return f"Plan for {counted(best.days, 'day')}", reason, "open"


def power_analysis_rows(planned: PowerAnalysis) -> list[Row]:
    days = planned.request.horizon
    return [
        {
            "Method": method_name(plan.method),
            "Days needed": _days(planned, plan),
            f"Users needed in {days} days": f"{plan.users:,}" if plan.users else ABSENT,
            "Smallest effect": _effect(planned, plan.detectable_effect),
            f"Power by day {days}": percent(plan.power_by_day[-1]),
        }
        for plan in planned.methods
    ]


def cohort_sentences(sizes: CohortSizes | None, horizon: int, noun: str) -> str:
    """What Proposition 19 and Theorem 20 need, to be sure of finding the gap."""
    if not sizes:
        return ""
    said = (
        f"Proposition 19 is sure to find it at {noun} {horizon} with "
        f"{counted(sizes.proposition19_users, 'user')}. Theorem 20 needs at least "
        f"{counted(sizes.theorem20_minimum_users, 'user')} to be sure of finding it"
    )
    if sizes.theorem20_period is None:
        return f"{said}. This cohort is smaller, so no number of {noun}s will make it sure."
    return f"{said}; this cohort is sure to decide by {noun} {sizes.theorem20_period:,}."


def cohort_rows(sizes: CohortSizes, horizon: int, noun: str) -> list[Row]:
    tests = [
        ("Proposition 19", sizes.proposition19_users, horizon, sizes.proposition19_regret),
        (
            "Theorem 20",
            sizes.theorem20_minimum_users,
            sizes.theorem20_period,
            sizes.theorem20_regret,
        ),
    ]
    return [
        {
            "Test": name,
            "Users needed to be sure": f"{users:,}",
            f"Sure to have decided by {noun}": f"{period:,}" if period else "not assured",
            "Regret by then": number(regret),
        }
        for name, users, period, regret in tests
    ]


def power_analysis_text(planned: PowerAnalysis) -> str:
    headline, reason, _ = power_analysis_words(planned)
    return text.blocks(
        f"{headline}\n{text.paragraph(reason)}",
        text.table(power_analysis_rows(planned)),
        text.paragraph(cohort_sentences(planned.cohort, planned.request.horizon, "day")),
    )


def method_figures(plan: MethodPower) -> dict[str, Any]:
    return {
        "method": plan.method.name,
        "users": plan.users,
        "days": plan.days,
        "detectable_effect": plan.detectable_effect,
        "power": float(plan.power_by_day[-1]),
    }


def power_analysis_payload(planned: PowerAnalysis) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "effect": planned.effect,
        "horizon": planned.request.horizon,
        "too_small": planned.is_hopeless,
        "methods": [
            method_figures(plan) | {"power_by_day": plan.power_by_day.tolist()}
            for plan in planned.methods
        ],
        "cohort": planned.cohort and asdict(planned.cohort),
    }


# The paper's two tests on a fixed cohort, in words and rows. All figures are of one arm's
# difference from the control, per user and period.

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

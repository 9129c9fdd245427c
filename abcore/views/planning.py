"""What the planner found, and a fixed cohort's sizes, in words and rows."""

from dataclasses import asdict
from typing import Any

from abcore.base.figures import ABSENT, counted, level, number, percent
from abcore.planning.cohort import CohortSizes
from abcore.planning.planner import MethodPlan, Planned
from abcore.plans.planning import MAX_DAYS
from abcore.views import text
from abcore.views.naming import method_name
from abcore.views.payload import SCHEMA
from abcore.views.rows import Row


def _effect(planned: Planned, effect: float | None) -> str:
    baseline = planned.request.baseline
    if effect and baseline:
        return f"{number(effect)} ({percent(effect / abs(baseline))})"
    return number(effect)


def _days(planned: Planned, plan: MethodPlan) -> str:
    if plan.days:
        return f"{plan.days:,}"
    return "never" if planned.is_hopeless else f"over {MAX_DAYS}"


def planned_words(planned: Planned) -> tuple[str, str, str]:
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


def planned_rows(planned: Planned) -> list[Row]:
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


def planned_text(planned: Planned) -> str:
    headline, reason, _ = planned_words(planned)
    return text.blocks(
        f"{headline}\n{text.paragraph(reason)}",
        text.table(planned_rows(planned)),
        text.paragraph(cohort_sentences(planned.cohort, planned.request.horizon, "day")),
    )


def method_figures(plan: MethodPlan) -> dict[str, Any]:
    return {
        "method": plan.method.name,
        "users": plan.users,
        "days": plan.days,
        "detectable_effect": plan.detectable_effect,
        "power": float(plan.power_by_day[-1]),
    }


def planned_payload(planned: Planned) -> dict[str, Any]:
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

"""A plan, and a fixed cohort's sizes, in words, rows and curves."""

from dataclasses import asdict
from typing import Any

from abcore.figures import ABSENT, counted, level, number, percent
from abcore.options.planning import MAX_DAYS
from abcore.planning.cohort import CohortSizes
from abcore.planning.planner import MethodPlan, Planned
from abcore.views import style, text
from abcore.views.payload import SCHEMA
from abcore.views.tables import Row


def _effect(planned: Planned, effect: float | None) -> str:
    baseline = planned.request.baseline
    return number(effect) + (f" ({percent(effect / abs(baseline))})" if effect and baseline else "")


def _days(planned: Planned, plan: MethodPlan) -> str:
    return f"{plan.days:,}" if plan.days else "never" if planned.is_hopeless else f"over {MAX_DAYS}"


def plan_headline(planned: Planned) -> tuple[str, str]:
    request, best = planned.request, planned.methods[0]
    goal = f"{level(request.power)} power for an effect of {_effect(planned, planned.effect)}"
    days = counted(request.horizon, "day")
    more = f"; {level(request.power)} would take {counted(best.users, 'user')}" if best.users else ""
    now = f"In the {days} planned, the power is {percent(best.power_by_day[-1])}{more}."
    if planned.is_hopeless:
        return "No number of days will do", f"This cohort is too small for {goal}, however long it is watched. {now}"
    if not best.days:
        return "A year is not enough", f"These users do not give {goal} within a year. {now}"
    return (
        f"Plan for {counted(best.days, 'day')}",
        f"That gives the default method {goal}, with a look every day. {now}",
    )


def plan_rows(planned: Planned) -> list[Row]:
    days = planned.request.horizon
    return [
        {
            "Method": f"{plan.method.title} ({plan.method.source})",
            "Days needed": _days(planned, plan),
            f"Users needed in {days} days": f"{plan.users:,}" if plan.users else ABSENT,
            "Smallest effect": _effect(planned, plan.detectable_effect),
            f"Power by day {days}": percent(plan.power_by_day[-1]),
        }
        for plan in planned.methods
    ]


def cohort_sentences(sizes: CohortSizes, horizon: int, noun: str) -> tuple[str, str]:
    """What Proposition 19, and Theorem 20, need to be sure of finding the gap."""
    fixed = f"Proposition 19 is sure to find it at {noun} {horizon} with {counted(sizes.proposition19_users, 'user')}."
    least = f"Theorem 20 needs at least {counted(sizes.theorem20_minimum_users, 'user')} to be sure of finding it"
    if sizes.theorem20_period is None:
        return fixed, f"{least}. This cohort is smaller, so no number of {noun}s will make it sure."
    return fixed, f"{least}; this cohort is sure to decide by {noun} {sizes.theorem20_period:,}."


def plan_text(planned: Planned) -> str:
    headline, reason = plan_headline(planned)
    cohort = cohort_sentences(planned.cohort, planned.request.horizon, "day") if planned.cohort else ()
    return text.blocks(
        [f"{headline}\n{text.paragraph(reason)}", text.table(plan_rows(planned)), text.paragraph(" ".join(cohort))]
    )


def plan_records(planned: Planned) -> list[dict[str, Any]]:
    return [
        {
            "method": p.method.name,
            "users": p.users,
            "days": p.days,
            "detectable_effect": p.detectable_effect,
            "power": float(p.power_by_day[-1]),
        }
        for p in planned.methods
    ]


def plan_payload(planned: Planned) -> dict[str, Any]:
    curves = [{"power_by_day": plan.power_by_day.tolist()} for plan in planned.methods]
    return {
        "schema": SCHEMA,
        "effect": planned.effect,
        "horizon": planned.request.horizon,
        "too_small": planned.is_hopeless,
        "methods": [record | curve for record, curve in zip(plan_records(planned), curves, strict=True)],
        "cohort": planned.cohort and asdict(planned.cohort),
    }


def power_chart(planned: Planned) -> Any:
    chart = style.figure("Day", "Chance of having found the effect", 360)
    for index, plan in enumerate(planned.methods):
        days = list(range(1, len(plan.power_by_day) + 1))
        chart.add_scatter(x=days, y=plan.power_by_day, name=plan.method.title, line={"color": style.colour(index)})
    chart.add_hline(
        y=planned.request.power,
        line={"color": style.GREY, "dash": "dot"},
        annotation_text="wanted power",
        annotation_position="top left",
    )
    return chart.update_yaxes(range=[0, 1.02], tickformat=".0%")


def effect_chart(planned: Planned) -> Any:
    chart = style.figure("Days planned", "Smallest detectable effect", 360)
    for index, plan in enumerate(planned.methods):
        curve = plan.effect_by_days
        chart.add_scatter(
            x=list(curve), y=list(curve.values()), name=plan.method.title, line={"color": style.colour(index)}
        )
    chart.add_hline(
        y=planned.effect,
        line={"color": style.GREY, "dash": "dot"},
        annotation_text="your effect",
        annotation_position="bottom left",
    )
    return chart.update_yaxes(rangemode="tozero")

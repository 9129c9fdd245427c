"""What the planner found, in words, rows and JSON."""

import shlex
from dataclasses import asdict
from typing import Any

from abcore.analysis.past_logs import Way
from abcore.analysis.planning import Advice, PowerAnalysis
from abcore.config.metric import MEASURE, NO_WORSE
from abcore.config.requests import MAX_DAYS
from abcore.config.values import written
from abcore.core.formatting import ABSENT, counted, level, listing, number, percent, quoted
from abcore.core.messages import as_flag
from abcore.report import text
from abcore.report.cohort import promises
from abcore.report.data import SCHEMA
from abcore.report.definitions import measured_thing
from abcore.report.naming import Row, Words, method_name
from abcore.stats.planner import MethodPower, Stated
from abcore.stats.replay import TELLING_DAYS, Replay

_WEEK = 7
_CHANGES = "This changes what is measured"
_WAYS = {
    Way.HISTORY: ("each user's own history", "The data must reach back before the experiment."),
    Way.ATTRIBUTE: ("{quoted} as a covariate", "It must be known before a user enters."),
    Way.CAP: ("a {subject} cap", f"{_CHANGES}: the largest values count for less."),
    Way.RATE: ("the rate in place of the amount", f"{_CHANGES}: only whether a user has any."),
}


def speaks_in_lifts(planned: PowerAnalysis) -> bool:
    """Where the level depends on the test's length, only a lift means the same at every length."""
    replay = planned.replay
    return bool(replay and replay.changes_with_time and planned.request.effect.is_percent)


def _effect(planned: PowerAnalysis, effect: float | None) -> str:
    baseline = planned.request.baseline
    if effect and baseline and speaks_in_lifts(planned):
        return percent(effect / abs(baseline))
    if effect and baseline and not planned.log and Stated(planned.request).is_rate:
        return f"{percent(effect / baseline)} ({number(100 * effect, digits=2)} pt)"
    if effect and baseline:
        return f"{number(effect)} ({percent(effect / abs(baseline))})"
    return number(effect)


def _aim(planned: PowerAnalysis) -> str:
    request = planned.request
    effect = _effect(planned, request.absolute_effect)
    if request.goal == MEASURE:
        return f"a confidence interval of ±{effect}"
    if request.goal == NO_WORSE:
        return f"{level(request.power)} power to rule out a harm of {effect} where there is none"
    return f"{level(request.power)} power for an effect of {effect}"


def _reached(planned: PowerAnalysis) -> str:
    """Say what a test of the length at which the methods are compared would give."""
    request, own = planned.request, planned.methods[0]
    days = counted(request.compared_days, "day")
    if request.goal == MEASURE:
        width = own.detectable_effect
        return f"In {days}, the confidence interval is ±{_effect(planned, width)}." if width else ""
    said = f"In {days}, the power is {percent(own.power_by_day[-1])}"
    if own.users and own.power_by_day[-1] < request.power:
        said += f"; {level(request.power)} would take {counted(own.users, 'user')}"
    return f"{said}."


def power_analysis_words(planned: PowerAnalysis) -> Words:
    """The headline speaks of the length that a launch would fix."""
    request, needed, aim = planned.request, planned.methods[0].days, _aim(planned)
    reached = _reached(planned)
    if planned.is_hopeless:
        reason = f"There are too few users for {aim}, however long they are watched. {reached}"
        return "No number of days will do", reason, "alert"
    if not needed:
        reason = f"These users do not give {aim} within a year. {reached}"
        return "A year is not enough", reason, "alert"
    days, reason = request.horizon or needed, f"That gives {aim}, if you check every day."
    if request.horizon:
        reason = f"{reached} It takes {counted(needed, 'day')} to get {aim}."
    if planned.power < request.power:
        return f"The {counted(days, 'day')} planned will not do", reason, "alert"
    if days < _WEEK:
        reason += " Weekdays differ and novelty fades, so a full week is safer."
    return f"Plan for {counted(days, 'day')}", reason, "open"


def length_and_power(planned: PowerAnalysis) -> str:
    """Say what a launch fixes, as in "27 days, with 80.4% power"."""
    days = counted(planned.length or 0, "day")
    if planned.request.goal == MEASURE:
        return days
    return f"{days}, with {percent(planned.power)} power"


def basis_sentences(planned: PowerAnalysis) -> str:
    """Say what the figures rest on, and what they leave out."""
    said, replay, log = [], planned.replay, planned.log
    if log and replay and replay.days:
        what = "the metric" if log.plan.data.summary else quoted(measured_thing(log.plan.primary))
        said.append(f"This replays {what} over the log's {counted(replay.days, 'day')}.")
        said += [] if log.is_dated else ["Each of its numbered periods counts as a day."]
        said += _later_days(planned, replay)
    elif log:
        said.append("This takes users to come steadily, with the same spread on every day.")
    if log and replay and log.plan.primary.has_history:
        said.append("It counts on users' history, so the data must reach back before the test.")
    if planned.is_read_as_a_lift:
        said.append("The effect is that over the log's length. Other lengths get the same lift.")
    if names := planned.guardrails:
        said.append(
            f"The power counts {counted(len(names), 'guardrail')}, which must be shown safe too: "
            f"{listing(names)}."
        )
    if names := planned.uncounted:
        said.append(
            f"It cannot count {listing(names)}, so the true power is lower. Counting a guardrail "
            "takes a log in which it varies, and a metric that is no percentile."
        )
    return " ".join(said)


def _later_days(planned: PowerAnalysis, replay: Replay) -> list[str]:
    """Say what is assumed of the planned days that the log does not cover."""
    if (days := planned.length or MAX_DAYS) <= replay.days:
        return []
    seen, later = (planned.request.users * replay.users_in(each) for each in (replay.days, days))
    how = (
        "the curve of new users goes on as it bends"
        if replay.is_bending
        else "new users keep coming as they did"
    )
    forecast = (
        f"{how}: from {counted(seen, 'user')} to about {float(f'{later:.3g}'):,.0f} by day {days}"
    )
    said = [
        f"Later days are a forecast, in which {forecast if later > seen else 'no more users come'}."
    ]
    if replay.days < TELLING_DAYS:
        said.append("That is a rough guess, since it takes two weeks to see how the curve bends.")
    return said


def _days(planned: PowerAnalysis, plan: MethodPower) -> str:
    if plan.days:
        return f"{plan.days:,}"
    return "never" if planned.is_hopeless else f"over {MAX_DAYS}"


def effect_title(planned: PowerAnalysis) -> str:
    titles = {MEASURE: "Interval's half-width", NO_WORSE: "Smallest margin"}
    return titles.get(planned.request.goal, "Smallest effect")


def power_analysis_rows(planned: PowerAnalysis) -> list[Row]:
    days, rows = planned.request.compared_days, []
    for plan in planned.methods:
        row = {
            "Method": method_name(plan.method),
            "Days needed": _days(planned, plan),
            f"Users needed in {days} days": f"{plan.users:,}" if plan.users else ABSENT,
            effect_title(planned): _effect(planned, plan.detectable_effect),
        }
        if planned.request.goal != MEASURE:
            row[f"Power by day {days}"] = percent(plan.power_by_day[-1])
        rows.append(row)
    return rows


def _way_words(advice: Advice) -> tuple[str, str]:
    (way, caveat), subject = _WAYS[advice.shortcut.way], advice.shortcut.subject
    return way.format(subject=subject, quoted=quoted(subject)), caveat


def advice_words(planned: PowerAnalysis, advice: Advice) -> tuple[str, str]:
    """Give a line such as "17 days with a 99% cap, not 28", and what to know before taking it."""
    (way, caveat), needed = _way_words(advice), planned.methods[0].days
    saving = f"{counted(advice.days, 'day')} with {way}"
    return f"{saving}, not {needed}" if needed else saving, caveat


def taken_words(advice: Advice) -> str:
    return "The plan now has {}. {}".format(*_way_words(advice))


def _advice_text(planned: PowerAnalysis) -> str:
    lines = []
    for advice in planned.advice:
        changes = advice.shortcut.changes.items()
        flags = [as_flag(name, shlex.quote(written(each))) for name, each in changes if each]
        saving, caveat = advice_words(planned, advice)
        lines += [f"- {saving}: {' '.join(flags)}", f"  {caveat}"]
    return "\n".join(["To need fewer days:", *lines]) if lines else ""


def cohort_sentences(planned: PowerAnalysis) -> str:
    return promises(planned.cohort, planned.request.compared_days, "day") if planned.cohort else ""


def power_analysis_text(planned: PowerAnalysis) -> str:
    headline, reason, _ = power_analysis_words(planned)
    return text.blocks(
        f"{headline}\n{text.paragraph(reason)}",
        text.paragraph(basis_sentences(planned)),
        text.table(power_analysis_rows(planned)),
        text.paragraph(cohort_sentences(planned)),
        _advice_text(planned),
    )


def method_figures(plan: MethodPower) -> dict[str, Any]:
    return {
        "method": plan.method.name,
        "users": plan.users,
        "days": plan.days,
        "detectable_effect": plan.detectable_effect,
        "power": float(plan.power_by_day[-1]),
    }


def _advice_figures(advice: Advice) -> dict[str, Any]:
    shortcut = advice.shortcut
    return {
        "way": shortcut.way.name.lower(),
        "settings": {name: each for name, each in shortcut.changes.items() if each},
        "days": advice.days,
        "changes_metric": shortcut.changes_the_metric,
    }


def power_analysis_payload(planned: PowerAnalysis) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "goal": planned.request.goal,
        "effect": planned.request.absolute_effect,
        "horizon": planned.request.compared_days,
        "length": planned.length,
        "too_small": planned.is_hopeless,
        "days_replayed": planned.replay.days if planned.replay else 0,
        "guardrails": {"counted": list(planned.guardrails), "uncounted": list(planned.uncounted)},
        "methods": [
            method_figures(plan) | {"power_by_day": plan.power_by_day.tolist()}
            for plan in planned.methods
        ],
        "advice": [_advice_figures(each) for each in planned.advice],
        "cohort": planned.cohort and asdict(planned.cohort),
    }

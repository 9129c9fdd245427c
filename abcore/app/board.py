"""The saved experiments together: groups, rows, a search, and what the finished ones came to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, median
from typing import Any

from abcore.config.metric import BETTER, MEASURE, NO_WORSE
from abcore.config.plan import Plan
from abcore.core.formatting import (
    ABSENT,
    counted,
    level,
    listing,
    percent,
    printable,
    rounded,
    spoken_day,
)
from abcore.experiments.cards import Card, Gain, Group
from abcore.experiments.record import About
from abcore.experiments.saved import Board
from abcore.experiments.store.repository import PlannedExperiment
from abcore.experiments.wording import state_of
from abcore.report.data import safe_csv
from abcore.report.definitions import measured_thing
from abcore.report.naming import Row
from abcore.report.prospects import Figure
from abcore.stats.prior import FEWEST_TO_FIT, fitted_lift
from abcore.stats.stopping import Outcome

TITLES = {
    Group.DECISION: "Needs a decision",
    Group.DATA: "Needs a look at the data",
    Group.UNLIKELY: "Unlikely to win",
    Group.RUNNING: "Running",
    Group.DECIDED: "Decided",
}
WAITING = "Waiting for its first data"
_METRICS_TOLD = 3
_MOST_IN_A_DIGEST = 5
LIFTS = ("Lift", "Interval from", "Interval to")


def matches(about: About, search: str, *more: str) -> bool:
    """Whether each word of the search is somewhere in what is said of an experiment."""
    said = " ".join([about.name, about.hypothesis, about.owner, *about.tags, *more]).casefold()
    return all(word in said for word in search.casefold().split())


def distinct(labels: Iterable[str]) -> list[str]:
    """Whatever their case."""
    return sorted({each.casefold(): each for each in sorted(labels)}.values(), key=str.casefold)


def has_labels(about: About, tags: Sequence[str], owner: str | None) -> bool:
    has_tags = set(map(str.casefold, tags)) <= set(map(str.casefold, about.tags))
    return has_tags and (owner or about.owner).casefold() == about.owner.casefold()


def terminal_row(card: Card) -> Row:
    return {
        "Name": card.record.name,
        "Why": card.reason if len(card.reason) <= 48 else f"{card.reason[:47]}…",
        "Verdict": card.verdict.headline,
        "Metric": card.metric,
        "Variant": card.arm,
        "Users": f"{card.users:,}",
        "Effect": card.effect.estimate,
        "Confidence interval": card.effect.band or ABSENT,
        "Last data": card.last_day,
        "Warnings": str(card.warnings),
        "State": state_of(card.record),
    }


def table_row(card: Card) -> dict[str, object]:
    """Give a card's row with numbers as numbers, so that they sort. Lifts are in per cent."""
    lifts = dict(zip(LIFTS, (card.lift, card.lift_low, card.lift_high), strict=True))
    return {
        "Name": card.record.name,
        "Group": "Archived" if card.record.archived else TITLES[card.group],
        "Why": card.reason + (" (simulated)" if card.is_simulated else ""),
        "Metric": card.metric,
        "Variant": card.arm,
        "Users": card.users,
        **{name: None if lift is None else 100 * lift for name, lift in lifts.items()},
        "Last data": card.last_day,
        **_labels(card.record),
    }


def planned_row(waiting: PlannedExperiment) -> dict[str, object]:
    return {
        "Name": waiting.name,
        "Group": TITLES[Group.RUNNING],
        "Why": WAITING,
        **_labels(waiting),
    }


def waiting_line(waiting: PlannedExperiment) -> str:
    return f"{waiting.name}: {WAITING.lower()}."


def _labels(about: About) -> dict[str, str]:
    return {"Owner": about.owner, "Tags": ", ".join(about.tags)}


_EXPORTED = (
    *("Name", "Group", "Verdict", "Why", "Warnings", "State", "Metric", "Variant", "Users"),
    *LIFTS,
    *("Last data", "Owner", "Tags"),
)


def as_csv(cards: Sequence[Card], waiting: Sequence[PlannedExperiment]) -> bytes:
    """A row has its verdict, warnings and state, since it will be read away from the board."""
    rows = [
        table_row(card)
        | {"Verdict": card.verdict.headline, "Warnings": card.warnings}
        | {"State": state_of(card.record)}
        for card in cards
    ]
    rows += map(planned_row, waiting)
    header = [f"{name} (%)" if name in LIFTS else name for name in _EXPORTED]
    return safe_csv(header, ([row.get(name) for name in _EXPORTED] for row in rows))


def digest(board: Board) -> str:
    """Sum up the board for a chat. Decided experiments are left out, and long groups are cut."""
    lines = [attention_line(board.current)]
    for group in (each for each in TITLES if each is not Group.DECIDED):
        said = [_digest_line(card) for card in board.current if card.group is group]
        if group is Group.RUNNING:
            said += map(waiting_line, board.waiting)
        if said:
            lines += ["", TITLES[group], *(f"• {each}" for each in said[:_MOST_IN_A_DIGEST])]
        if (more := len(said) - _MOST_IN_A_DIGEST) > 0:
            lines.append(f"• And {more:,} more.")
    if board.faults:
        lines += ["", f"Could not be opened: {listing(list(board.faults))}."]
    return printable("\n".join(lines))


def _digest_line(card: Card) -> str:
    """An experiment whose data are in question shows no figure, which would be passed on."""
    said = [f"{card.record.name}: {card.reason}"]
    if card.group is not Group.DATA and card.effect.band:
        said.append(f"{card.metric}, {card.arm}: {card.effect}")
    if card.warnings:
        said.append(counted(card.warnings, "warning"))
    said.append(card.last_data + (" (stale)" if card.record.stale else ""))
    return " · ".join([*said, "Simulated"] if card.is_simulated else said)


def attention_line(cards: Sequence[Card]) -> str:
    counts = Counter(card.group for card in cards)
    said = [
        f"{counts[group]:,} {'needs' if counts[group] == 1 else 'need'} {what}"
        for group, what in ((Group.DECISION, "a decision"), (Group.DATA, "a look at the data"))
        if counts[group]
    ]
    if unlikely := counts[Group.UNLIKELY]:
        said.append(f"{unlikely:,} {'is' if unlikely == 1 else 'are'} unlikely to win")
    return " · ".join(said) or "Nothing needs attention."


def planned_line(settings: Mapping[str, Any]) -> str:
    return f"Planned for {counted(settings['horizon'], 'day')}"


def fixed_sentence(settings: Mapping[str, Any]) -> str:
    plan = Plan.parse(settings)
    inference, metric = plan.inference, plan.primary
    assert inference.fixed
    what = f" on {measured_thing(metric)}" if settings.keys() & {"value", "event"} else ""
    aims = {
        BETTER: f"A change under {metric.margin} is no matter",
        NO_WORSE: f"It is to rule out a harm of {metric.margin}",
        MEASURE: "It only measures the effect",
    }
    guardrails = [each.name for each in plan.further if each.is_guardrail]
    return (
        f"The plan was fixed on {spoken_day(inference.fixed.at)}: to run for "
        f"{counted(settings['horizon'], 'day')}{what}, with "
        f"{percent(plan.design.control_share)} of users in the control. {aims[metric.goal]}, and "
        f"the chance of a false verdict is at most {level(inference.alpha)}."
    ) + (f" It guards {listing(guardrails)}." if guardrails else "")


def typical_lift(cards: Iterable[Card]) -> float | None:
    """Fitted to the real experiments that finished without a doubt, once there are enough."""
    sound = [
        (card.lift, card.lift_error)
        for card in cards
        if card.is_finished and card.seeks_a_winner
        if not (card.is_simulated or card.verdict.doubts)
        if card.lift is not None and card.lift_error
    ]
    if len(sound) < FEWEST_TO_FIT:
        return None
    return float(f"{fitted_lift(*zip(*sound, strict=True)):.2g}")


def tally(cards: Iterable[Card]) -> list[Figure]:
    """Sum up the finished experiments. The list is empty if there are none."""
    finished = [card for card in cards if card.is_finished]
    return [_won(finished), _time_taken(finished), _shipped(finished)] if finished else []


def tally_line(figures: Sequence[Figure]) -> str:
    """It holds none of the users' text."""
    won, days, _ = figures
    said = f"So far: {won.value} won {won.unit}"
    return said if days.value == ABSENT else f"{said} · {days.value} days to decide"


def _won(finished: Sequence[Card]) -> Figure:
    """A migration or a holdout seeks no winner, and so is not counted."""
    others = sum(not card.seeks_a_winner for card in finished)
    finished = [card for card in finished if card.seeks_a_winner]
    winners = [card for card in finished if card.verdict.outcome == Outcome.SHIP]
    sure = [card for card in winners if card.verdict.still_supported and not card.verdict.doubts]
    detail = "Finished: a verdict fell, the plan ran out, or the team decided."
    if unsure := len(winners) - len(sure):
        detail = f"Not counted: {counted(unsure, 'win')} in doubt or no longer clear."
    if others:
        detail += f" Left out: {others} that sought no winner."
    if simulated := sum(card.is_simulated for card in finished):
        detail += f" Simulated: {simulated}."
    return Figure(
        label="Won", value=f"{len(sure):,}", unit=f"of {len(finished):,} finished", detail=detail
    )


def _time_taken(finished: Sequence[Card]) -> Figure:
    days = [card.days_to_verdict for card in finished if card.days_to_verdict]
    if not days:
        return Figure(label="Days to decide", value=ABSENT, detail="None has a dated verdict.")
    detail = f"The median of {counted(len(days), 'verdict')}."
    if any(card.days_to_verdict and not card.is_dated for card in finished):
        detail += " Numbered periods count as days."
    return Figure(label="Days to decide", value=f"{round(median(days), 1):g}", detail=detail)


def _shipped(finished: Sequence[Card]) -> Figure:
    """Gains are added up only within one metric."""
    by_metric: dict[tuple[str, str], list[Gain]] = defaultdict(list)
    for card in finished:
        if card.gain:
            by_metric[card.metric, card.gain.unit].append(card.gain)
    label = "Expected gain of those shipped"
    if not by_metric:
        return Figure(label=label, value=ABSENT, detail="No decision names a shipped variant yet.")
    (metric, unit), gains = max(by_metric.items(), key=lambda each: len(each[1]))
    said = [_gains_in(name, own_unit, own) for (name, own_unit), own in by_metric.items()]
    if len(by_metric) > 1:
        more = len(said) - _METRICS_TOLD
        told = [*said[:_METRICS_TOLD], *[f"And {counted(more, 'more metric')}."] * (more > 0)]
        count = sum(map(len, by_metric.values()))
        return Figure(label=label, value=f"{count:,}", unit="shipped", detail=" ".join(told))
    detail = f"{len(gains):,} shipped, at {_mean_lift(gains)} in {metric} on average."
    return Figure(label=label, value=_total(gains), unit=unit, detail=detail)


def _gains_in(metric: str, unit: str, gains: Sequence[Gain]) -> str:
    return f"{metric}: {_total(gains)} {unit or 'on average'}."


def _total(gains: Sequence[Gain]) -> str:
    worths = [each.worth for each in gains if each.worth is not None]
    return rounded(sum(worths)) if worths else _mean_lift(gains)


def _mean_lift(gains: Sequence[Gain]) -> str:
    lifts = [each.lift for each in gains if each.lift is not None]
    return percent(fmean(lifts), signed=True) if lifts else ABSENT

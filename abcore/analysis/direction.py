"""Which way is good, where the plan does not say. Churn must never win by rising."""

from dataclasses import replace
from enum import Enum, auto

from abcore.analysis.measured import Measured
from abcore.messages import InputError, say
from abcore.parsing.words import is_form_of, mentions, words_in
from abcore.plans.metric import Metric
from abcore.plans.plan import Plan
from abcore.schema import vocabulary as words
from abcore.schema.outcome import outcome_name


class Sense(Enum):
    """What a metric's name says of a rise."""

    GOOD = auto()
    BAD = auto()
    UNCLEAR = auto()


def sense_of(metric: Metric, plan: Plan) -> Sense:
    name = outcome_name(metric, plan)
    if not _is_harm(name) and metric.name:
        name = metric.name
    if not _is_harm(name) or _is_turned_around(words_in(name)):
        return Sense.GOOD
    known = (*words.HARM, *words.SLOW, *words.NEUTRAL)
    return Sense.BAD if all(is_form_of(word, known) for word in words_in(name)) else Sense.UNCLEAR


def _is_harm(name: str) -> bool:
    is_a_wait = mentions(name, words.SLOW) and mentions(name, words.UNITS_OF_TIME)
    return is_a_wait or mentions(name, words.HARM)


def _is_turned_around(own: list[str]) -> bool:
    first_harm = next((at for at, word in enumerate(own) if is_form_of(word, words.HARM)), 0)
    is_subtracted = any(word in words.SUBTRACTING for word in own[1:first_harm])
    return is_subtracted or any(word in words.NEGATIONS for word in own)


def directed(plan: Plan, *, may_guess: bool = True) -> Plan:
    """The plan, with lower better for each metric that is plainly a harm."""

    def direction(metric: Metric) -> bool | None:
        sense, said = sense_of(metric, plan), metric.lower_is_better
        if sense is Sense.GOOD:
            return said or None  # Higher is better by default, so there is nothing to record.
        return True if said is None and may_guess and sense is Sense.BAD else said

    metrics = (replace(metric, lower_is_better=direction(metric)) for metric in plan.metrics)
    return replace(plan, metrics=tuple(metrics))


def with_directions(measured: Measured, *, may_guess: bool) -> Measured:
    """A saved experiment is never turned around unasked: it gets a doubt instead."""
    plan, guessed = directed(measured.plan, may_guess=may_guess), dict(measured.guessed)
    said, found = measured.plan.primary.lower_is_better, plan.primary.lower_is_better
    if found and not said:
        guessed["lower_is_better"] = "yes"
    if may_guess and found is None and sense_of(plan.primary, plan) is Sense.UNCLEAR:
        asked = say("which_direction", name=outcome_name(plan.primary, plan))
        remedy = say("which_direction.remedy", asked=asked)
        raise InputError(remedy, choices=["yes", "no"], question=asked.worded())
    return replace(measured, plan=plan, guessed=guessed)

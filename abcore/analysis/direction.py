"""Which way is good, where the plan does not say. Churn must never win by rising."""

from dataclasses import replace
from enum import Enum, auto

from abcore.analysis.aggregates import Aggregates
from abcore.config.metric import Metric
from abcore.config.plan import ResolvedPlan
from abcore.core.messages import InputError, say
from abcore.ingest.cells import is_form_of, mentions, words_in
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.wording import FORMULA, outcome_name
from abcore.metrics.registry import kind_of


class Sense(Enum):
    """What a metric's name says of a rise."""

    GOOD = auto()
    BAD = auto()
    UNKNOWN = auto()


def sense_of(metric: Metric, plan: ResolvedPlan) -> Sense:
    """The wait for a harm is a gain. Any other is a harm, unless SQL hides what is waited for."""
    if not kind_of(metric).sooner_is_better:
        return _sense_of_outcome(metric, plan)
    if _sense_of_outcome(replace(metric, name=None), plan) is Sense.BAD:
        return Sense.GOOD
    outcome = outcome_name(metric, plan)
    is_named_a_gain = mentions(f"{outcome} {metric.name}", words.GAIN)
    may_be_a_harm = mentions(f"{outcome} {metric.name} {metric.table}", words.HARM)
    is_sql = FORMULA in outcome.split() or any(each not in outcome for each in metric.value)
    if may_be_a_harm or (is_sql and not is_named_a_gain):
        return Sense.UNKNOWN
    return Sense.BAD


def _sense_of_outcome(metric: Metric, plan: ResolvedPlan) -> Sense:
    """A name says nothing unless all its words are known: `orders_returned` is no gain."""
    outcome = outcome_name(metric, plan)
    names = [outcome, metric.name or "", metric.table or ""]
    if _is_gain(outcome) and _only_quotes_harms(metric):
        names[1] = ""
    if harm := next(filter(_is_harm, names), None):
        if _is_turned_around(harm):
            return Sense.GOOD
        is_plain = _has_only(harm, (*words.HARM, *words.SLOW, *words.NEUTRAL))
        is_counted = harm is not names[-1] or _has_only(outcome, (*words.NEUTRAL, *words.TAKINGS))
        return Sense.BAD if is_plain and is_counted else Sense.UNKNOWN
    if (metric.delay or kind_of(metric).needs_time) and not outcome:  # It counts users' returns.
        return Sense.GOOD
    if not outcome or _has_only(outcome, words.NEUTRAL):
        names[0] = f"{metric.table or ''} {outcome}"
    return Sense.GOOD if any(map(_is_gain, names[:2])) else Sense.UNKNOWN


def _only_quotes_harms(metric: Metric) -> bool:
    """Whether a name's harms are those that the metric's own SQL takes off or leaves out."""
    in_sql = words_in(" ".join([*metric.value, str(metric.filter or "")]))
    harms = [word for word in words_in(metric.name or "") if is_form_of(word, words.HARM)]
    return bool(harms) and all(word in in_sql for word in harms)


def _has_only(name: str, known: tuple[str, ...]) -> bool:
    return all(is_form_of(word, known) for word in words_in(name))


def _has_unit_of_time(name: str) -> bool:
    """A short unit counts only as a word of its own, since "orders" ends in "s"."""
    longer = [unit for unit in words.UNITS_OF_TIME if len(unit) > 2]
    return mentions(name, longer) or any(word in words.UNITS_OF_TIME for word in words_in(name))


def _is_harm(name: str) -> bool:
    is_a_wait = mentions(name, words.SLOW) and _has_unit_of_time(name)
    return is_a_wait or mentions(name, words.HARM)


def _is_gain(name: str) -> bool:
    """The time that a purchase takes, or the days to one, are none."""
    is_a_time = _has_unit_of_time(name) and (
        not mentions(name, ("day",)) or mentions(name, ("to", "until"))
    )
    is_known = _has_only(name, (*words.GAIN, *words.NEUTRAL, *words.BESIDE_A_GAIN))
    return mentions(name, words.GAIN) and is_known and not is_a_time


def _is_turned_around(name: str) -> bool:
    """Whether a name denies its harm, as "not churned" does and "not found errors" does not."""
    own = words_in(name)
    harm = next((at for at, word in enumerate(own) if is_form_of(word, words.HARM)), 0)
    is_subtracted = any(word in words.SUBTRACTING for word in own[1:harm])
    is_denied = bool(harm) and own[harm - 1] in words.DENIALS
    is_undone = any(word in words.NEGATIONS for word in own[harm + 1 : harm + 2])
    known = (*words.HARM, *words.NEUTRAL, *words.GAIN, *words.NEGATIONS, *words.SUBTRACTING)
    return (is_subtracted or is_denied or is_undone) and _has_only(name, known)


def is_undirected(metric: Metric, plan: ResolvedPlan) -> bool:
    """Whether a rise counts as good although neither the plan nor the name says that it is."""
    return metric.lower_is_better is None and sense_of(metric, plan) is not Sense.GOOD


def called(metric: Metric, plan: ResolvedPlan) -> str:
    """What a question about its direction calls it."""
    written = (
        [*metric.value[:1], *map(str, metric.chosen_rows)]
        if metric.filter or not all(map(str.isidentifier, metric.value))
        else []
    )
    return (
        metric.name
        or ", ".join(written)
        or outcome_name(metric, plan)
        or metric.table
        or "the number of rows"
    )


def directed(plan: ResolvedPlan, *, may_guess: bool = True) -> ResolvedPlan:
    """The plan, with lower better for each metric that is plainly a harm."""

    def direction(metric: Metric) -> bool | None:
        sense, said = sense_of(metric, plan), metric.lower_is_better
        if sense is Sense.GOOD:
            return said or None  # The name says that higher is better, so the plan need not.
        return True if said is None and may_guess and sense is Sense.BAD else said

    metrics = (replace(metric, lower_is_better=direction(metric)) for metric in plan.metrics)
    return replace(plan, metrics=tuple(metrics))


def with_directions(aggregates: Aggregates, *, may_guess: bool) -> Aggregates:
    """A saved experiment is never turned around unasked: it gets a doubt instead."""
    plan, guessed = directed(aggregates.plan, may_guess=may_guess), dict(aggregates.guessed)
    if plan.primary.lower_is_better and not aggregates.plan.primary.lower_is_better:
        guessed["lower_is_better"] = "yes"
    return replace(aggregates, plan=plan, guessed=guessed)


def require_direction(plan: ResolvedPlan) -> None:
    """Ask which way is good for the primary metric, unless that is known."""
    if is_undirected(plan.primary, plan):
        asked = say("which_direction", name=called(plan.primary, plan))
        remedy = say("which_direction.remedy", asked=asked)
        raise InputError(remedy, choices=["no", "yes"], question=asked)

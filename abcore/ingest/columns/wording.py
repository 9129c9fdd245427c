"""The words that say what a metric counts or adds up, from which its direction is judged."""

import re
from collections.abc import Iterator
from dataclasses import replace

from abcore.config.conditions import Condition
from abcore.config.metric import Metric
from abcore.config.plan import AnyPlan
from abcore.config.values import NO_COLUMN, Match
from abcore.core.messages import InputError
from abcore.ingest.cells import ANY, fold, mentions
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.conditions import as_match, clauses_of
from abcore.ingest.syntax import Call, Column, Expression, Node, Number, parse, walk

FORMULA = "formula"
"""This stands for SQL of which nothing can be told. No list of words has it."""
_FOLLOW_THE_FIRST = ("+", "-", "*", "/", ">", ">=", "coalesce", "least", "greatest", "round")


def outcome_name(metric: Metric, plan: AnyPlan) -> str:
    """The words that say what a metric counts or adds up."""
    chosen = filter(None, map(as_match, clauses_of(plan.data.where)))
    said = [label for column, label in chosen if _names_metrics(column)]
    if summary := dict(plan.data.summary):
        return " ".join([*said, summary.get("successes") or summary["mean"]])
    if metric.funnel:
        said.append(metric.funnel.labels[-1])
    if metric.event:
        said += _of_event(metric.event)
    values = [_of_value(name) for name in metric.value[:1] if name != NO_COLUMN]
    if metric.filter:
        said += _of_filter(metric.filter, is_the_outcome=not (values or metric.event))
    return " ".join([*said, *values])


def is_a_measure(metric: Metric, plan: AnyPlan) -> bool:
    """Whether each row measures something that is never 0 and has no total, as a load time."""
    name = outcome_name(metric, plan)
    return (
        bool(metric.value)
        and mentions(name, words.ALWAYS_POSITIVE)
        and not mentions(name, words.TAKINGS)
    )


def with_ranked_rows(metric: Metric, plan: AnyPlan) -> Metric:
    """A percentile of a measure is of rows, since nobody waits for the sum of their load times."""
    if not metric.quantile or metric.quantile_of:
        return metric
    return replace(metric, quantile_of="rows" if is_a_measure(metric, plan) else "users")


def _names_metrics(column: str) -> bool:
    return mentions(column, ("metric", "kpi"))


def _of_event(event: Match) -> list[str]:
    is_a_flag = fold(event.label) in (ANY, "0", "1", "true", "false", "yes", "no")
    said = [event.column] if is_a_flag or mentions(event.column, words.HARM) else []
    return said + {ANY: [], "0": ["no"], "false": ["no"]}.get(fold(event.label), [event.label])


def _of_filter(given: Condition, *, is_the_outcome: bool) -> Iterator[str]:
    """A filter for refunds turns an amount into a harm. One against them does not."""
    for test in clauses_of([given]):
        match = as_match(test)
        tree = test.tree if isinstance(test, Expression) else None
        if isinstance(tree, Call) and tree.name in ("not", "is null") and not is_the_outcome:
            continue
        is_a_harm = mentions(str(match or given), words.HARM)
        if is_the_outcome or is_a_harm or (match and _names_metrics(match.column)):
            yield from _of_event(match) if match else [FORMULA]


def _of_value(written: str) -> str:
    """An expression goes by its first column, where it rises with that: `revenue - cost`."""
    if not re.search(r"[-+*/%<>=(]|^not\s|^case\s", written, re.IGNORECASE):
        return written
    try:
        tree = parse(written, "value").tree
    except InputError:  # It is a column, such as "Revenue (USD)".
        return written
    if match := as_match(Expression(tree, written, "value")):
        return " ".join(_of_event(match))
    first = _first_column(tree)
    is_hyphenated = re.fullmatch(r"\w+(-\w+)+", written)
    if is_hyphenated and not mentions(first or "", (*words.GAIN, *words.HARM)):
        return written
    return first or FORMULA


def _first_column(node: Node) -> str | None:
    if isinstance(node, Column):
        return node.name
    if not isinstance(node, Call) or node.name not in _FOLLOW_THE_FIRST:
        return None
    first, *others = node.arguments
    if node.name == "-":
        return _first_column(first) if others else None
    is_turned = any(map(_may_turn, (each for other in others for each in walk(other))))
    return None if is_turned else _first_column(first)


def _may_turn(node: Node) -> bool:
    """Whether a factor or a term may change what a column means, as -1 or `is_refunded` would."""
    if isinstance(node, Number):
        return node.written.startswith("-")
    if isinstance(node, Call):
        return node.name == "-" and len(node.arguments) == 1
    return mentions(node.name if isinstance(node, Column) else node.text, words.HARM)

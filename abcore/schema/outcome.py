"""Guessing what is to be compared."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

from abcore.messages import InputError, question, say
from abcore.parsing import times
from abcore.parsing.labels import ANY, fold
from abcore.parsing.words import key, mentions
from abcore.plans.metric import Metric
from abcore.plans.plan import AnyPlan
from abcore.plans.values import NO_COLUMN, Match
from abcore.schema import vocabulary as words
from abcore.schema.number_spelling import is_numeric
from abcore.schema.sampled import MOST_COLUMNS_TRIED, free_columns, is_filled, kind_of_dates
from abcore.schema.vocabulary import ranked
from abcore.sources.table import ORIGINS, Table


def outcome_of(table: Table, taken: Collection[str]) -> str | Match | None:
    """The value column, or else the event that counts; None when rows are simply counted."""
    free = free_columns(table, [*taken, *ORIGINS])
    free = [column for column in free if key(column) not in words.ROW_NUMBER]
    named = ranked(free, words.VALUE) or [each for each in free if _names_takings(table, each)]
    is_clear = len(named) == 1 and key(named[0]) not in words.WEAK_VALUE
    if is_clear and not mentions(named[0], words.BESIDE_THE_OUTCOME):
        for column in ranked(free, words.EVENT)[:1]:
            _require_one_event(table, named[0], column)
        return named[0]
    other_roles = ranked(free, words.USER + words.MOMENT + words.ARM + words.EXPERIMENT)
    free = [each for each in free if each not in other_roles and not key(each).endswith("_id")]
    return _by_contents(table, free, named)


def _names_takings(table: Table, column: str) -> bool:
    """Whether a column of numbers is named after money that was taken, as "sales_region" is not."""
    is_blank = not table.present(column)
    return mentions(column, words.TAKINGS) and (is_blank or is_numeric(table, column))


def _by_contents(table: Table, free: Sequence[str], named: list[str]) -> str | Match | None:
    dates = {column: kind_of_dates(table, column) for column in free[:MOST_COLUMNS_TRIED]}
    tried = [column for column, kind in dates.items() if not times.is_epoch(kind)]
    numeric = [column for column in tried if column in named or is_numeric(table, column)]
    events = [
        Match(column, label)
        for column in ranked(free, words.EVENT)[:1]
        for label in table.labels(column, 20)
    ]
    if len(numeric) == 1 and not events:
        return numeric[0]
    if not events:  # A date that only some users have says that something happened to them.
        sparse = [column for column, kind in dates.items() if kind and not is_filled(table, column)]
        events = [Match(column, ANY) for column in sparse]
    if numeric:
        choices = [*dict.fromkeys(named + numeric), *_panels(numeric), *map(str, events)]
        raise question("which_value", option="value", choices=choices)
    if events:
        return _outcome_event(events)
    if unread := [column for column in free if not dates.get(column)]:
        raise question("which_value.or_rows", option="value", choices=[*unread, NO_COLUMN])
    return None


def _outcome_event(events: Sequence[Match]) -> Match | None:
    """In a log of one kind of event, the rows are counted."""
    if len(events) == 1 and events[0].label != ANY:
        return None
    outcomes = [event for event in events if not mentions(event.label, words.EXPOSURE_EVENT)]
    if len(outcomes) == 1:
        return outcomes[0]
    raise question("which_event", option="event", choices=map(str, events))


def _require_one_event(table: Table, value: str, event_column: str) -> None:
    """A column called "value" may hold load times on one event and prices on another."""
    cells = zip(table.sample(event_column), table.sample(value), strict=True)
    labels = sorted({fold(label) for label, text in cells if re.search("[1-9]", text)} - {""})
    if len(labels) > 1:
        asked = say("which_valued_event", column=value)
        raise InputError(
            say("which_valued_event.remedy", option="event", asked=asked, labels=labels),
            choices=[str(Match(event_column, label)) for label in labels],
            question=asked,
            implies={"value": value},
        )


def _panels(columns: Sequence[str]) -> list[str]:
    """Columns that differ only by a number, which may be one measure in each period."""
    by_stem = defaultdict(list)
    for column in columns:
        if len(re.findall(r"\d+", column)) == 1 and not mentions(column, words.RETENTION):
            by_stem[re.sub(r"\d+", "#", column)].append(column)
    return [",".join(alike) for alike in by_stem.values() if _are_periods(alike)]


def _are_periods(columns: Sequence[str]) -> bool:
    """Periods are evenly spaced, as days 1, 7 and 30 are not."""
    numbers = [int(re.findall(r"\d+", column)[0]) for column in columns]
    steps = {after - before for before, after in pairwise(numbers)}
    return steps == {1} or (len(steps) == 1 and len(columns) > 2)


def outcome_name(metric: Metric, plan: AnyPlan) -> str:
    """The words that say what a metric counts or adds up."""
    said = [label for column, label in plan.data.where if mentions(column, ("metric", "kpi"))]
    if summary := dict(plan.data.summary):
        return " ".join([*said, summary.get("successes") or summary["mean"]])
    if metric.funnel:
        said.append(metric.funnel.labels[-1])
    if event := metric.event:
        is_a_flag = fold(event.label) in (ANY, "0", "1", "true", "false", "yes", "no")
        if is_a_flag or mentions(event.column, words.HARM):
            said.append(event.column)
        said += {ANY: [], "0": ["no"], "false": ["no"]}.get(fold(event.label), [event.label])
    return " ".join([*said, *(name for name in metric.value[:1] if name != NO_COLUMN)])

"""Guessing what is to be compared."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from abcore.messages import InputError, question, say
from abcore.parsing.labels import fold
from abcore.plans.values import NO_COLUMN, Match
from abcore.schema import vocabulary as words
from abcore.schema.guess import MOST_COLUMNS_TRIED, holds_dates
from abcore.schema.number_spelling import is_numeric
from abcore.schema.vocabulary import key, ranked
from abcore.sources.table import FILE_COLUMN, Table


def outcome_of(table: Table, taken: Collection[str]) -> str | Match | None:
    """The value column, or else the event that counts; None when rows are simply counted."""
    free = [column for column in table.columns if column not in (*taken, FILE_COLUMN)]
    free = [column for column in free if key(column) not in words.ROW_NUMBER]
    named = ranked(free, words.VALUE)
    named = named or [each for each in free if re.search("revenue|sales|amount|spend", key(each))]
    if len(named) == 1 and key(named[0]) not in words.WEAK_VALUE:
        for column in ranked(free, words.EVENT)[:1]:
            _require_one_event(table, named[0], column)
        return named[0]
    other_roles = ranked(free, words.USER + words.MOMENT + words.ARM + words.EXPERIMENT)
    free = [each for each in free if each not in other_roles and not key(each).endswith("_id")]
    return _by_contents(table, free, named)


def _by_contents(table: Table, free: Sequence[str], named: list[str]) -> str | Match | None:
    tried = free[:MOST_COLUMNS_TRIED]
    numeric = [column for column in tried if column in named or is_numeric(table, column)]
    events = [
        Match(column, label)
        for column in ranked(free, words.EVENT)[:1]
        for label in table.labels(column, 20)
    ]
    if len(numeric) == 1 and not events:
        return numeric[0]
    if numeric:
        choices = [*dict.fromkeys(named + numeric), *_panels(numeric), *map(str, events)]
        raise question("which_value", option="value", choices=choices)
    if len(events) > 1:
        outcomes = [event for event in events if not words.EXPOSURE_EVENT.search(key(event.label))]
        if len(outcomes) == 1:
            return outcomes[0]
        raise question("which_event", option="event", choices=map(str, events))
    if not events and (unread := [column for column in free if not holds_dates(table, column)]):
        raise question("which_value.or_rows", option="value", choices=[*unread, NO_COLUMN])
    return None


def _require_one_event(table: Table, value: str, event_column: str) -> None:
    """A column called "value" may hold load times on one event and prices on another."""
    cells = zip(table.sample(event_column), table.sample(value), strict=True)
    labels = sorted({fold(label) for label, text in cells if re.search("[1-9]", text)} - {""})
    if len(labels) > 1:
        asked = say("which_valued_event", column=value)
        raise InputError(
            say("which_valued_event.remedy", option="event", asked=asked, labels=labels),
            choices=[str(Match(event_column, label)) for label in labels],
            question=asked.worded(),
            implies={"value": value},
        )


def _panels(columns: Sequence[str]) -> list[str]:
    """Columns that differ only by a number, which may be one measure over time."""
    by_stem = defaultdict(list)
    for column in columns:
        by_stem[re.sub(r"\d+", "#", column)].append(column)
    return [",".join(alike) for alike in by_stem.values() if len(alike) > 1]

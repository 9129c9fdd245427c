"""Guessing which of the assignments' columns says when a user entered."""

from collections.abc import Collection

from abcore.messages import question
from abcore.parsing import times
from abcore.parsing.words import key, mentions
from abcore.plans.values import NO_COLUMN
from abcore.schema import vocabulary as words
from abcore.schema.sampled import (
    MOST_COLUMNS_TRIED,
    free_columns,
    holds_dates,
    is_filled,
    labels_in,
)
from abcore.schema.time_spelling import rough_ticks, time_kind
from abcore.sources.table import Table


def exposure_column(
    table: Table, events: Table, events_time: str, taken: Collection[str]
) -> str | None:
    free = [each for each in free_columns(table, taken) if not mentions(each, words.AFTER_ENTRY)]
    is_numbered = time_kind(events, events.sample(events_time)) == times.NUMBERED

    def is_a_time(column: str) -> bool:
        kind = time_kind(table, table.sample(column))
        return bool(kind) and (kind == times.NUMBERED) == is_numbered

    worded = [column for column in free if mentions(column, words.EXPOSING)]
    for column in filter(is_a_time, [*words.ranked(free, words.EXPOSURE_TIME), *worded]):
        return column
    plain = words.ranked(free, [key(events_time), *words.PLAIN_TIME])
    plain = [column for column in plain if time_kind(table, table.sample(column))]
    if is_numbered or (plain and len(labels_in(table, plain[0])) > 1):
        return next(iter(plain), None)

    dated = [column for column in free[:MOST_COLUMNS_TRIED] if holds_dates(table, column)]
    dated = [each for each in dated if len(table.present(each)) > len(table.sample(each)) / 2]
    if dated:  # A date that mostly lies before the log begins is a trait, such as a birthday.
        begins = _quantile(events, events_time, 0.001)
        dated = [column for column in dated if _quantile(table, column, 0.75) > begins]
    if len(dated) > 1 or any(_may_be_something_else(table, column) for column in dated):
        raise question("which_exposure", option="exposure_time", choices=[*dated, NO_COLUMN])
    return next(iter(dated or plain), None)


def _may_be_something_else(table: Table, column: str) -> bool:
    """One date for everyone may be that of the export."""
    has_another_name = words.may_date_a_trait(column) or mentions(column, words.OF_AN_OUTCOME)
    return has_another_name or not is_filled(table, column) or len(labels_in(table, column)) == 1


def _quantile(table: Table, column: str, share: float) -> float:
    """Give a quantile of the column's times, from the part in which it is earliest."""
    kind = time_kind(table, table.sample(column)) or times.DATES
    found = []
    for part in table.parts:
        ticks = rough_ticks(part.cell(column), kind)
        found += part.query(f"SELECT approx_quantile({ticks}, {share}) {part.sound_rows}")
    return float(min((each for (each,) in found if each is not None), default=0))

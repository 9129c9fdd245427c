"""Guessing which of the assignments' columns says when a user entered."""

from collections.abc import Collection

from abcore.messages import question
from abcore.parsing import times
from abcore.parsing.words import key, mentions
from abcore.plans.values import NO_COLUMN
from abcore.schema import vocabulary as words
from abcore.schema.sampled import MOST_COLUMNS_TRIED, free_columns, holds_dates, is_filled
from abcore.schema.time_spelling import rough_ticks, time_kind
from abcore.sources.table import Table


def exposure_column(
    table: Table, events: Table, events_time: str, taken: Collection[str]
) -> str | None:
    free = free_columns(table, taken)
    events_kind = time_kind(events, events.sample(events_time))

    def is_like_the_events(column: str) -> bool:
        kind = time_kind(table, table.sample(column))
        return bool(kind) and (kind == times.NUMBERED) == (events_kind == times.NUMBERED)

    worded = [column for column in free if mentions(column, words.EXPOSING)]
    named = [*words.ranked(free, words.EXPOSURE_TIME), *filter(is_like_the_events, worded)]
    named += words.ranked(free, [key(events_time), *words.PLAIN_TIME])
    for column in named:
        if time_kind(table, table.sample(column)):
            return column
    if events_kind == times.NUMBERED:
        return None
    dated = [column for column in free[:MOST_COLUMNS_TRIED] if holds_dates(table, column)]
    dated = [column for column in dated if is_filled(table, column)]
    if dated:  # A date that mostly lies before the log begins is a trait, such as a birthday.
        begins = _quantile(events, events_time, 0.001)
        dated = [column for column in dated if _quantile(table, column, 0.75) >= begins]
    if len(dated) > 1 or any(map(words.may_date_a_trait, dated)):
        raise question("which_exposure", option="exposure_time", choices=[*dated, NO_COLUMN])
    return next(iter(dated), None)


def _quantile(table: Table, column: str, share: float) -> float:
    """Of the column's times, in the part where it is earliest."""
    kind = time_kind(table, table.sample(column)) or times.DATES
    found = []
    for part in table.parts:
        ticks = rough_ticks(part.cell(column), kind)
        found += part.query(f"SELECT approx_quantile({ticks}, {share}) {part.sound_rows}")
    return float(min((each for (each,) in found if each is not None), default=0))

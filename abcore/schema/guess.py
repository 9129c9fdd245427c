"""Guessing the user and time columns, from their names and the first rows."""

import re
from collections.abc import Collection, Sequence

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
    share_with_several,
)
from abcore.schema.time_spelling import time_kind
from abcore.schema.trackers import tracker_of
from abcore.schema.vocabulary import ranked
from abcore.sources.table import ORIGINS, Table

_FEWEST_IDS = 11


def user_columns(table: Table, arm: str | None, taken: Collection[str]) -> tuple[str, ...]:
    """Guess the columns of the user's id. There are none if no column looks like an id."""
    free = free_columns(table, taken)
    rows = len(table.sample(table.columns[0]))
    arms = table.sample(arm) if arm else [""] * rows
    named = ranked(free, [*tracker_of(table).user, *words.USER])
    named = [column for column in named if len(table.present(column)) >= 0.99 * rows] or named
    others = [column for column in free if column not in named and _is_id(table, column, arms)]
    if not named:
        if len(others) > 1 or any(mentions(column, words.VISIT) for column in others):
            raise question("which_user", option="user", choices=[*others, NO_COLUMN])
        return tuple(others)
    user = named[0]
    may_number_rows = key(user) in ("id", "uuid") and len(labels_in(table, user)) == rows
    if may_number_rows:
        repeating = [each for each in (*named[1:], *others) if len(labels_in(table, each)) < rows]
        if repeating:
            raise question("which_user", option="user", choices=[*repeating, user])
    site = _site_column(table, user, arms, free)
    return (site, user) if site else (user,)


def could_be_ids(table: Table, taken: Collection[str]) -> list[str]:
    """What to offer when no column is named like an id."""
    fewest = min(_FEWEST_IDS, table.rows // 4)
    return [
        column
        for column in free_columns(table, taken)
        if len(labels_in(table, column)) >= fewest
        and not ranked([column], words.VALUE)
        and not any(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", text) for text in table.sample(column))
    ]


def _is_id(table: Table, column: str, arms: Sequence[str]) -> bool:
    return (
        key(column).endswith(("_id", "_uuid", "_key", "_hash", "email"))
        and len(labels_in(table, column)) > 2
        and share_with_several(table.sample(column), arms) < 0.05
    )


def _site_column(table: Table, user: str, arms: Sequence[str], free: Sequence[str]) -> str | None:
    """Where many ids are in several arms, the site that makes each of them one user."""
    ids = table.sample(user)
    if share_with_several(ids, arms) <= 0.1:
        return None
    for site in (column for column in free if key(column) in words.SITE):
        with_site = list(zip(table.sample(site), ids, strict=True))
        if not share_with_several(with_site, arms):
            return site
    return None


def time_column(
    table: Table,
    user: Sequence[str],
    taken: Collection[str],
    *,
    is_summary: bool = False,
    needs_outcome: bool = False,
) -> str | None:
    free = free_columns(table, [*taken, *ORIGINS])
    kinds = {column: time_kind(table, table.sample(column)) for column in ranked(free, words.TIME)}
    named = [column for column, kind in kinds.items() if kind not in (None, times.NUMBERED)]
    if named and key(named[0]) != "created_at":
        return named[0]
    unnamed = [column for column in free[:MOST_COLUMNS_TRIED] if holds_dates(table, column)]
    dated = list(dict.fromkeys(named + unnamed))
    # A date that many rows lack is that of an outcome, if there is a better time or no other use.
    filled = [column for column in dated if is_filled(table, column)]
    if filled or (needs_outcome and dated == free):
        dated = filled
    numbered = [column for column, kind in kinds.items() if kind == times.NUMBERED]
    numbered = [column for column in numbered if is_summary or _is_period(table, column, user)]
    unreadable = [
        column for column, kind in kinds.items() if not kind and _has_digits(table, column)
    ]
    if dated:
        is_doubtful = bool(len(dated) > 1 or numbered or words.may_date_a_trait(dated[0]))
    else:
        is_doubtful = bool(unreadable and not numbered)
    if is_doubtful:
        choices = [*numbered, *dated, *unreadable, NO_COLUMN]
        raise question("which_time", option="time", choices=choices)
    return next(iter(dated + numbered), None)


def _is_period(table: Table, column: str, user: Sequence[str]) -> bool:
    """Small numbers under "time" or "visit" may be a duration. In a panel they are periods."""
    if key(column) in ("day", "week", "period", "look"):
        return True
    ids = table.sampled_users(user)
    is_panel = len(set(ids)) < len(ids)
    return is_panel and all(re.fullmatch(r"\D*\d+(\.0)?", text) for text in table.present(column))


def _has_digits(table: Table, column: str) -> bool:
    return bool(re.search(r"\d", "".join(table.present(column)[:20])))

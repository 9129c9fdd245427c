"""Guessing the user, time, exposure and outcome columns, from their names and their contents."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

from abcore.config.values import NO_COLUMN, Match
from abcore.core.messages import InputError, question, say
from abcore.ingest import times
from abcore.ingest.cells import ANY, fold, key, mentions
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.sample import (
    MOST_COLUMNS_TRIED,
    free_columns,
    holds_dates,
    is_filled,
    kind_of_dates,
    labels_in,
    share_with_several,
)
from abcore.ingest.columns.spelling import is_numeric, rough_ticks, time_kind
from abcore.ingest.columns.vocabulary import ranked, tracker_of
from abcore.ingest.sources.table import ORIGINS, Table

# Guessing the user and time columns, from their names and the first rows.

_FEWEST_IDS = 11


def user_columns(table: Table, arm: str | None, taken: Collection[str]) -> tuple[str, ...]:
    """Guess the columns of the user's id. There are none if no column looks like an id."""
    free = free_columns(table, taken)
    rows = len(table.sample(table.columns[0]))
    arms = table.sample(arm) if arm else [""] * rows
    named = ranked(free, [*tracker_of(table).user, *words.USER])
    named = [column for column in named if len(table.present(column)) >= 0.99 * rows] or named
    pair = words.trackers_ids(table)
    if pair and named and _changes_at_login(table, named[0], pair[0]):
        named = [pair[0]]
    others = [column for column in free if column not in named and _is_id(table, column, arms)]
    if not named:
        if len(others) > 1 or any(mentions(column, words.VISIT) for column in others):
            raise question("which_user", option="user", choices=[*others, NO_COLUMN])
        tried = free[:MOST_COLUMNS_TRIED] if not others else []
        if recurring := [column for column in tried if _recurs_in_one_arm(table, column, arms)]:
            raise question("which_user.or_rows", option="user", choices=[*recurring, NO_COLUMN])
        return tuple(others)
    user = named[0]
    may_number_rows = key(user) in ("id", "uuid") and len(labels_in(table, user)) == rows
    if may_number_rows:
        repeating = [each for each in (*named[1:], *others) if len(labels_in(table, each)) < rows]
        if repeating:
            raise question("which_user", option="user", choices=[*repeating, user])
    site = _site_column(table, user, arms, free)
    return (site, user) if site else (user,)


def _changes_at_login(table: Table, column: str, anonymous: str) -> bool:
    """Whether an id is a visitor's before a login and another after, as Mixpanel's own is."""
    if not ranked([column], ["distinct_id"]):
        return False
    cells = zip(table.sample(anonymous), table.sample(column), strict=True)
    return any(visitor and own in (visitor, f"$device:{visitor}") for visitor, own in cells)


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


def _recurs_in_one_arm(table: Table, column: str, arms: Sequence[str]) -> bool:
    """Whether many values come back, and each keeps its arm, as the ids of a panel do."""
    cells = table.sample(column)
    counts = Counter(cells)
    rows = [
        (cell, arm)
        for cell, arm in zip(cells, arms, strict=True)
        if cell and arm and counts[cell] > 1
    ]
    arm_of = dict(rows)
    sizes = sorted(Counter(arm_of.values()).values())
    if len(sizes) < 2 or sizes[-2] < _FEWEST_IDS or len(rows) < len(cells) / 2:
        return False
    values, labels = zip(*rows, strict=True)
    return share_with_several(values, labels) < 0.05 and not holds_dates(table, column)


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


# Guessing which of the assignments' columns says when a user entered.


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


def flat_exposure(table: Table, stated: str | None, time: str | None) -> str | None:
    """Find the column of a log that says when users entered, beside its events' own times."""
    if stated:
        return None if fold(stated) == NO_COLUMN else table.find(stated, "exposure_time")
    dated = [
        each
        for each in table.columns[:MOST_COLUMNS_TRIED]
        if words.ranked([each], words.EXPOSURE_TIME)
    ]
    for column in (each for each in dated if each != time and holds_dates(table, each)):
        others = [
            each
            for each in free_columns(table, dated)[:MOST_COLUMNS_TRIED]
            if holds_dates(table, each)
        ]
        is_beside_events = time in others if time else bool(words.ranked(others, words.MOMENT))
        if is_beside_events and words.ranked(table.columns, words.USER):
            return column
    return None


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


# Guessing what is to be compared.


def outcome_of(table: Table, taken: Collection[str]) -> str | Match | None:
    """The value column, or else the event that counts; None when rows are simply counted."""
    free = free_columns(table, [*taken, *ORIGINS])
    free = [column for column in free if key(column) not in words.ROW_NUMBER]
    lifetime = tracker_of(table).lifetime
    free = [column for column in free if key(column.split(".")[0]) not in lifetime]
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

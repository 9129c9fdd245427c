"""From one shard's rows to its users and their outcomes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abcore.config.metric import Quantity, Timing
from abcore.core.arrays import Bools, Floats, Ints, Keys, sorting_order
from abcore.core.shards import Rows
from abcore.core.timeline import FROM_THE_START, NEVER, SECOND, Clock, clock_of, period_of
from abcore.ingest.rows.account import parts_at, tables_of
from abcore.ingest.rows.links import LINKED_LATER
from abcore.ingest.rows.membership import (
    FOOTER,
    NO_ARM,
    TINY,
    Chosen,
    Exposures,
    Groups,
    Pivot,
    chosen,
    numbered_keys,
    numbered_users,
    pivoted,
)
from abcore.ingest.rows.scan import BLANK, of_real_rows
from abcore.ingest.rows.tally import (
    Tally,
    exact_repeats,
    has_event_id,
    hash_of,
    repeats_across_files,
)
from abcore.ingest.sources.workspace import Reason
from abcore.metrics.events import Events
from abcore.stats.kernel import total_by_slot
from abcore.stats.traffic import Entries


@dataclass(frozen=True, kw_only=True)
class EntryRules:
    """What every shard must know to treat its users as the others do."""

    arms: Groups
    labels: Mapping[str, Groups]
    """Each scanned column of labels has its groups."""
    slots: Mapping[Quantity, tuple[str, ...]]
    """The columns that hold each quantity. The first is the primary outcome."""
    grain: str
    timezone: str
    start: int
    """The experiment starts at this time, in ticks."""
    began: int
    """Rows before these ticks are users' history."""
    drop_duplicates: Mapping[int, bool | None]
    """This is what the plan says of duplicates, by a table's number.

    The tuples below number tables too.
    """
    stacked: tuple[int, ...]
    """Their files may overlap."""
    shared_keys: tuple[int, ...]
    """These are the keys of rounded ids that stand for several users."""
    date_only: tuple[int, ...]
    """Their outcomes have no time of day, so an exposure counts from the start of its day."""
    outcome_tables: tuple[int, ...] = ()
    """These are the tables of events, if the arms come from a table of their own."""
    attributes: tuple[int, ...] = ()
    """These have one row a user."""
    choosing_users: tuple[int, ...] = ()
    """These tables of attributes have filters. A user counts only with a row that passes."""
    excluded: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    """The users who have these keys are left out of the experiment."""
    excluded_from: Mapping[int, tuple[Quantity, Keys]] = field(default_factory=dict)
    """A further metric that leaves users out has its place here, with its trait and their keys."""
    keys_of_slots: Mapping[str, str] = field(default_factory=dict)
    """Each column that counts once per key has the column of that key."""
    grace: int = 0
    """A row that comes up to so many ticks before its user's exposure counts as of that moment."""
    pivot: Pivot | None = None
    keeps_first_arm: bool = True
    """Whether a user who is seen in several arms stays in the first, instead of being left out."""
    lists_rows: bool = False
    """Whether to keep the places of the rows on which the result depends."""

    @property
    def clock(self) -> Clock:
        return clock_of(self.timezone)


@dataclass(frozen=True, kw_only=True)
class _Membership:
    """Each user's arm and entry, and where each row stands against them."""

    units: Exposures
    """These are the exposures of what was randomised: the users, or their clusters."""
    cluster: Ints | None
    """This and the next two fields have an entry for each user."""
    entry: Ints
    key: Ints
    user: Ints
    """This and the fields below have an entry for each row."""
    counts_from: Ints
    is_early: Bools
    """This marks the rows before the start of the experiment."""
    is_before: Bools
    """This marks the rows before that start, or before the user's entry."""

    def by_user(self, by_unit: NDArray[Any], otherwise: int) -> NDArray[Any]:
        """A user who was never exposed takes nothing from the cluster."""
        if self.cluster is None:
            return by_unit
        return np.where(self.entry < NEVER, by_unit[self.cluster], otherwise).astype(by_unit.dtype)


def resolve_users(rules: EntryRules, rows: Rows) -> tuple[Events, Tally]:
    """A shard's users with their events, and what they add to the account of the whole log."""
    tally = Tally.empty(len(rules.arms.names))
    if rules.pivot:
        rows = pivoted(rules.pivot, rules.arms, rules.outcome_tables, rows)
    rows, arm = _without_invalid_rows(rules, rows, tally)
    found = _membership(rules, rows, arm)
    if rules.grace:
        time, entry = rows["time"], found.entry[found.user]
        is_late = found.is_before & (entry < NEVER) & (time >= entry - rules.grace)
        rows = rows | {"time": np.where(is_late & (arm == BLANK), entry, time)}
        found = _membership(rules, rows, arm)
    for slot, key in rules.keys_of_slots.items():
        rows = rows | {slot: _once_per_key(rows[slot], rows[key], found.user, rows["time"])}
    return _events(rules, found, rows, tally), tally


def _once_per_key(values: Floats, key: Floats, user: Ints, time: Ints) -> Floats:
    """Keep the number of each user's first row with a key. A row without a key always counts."""
    keyed = np.flatnonzero(~np.isnan(values) & ~np.isnan(key))
    group, groups = numbered_users(hash_of([user[keyed], key[keyed]]))
    earliest = np.full(groups, NEVER)
    np.minimum.at(earliest, group, time[keyed])
    is_earliest = time[keyed] == earliest[group]
    first = np.full(groups, len(values))
    np.minimum.at(first, group[is_earliest], keyed[is_earliest])
    once = values.copy()
    once[keyed] = np.nan
    once[first] = values[first]
    return once


def _events(rules: EntryRules, found: _Membership, rows: Rows, tally: Tally) -> Events:
    arm_of_unit = found.units.first_arm if rules.keeps_first_arm else found.units.only_arm
    arm = found.by_user(arm_of_unit, NO_ARM)
    is_member = arm != NO_ARM
    outcomes = _outcome_rows(found, is_member, rows, tally)
    outcomes, period = _by_user_and_period(rules, outcomes, found.user, rows["time"])
    events = Events(
        arm=arm[is_member],
        entry=found.entry[is_member],
        key=found.key[is_member],
        traits={q: each[is_member] for q, each in _traits(rules, found, rows).items()},
        cluster=None if found.cluster is None else found.cluster[is_member],
        user=(is_member.cumsum() - 1).astype(np.int32)[found.user[outcomes]],
        time=rows["time"][outcomes],
        timezone=rules.timezone,
        is_repeat=rows["is_repeat"][outcomes] if "is_repeat" in rows else None,
        values={
            quantity: _end_to_end([rows[slot].take(outcomes) for slot in slots])
            for quantity, slots in rules.slots.items()
            if quantity.timing is Timing.OUTCOME
        },
    )
    _tally_users(tally, found, is_member, rows)
    for place, (quantity, _) in rules.excluded_from.items():
        _tally_excluded(tally, place, events.arm[events.traits[quantity] > 0])
    if "link" in rows:
        _tally_links(tally, rules, found, is_member, rows)
    if rules.lists_rows:
        looks_back = bool(
            events.traits or rules.keys_of_slots or "link" in rows or found.cluster is not None
        )
        is_needed = is_member[found.user] & (looks_back | ~found.is_before)
        tally.needed_places.append(rows["place"][is_needed])
    if rules.outcome_tables:
        has_row = np.zeros(len(is_member), bool)
        has_row[found.user[np.isin(tables_of(rows["place"]), rules.outcome_tables)]] = True
        tally.without_rows = int((is_member & ~has_row).sum())
    tally.users = np.bincount(events.arm, minlength=len(tally.users))
    entry_of_unit = found.units.entry
    is_first_row = events.time == found.counts_from[outcomes]
    panel_periods = len(next(iter(rules.slots.values())))
    if panel_periods > 1:
        events = _lengthened(events, panel_periods)
        entry_of_unit = np.full(len(entry_of_unit), SECOND)
    else:
        _tally_times(tally, rules, events.time, period, rows["place"], outcomes)
    tally.entries = _entries(rules, entry_of_unit, arm_of_unit)
    if (events.entry == FROM_THE_START).any():
        appeared = np.full(found.units.count, NEVER)
        unit = found.user if found.cluster is None else found.cluster[found.user]
        np.minimum.at(appeared, unit[outcomes], rows["time"][outcomes])
        tally.appearances = _entries(rules, appeared, arm_of_unit)
    _tally_values(tally, events, is_first_row)
    if "is_twin" in rows:  # An inner join has lost the users who did nothing.
        has_acted = total_by_slot(
            found.user, rows[next(iter(rules.slots.values()))[0]] > 0, arm.shape
        )
        tally.enter_by_outcome = bool(has_acted[is_member].all())
        tally.blanks[:] = 0
    return events


def _end_to_end(columns: list[Floats]) -> Floats:
    return columns[0] if len(columns) == 1 else np.concatenate(columns)


def _tally_excluded(tally: Tally, place: int, arms: Ints) -> None:
    counts = np.bincount(arms[arms >= 0]).tolist()
    tally.excluded.update({(place, arm): users for arm, users in enumerate(counts)})


def _tally_links(
    tally: Tally, rules: EntryRules, found: _Membership, is_member: Bools, rows: Rows
) -> None:
    brought = np.flatnonzero((rows["link"] > 0) & is_member[found.user])
    user, is_timed = found.user[brought], rows["time"][brought] != FROM_THE_START
    is_outcome = is_timed & ~found.is_before[brought]
    tally.linked_rows = int(is_outcome.sum())
    tally.linked_users = int(np.count_nonzero(np.bincount(user[is_outcome])))
    is_described = np.isin(tables_of(rows["place"][brought]), rules.attributes)
    is_unused = (rows["link"][brought] == LINKED_LATER) & (is_described | found.is_before[brought])
    tally.known_later = int(np.count_nonzero(np.bincount(user[is_unused])))


def _by_user_and_period(
    rules: EntryRules, rows: Chosen, user: Ints, time: Ints
) -> tuple[Ints, Ints]:
    """Put some rows in the order that every metric needs. Returns them with their periods."""
    period = period_of(rules.clock.ticks(time[rows]), rules.grain)
    since_first = period - period.min(initial=NEVER)
    order = sorting_order(user[rows] << int(since_first.max(initial=0)).bit_length() | since_first)
    return order if isinstance(rows, slice) else rows[order], period[order]


def _entries(rules: EntryRules, time: Ints, arm: Ints) -> Entries:
    counts = chosen((arm != NO_ARM) & (time < NEVER))
    ticks = rules.clock.ticks(time[counts])
    return Entries.of(ticks, arm[counts], arms=len(rules.arms.names), grain=rules.grain)


def _tally_users(tally: Tally, found: _Membership, is_member: Bools, rows: Rows) -> None:
    is_multiply_exposed = found.by_user(found.units.is_multiply_exposed, False)
    tally.in_several_arms = int((is_multiply_exposed & ~is_member).sum())
    tally.kept_in_first_arm = int((is_multiply_exposed & is_member).sum())
    if is_multiply_exposed.any():
        tally.moves = found.units.moves(len(tally.users))
    if found.cluster is None:
        return
    is_shared = np.bincount(found.cluster[found.entry < NEVER], minlength=found.units.count) > 1
    tally.shared_clusters = int(is_shared.sum())
    tally.mixed_clusters = int((is_shared & found.units.is_multiply_exposed).sum())
    tally.without_cluster = int(is_member[np.unique(found.user[rows["cluster"] < 0])].sum())


def _without_invalid_rows(rules: EntryRules, rows: Rows, tally: Tally) -> tuple[Rows, Ints]:
    """The rows, and their arms, less tiny arms, shared ids, excluded users and dropped repeats."""
    arm = rules.arms.of_label.take(rows["arm"])
    reason = np.zeros(len(arm), np.uint8)
    if (arm < BLANK).any():
        reason[arm == TINY], reason[arm == FOOTER] = Reason.TINY_ARM, Reason.FOOTER
    rows = _with_repeats_marked(rules, rows, reason, tally)
    if rules.attributes:
        _by_attributes(rules, rows, reason, tally)
    if rules.shared_keys:
        reason[np.isin(rows["key"], np.array(rules.shared_keys, np.uint64))] = Reason.ROUNDED_ID
    if len(rules.excluded):
        _leave_users_out(rules, rows, arm, reason, tally)
    if not reason.any():
        return rows, arm
    tally.ledger.enter(of_real_rows(reason, rows), rows["place"])
    kept = reason == 0
    return {name: column[kept] for name, column in rows.items()}, arm[kept]


def _leave_users_out(rules: EntryRules, rows: Rows, arm: Ints, reason: Ints, tally: Tally) -> None:
    """Give the excluded users' rows their reason, and count those users by arm."""
    user, keys = numbered_keys(rows["key"])
    own = np.flatnonzero(np.isin(keys, rules.excluded)[user] & (reason == 0))
    reason[own] = Reason.EXCLUDED_USER
    theirs = {name: rows[name][own] for name in ("key", "time", "place")}
    _tally_excluded(tally, 0, _membership(rules, theirs, arm[own]).units.first_arm)


def _with_repeats_marked(rules: EntryRules, rows: Rows, reason: Ints, tally: Tally) -> Rows:
    """Give a reason to the repeats that are dropped, and mark those that the plan leaves open."""
    repeats = exact = exact_repeats(rows)
    if rules.stacked:
        repeats = np.union1d(repeats, repeats_across_files(rows, rules.stacked))
    if not len(repeats):
        return rows
    tally.repeating_parts = set(np.unique(parts_at(rows["place"][repeats])).tolist())
    table = tables_of(rows["place"][repeats])

    def is_told(answer: bool | None) -> Bools:
        return np.isin(
            table, [own for own, said in rules.drop_duplicates.items() if said is answer]
        )

    is_resent = has_event_id(rows, repeats) & np.isin(repeats, exact) & ~is_told(False)
    is_dropped = is_resent | is_told(True)
    reason[repeats[is_dropped]] = Reason.DUPLICATE
    tally.resent, tally.kept_duplicates = int(is_resent.sum()), int((~is_dropped).sum())
    is_repeat = np.zeros(len(reason), bool)
    is_repeat[repeats[~is_dropped & is_told(None)]] = True
    return rows | {"is_repeat": is_repeat}


def _by_attributes(rules: EntryRules, rows: Rows, reason: Ints, tally: Tally) -> None:
    """Note users who are listed twice, and give those outside the filters their reason."""
    table = tables_of(rows["place"])
    link = rows.get("link", np.zeros(len(table), np.int8))
    for number in rules.attributes:
        is_own = table == number
        keys, counts = np.unique(rows["key"][is_own & (link == 0)], return_counts=True)
        if len(twice := keys[counts > 1]):
            tally.listed_twice[number] = len(twice), int(twice[0])
        if number in rules.choosing_users:
            reason[~np.isin(rows["key"], rows["key"][is_own])] = Reason.FILTERED
            if (link[is_own] == LINKED_LATER).any():
                tally.chosen_by_link.add(number)


def _membership(rules: EntryRules, rows: Rows, arm: Ints) -> _Membership:
    """A user enters at the first row that has an arm."""
    user, keys = numbered_keys(rows["key"])
    count, time = len(keys), rows["time"]
    is_early = (time < rules.clock.instants(np.array(rules.start))) & (time != FROM_THE_START)
    exposed = chosen((arm != BLANK) & ~is_early)
    units = users = Exposures(count=count, unit=user[exposed], arm=arm[exposed], time=time[exposed])
    cluster = None
    if "cluster" in rows:
        by_row, clusters = numbered_users(rows["cluster"])
        units = replace(users, count=clusters, unit=by_row[exposed])
        cluster = np.zeros(count, np.intp)
        cluster[user] = by_row
    counts_from = users.entry.take(user)
    if rules.date_only:
        by_day = rules.clock.midnight_before(users.entry).take(user)
        counts_from = np.where(
            np.isin(tables_of(rows["place"]), rules.date_only), by_day, counts_from
        )
    return _Membership(
        units=units,
        cluster=cluster,
        entry=users.entry,
        key=keys,
        user=user,
        counts_from=counts_from,
        is_early=is_early,
        is_before=((time < counts_from) & (time != FROM_THE_START)) | is_early,
    )


def _outcome_rows(found: _Membership, is_member: Bools, rows: Rows, tally: Tally) -> Chosen:
    """Members' rows from their entry on. An assignment without a time is used, but no outcome."""
    has_time = rows["time"] != FROM_THE_START
    is_real = ~rows["is_twin"] if "is_twin" in rows else np.ones(len(has_time), bool)
    if is_member.all() and not found.is_before.any():
        tally.used = int(is_real.sum())
        return chosen(has_time)
    multiply_exposed = Reason.MULTIPLE_ARMS if found.cluster is None else Reason.MIXED_CLUSTER
    stranger = np.where(found.entry == NEVER, int(Reason.NO_ARM), int(multiply_exposed))
    by_user = np.where(is_member, 0, stranger)[found.user]
    reason = np.select(
        [found.is_early, by_user > 0, found.is_before],
        [int(Reason.BEFORE_START), by_user, int(Reason.BEFORE_EXPOSURE)],
    )
    tally.ledger.enter(of_real_rows(reason, rows), rows["place"])
    tally.used = int(((reason == 0) & is_real).sum())
    return chosen((reason == 0) & has_time)


def _traits(rules: EntryRules, found: _Membership, rows: Rows) -> dict[Quantity, Floats]:
    traits: dict[Quantity, Floats] = {
        quantity: np.isin(found.key, keys).astype(float)
        for quantity, keys in rules.excluded_from.values()
    }
    for quantity, (slot, *_) in rules.slots.items():
        if quantity.timing is Timing.OUTCOME:
            continue
        column = rows[slot]
        if labels := rules.labels.get(slot):
            column = np.where(column == BLANK, np.nan, labels.of_label[column])
        if "link" in rows:
            column = np.where(rows["link"] == LINKED_LATER, np.nan, column)
        if quantity.timing is Timing.AT_ENTRY:
            traits[quantity] = _at_entry(column, ~np.isnan(column), found, rows["time"])
        else:
            is_before = found.is_before
            if quantity.timing is not Timing.BEFORE_ENTRY:
                is_before = is_before & (rows["time"] < rules.clock.instants(np.array(rules.began)))
            before = np.flatnonzero(is_before & ~np.isnan(column))
            is_counted = quantity.is_key or quantity.timing is Timing.HISTORY_ROWS
            amounts = None if is_counted else column[before]
            traits[quantity] = total_by_slot(found.user[before], amounts, found.entry.shape)
    return traits


def _at_entry(column: Floats, is_filled: Bools, found: _Membership, time: Ints) -> Floats:
    """Each user's latest value up to entry, or NaN. Later ones may follow from the treatment."""
    user = found.user
    known = is_filled & (found.is_before | (time <= found.entry[user]))
    latest = np.full(len(found.entry), FROM_THE_START)
    np.maximum.at(latest, user[known], time[known])
    chosen = known & (time == latest[user])
    values = np.full(len(found.entry), np.nan)
    np.fmax.at(values, user[chosen], column[chosen])
    return values


def _lengthened(events: Events, periods: int) -> Events:
    """A wide panel with a row for each period. Its values are end to end already."""
    return replace(
        events,
        entry=np.full(len(events.entry), SECOND),
        user=np.tile(events.user, periods),
        time=np.repeat(np.arange(1, periods + 1) * SECOND, len(events.user)),
        is_repeat=None if events.is_repeat is None else np.tile(events.is_repeat, periods),
    )


def _tally_times(
    tally: Tally, rules: EntryRules, time: Ints, period: Ints, places: Ints, outcomes: Ints
) -> None:
    if not len(time):
        return
    tally.last = int(rules.clock.ticks(time).max())
    if len(rules.drop_duplicates) == 1:  # There is only one table.
        tally.rows_by_table[0] = _counted(period)
        return
    table = tables_of(places[outcomes])
    for number in np.flatnonzero(np.bincount(table)).tolist():
        tally.rows_by_table[number] = _counted(period[table == number])


def _counted(period: Ints) -> Counter[int]:
    first = period.min()
    if period.max() - first > 10**6:
        seen, sizes = np.unique(period, return_counts=True)
    else:
        sizes = np.bincount(period - first)
        seen, sizes = np.flatnonzero(sizes) + first, sizes[sizes > 0]
    return Counter(dict(zip(seen.tolist(), sizes.tolist(), strict=True)))


def _tally_values(tally: Tally, events: Events, is_first_row: Bools) -> None:
    for quantity, column in events.values.items():
        is_recorded = ~np.isnan(column)
        if is_recorded.any():
            tally.recorded.add(quantity)
        if events.is_repeat is not None:
            tally.repeats_with_values += int(np.count_nonzero(events.is_repeat & is_recorded))
        if quantity.steps:
            steps = np.flatnonzero(np.bincount(column[is_recorded].astype(np.intp)))
            tally.steps_seen.update((quantity, step) for step in steps.tolist())
        if (is_recorded & (column != 0) & (column != 1)).any():
            tally.not_binary.add(quantity)
    for quantity, by_user in events.traits.items():
        if quantity.timing is Timing.HISTORY_ROWS:
            tally.with_history[quantity] = int(np.count_nonzero(by_user))
    primary = next(iter(events.values.values()))
    blank_users = events.user[np.isnan(primary)]
    tally.blanks = np.bincount(events.arm[blank_users], minlength=len(tally.blanks))
    is_long = len(primary) == len(is_first_row)
    tally.enter_by_outcome = is_long and not (is_first_row & ~(primary > 0)).any()

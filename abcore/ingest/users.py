"""From a shard's rows to its users: who is in which arm, from when, and which rows are outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from abcore.arrays import Bools, Floats, Ints
from abcore.events import Events
from abcore.ingest.account import Ledger, Reason
from abcore.ingest.labels import BLANK
from abcore.ingest.projection import FROM_THE_START
from abcore.ingest.scan import NEVER
from abcore.ingest.shards import Rows
from abcore.ingest.table import numbers_of
from abcore.timeline import DAY, period_of

TINY = -2
BEFORE_ANY_PERIOD = -(2**30)


def numbered_users(keys: Ints) -> tuple[Ints, int]:
    encoded = pa.Array.from_buffers(pa.uint64(), len(keys), [None, pa.py_buffer(keys)]).dictionary_encode()
    return numbers_of(encoded.indices).astype(np.intp), len(encoded.dictionary)


def arm_sizes(labels: int, rows: Rows) -> Ints:
    """For each label, its users, and how many of them have another label too; then the users of any label."""
    armed = rows["arm"] >= 0
    user, count = numbered_users(rows["key"][armed])
    user, arm = np.divmod(np.unique(user * labels + rows["arm"][armed]), labels)
    is_shared = np.bincount(user)[user] > 1
    return np.concatenate([np.bincount(arm, minlength=labels), np.bincount(arm[is_shared], minlength=labels), [count]])


@dataclass(frozen=True)
class Rules:
    arm_of_label: Ints
    """A label's arm, or BLANK, or TINY. Its last entry is BLANK, which is what indexing by BLANK finds."""
    arms: int
    segment_of_label: Ints | None
    unit: str
    start: int
    drop_duplicates: bool
    exposure_by_day: bool
    """Outcomes have dates but no times, so an exposure counts from the start of its day."""
    values: Mapping[str, tuple[str, ...]]
    traits: Mapping[str, str]
    before: Mapping[str, str]
    """Covariates that sum a column over the rows before exposure."""


@dataclass
class Tally:
    users: Ints
    ledger: Ledger = field(default_factory=Ledger)
    used: int = 0
    blanks: Ints | int = 0
    """By arm, the cells of the primary metric that hold no value."""
    duplicates: int = 0
    in_several_arms: int = 0
    first: int = NEVER
    last: int = -NEVER
    rows_by_period: dict[int, int] = field(default_factory=dict)
    not_binary: set[str] = field(default_factory=set)
    recorded: set[str] = field(default_factory=set)
    enter_by_outcome: bool = True
    """Whether every user's first row is a positive outcome."""

    def merge(self, other: "Tally") -> None:
        self.users = self.users + other.users
        self.ledger.merge(other.ledger)
        self.used += other.used
        self.blanks = self.blanks + other.blanks
        self.duplicates += other.duplicates
        self.in_several_arms += other.in_several_arms
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        for period, rows in other.rows_by_period.items():
            self.rows_by_period[period] = self.rows_by_period.get(period, 0) + rows
        self.not_binary |= other.not_binary
        self.recorded |= other.recorded
        self.enter_by_outcome &= other.enter_by_outcome


def _repeats(rows: Rows) -> Ints:
    """The rows that are the same as an earlier one, in every column of the file."""
    prints = np.sort(rows["print"])
    repeated = prints[1:][prints[1:] == prints[:-1]]
    if not len(repeated):
        return np.zeros(0, np.intp)
    suspects = np.flatnonzero(np.isin(rows["print"], repeated))
    read = [
        column[suspects].view(np.uint64) for name, column in rows.items() if name in ("print", "time") or name[0] == "m"
    ]
    order = np.lexsort(read)
    return suspects[order[1:][np.all([column[order[1:]] == column[order[:-1]] for column in read], axis=0)]]


def _at_entry(column: Floats, known: Bools, user: Ints, time: Ints, users: int) -> Floats:
    """Each user's latest known value. Only rows up to entry are known: later ones may follow from the treatment."""
    latest = np.full(users, FROM_THE_START)
    np.maximum.at(latest, user[known], time[known])
    chosen = known & (time == latest[user])
    values = np.full(users, np.nan)
    np.fmax.at(values, user[chosen], column[chosen])
    return values


def resolve(rules: Rules, rows: Rows) -> tuple[Events, Tally]:
    tally = Tally(np.zeros(rules.arms, int))
    repeats = _repeats(rows)
    tally.duplicates = len(repeats)
    arm = rules.arm_of_label.take(rows["arm"])
    reason = np.where(arm == TINY, np.uint8(Reason.TINY_ARM), np.uint8(0))
    if rules.drop_duplicates:
        reason[repeats] = Reason.DUPLICATE
    if reason.any():
        tally.ledger.enter(reason, rows["place"])
        rows, arm = {name: column[reason == 0] for name, column in rows.items()}, arm[reason == 0]

    (user, count), time = numbered_users(rows["key"]), rows["time"]
    is_early = (time < rules.start) & (time != FROM_THE_START)
    exposes = (arm != BLANK) & ~is_early
    exposure = slice(None) if exposes.all() else np.flatnonzero(exposes)
    lowest, highest, entry = np.full(count, 2**14, arm.dtype), np.full(count, -1, arm.dtype), np.full(count, NEVER)
    np.minimum.at(lowest, user[exposure], arm[exposure])
    np.maximum.at(highest, user[exposure], arm[exposure])
    np.minimum.at(entry, user[exposure], time[exposure])
    is_member = lowest == highest
    counts_from = np.maximum(entry // DAY * DAY if rules.exposure_by_day else entry, FROM_THE_START).take(user)
    is_before = (time < counts_from) | is_early
    if is_before.any() or not is_member.all():
        status = np.select([is_member, highest < 0], [0, int(Reason.NO_ARM)], int(Reason.MULTIPLE_ARMS))[user]
        reason = np.select(
            [is_early, status > 0, is_before], [int(Reason.BEFORE_START), status, int(Reason.BEFORE_EXPOSURE)], 0
        )
        tally.ledger.enter(reason, rows["place"])
        tally.used = int((reason == 0).sum())
        kept: Ints | slice = np.flatnonzero((reason == 0) & (time != FROM_THE_START))
    else:
        tally.used = len(time)
        kept = slice(None) if time.min(initial=0) > FROM_THE_START else np.flatnonzero(time != FROM_THE_START)

    def trait(column: Floats, is_known: Bools) -> Floats:
        values: Floats = _at_entry(column, is_known & (is_before | (time <= entry[user])), user, time, count)[is_member]
        return values

    covariates = {key: trait(rows[name], ~np.isnan(rows[name])) for key, name in rules.traits.items()}
    for key, name in rules.before.items():
        covariates[key] = np.bincount(user[is_before], np.nan_to_num(rows[name][is_before]), count)[is_member].astype(
            float
        )
    segment = None
    if rules.segment_of_label is not None:
        codes = rules.segment_of_label[rows["segment"]].astype(float)
        segment = np.nan_to_num(trait(codes, rows["segment"] != BLANK), nan=rules.segment_of_label[BLANK]).astype(
            np.int16
        )

    values = {key: np.concatenate([rows[name][kept] for name in names]) for key, names in rules.values.items()}
    _observe(tally, values, time[kept] == counts_from[kept])
    tally.users = np.bincount(lowest[is_member], minlength=rules.arms)
    tally.in_several_arms = int((lowest < highest).sum())
    member = (is_member.cumsum() - 1).astype(np.int32)[user[kept]]
    time, entry = time[kept], entry[is_member]
    if len(blank := np.flatnonzero(np.isnan(next(iter(values.values()))))):
        tally.blanks = np.bincount(lowest[is_member][member[blank % len(member)]], minlength=rules.arms)
    tally.first, tally.last = int(time.min(initial=NEVER)), int(time.max(initial=-NEVER))
    periods = len(next(iter(rules.values.values())))
    if periods > 1:
        period = np.repeat(np.arange(1, periods + 1, dtype=np.int32), len(member))
        member, first = np.tile(member, periods), np.ones(len(entry), np.int32)
    else:
        period = period_of(time, rules.unit).astype(np.int32)
        first = np.maximum(period_of(entry, rules.unit), BEFORE_ANY_PERIOD).astype(np.int32)
        if len(period):
            seen, sizes = _counted(period)
            tally.rows_by_period = dict(zip(seen.tolist(), sizes.tolist(), strict=True))
    return Events(lowest[is_member], first, member, period, values, covariates, segment), tally


def _counted(period: Ints) -> tuple[Ints, Ints]:
    first = period.min()
    if period.max() - first > 10**6:
        return np.unique(period, return_counts=True)
    sizes = np.bincount(period - first)
    return np.flatnonzero(sizes) + first, sizes[sizes > 0]


def _observe(tally: Tally, values: Mapping[str, Floats], is_first_row: Bools) -> None:
    for key, column in values.items():
        is_recorded = ~np.isnan(column)
        if is_recorded.any():
            tally.recorded.add(key)
        if (is_recorded & (column != 0) & (column != 1)).any():
            tally.not_binary.add(key)
    primary = next(iter(values.values()))
    tally.enter_by_outcome = len(primary) == len(is_first_row) and not (is_first_row & ~(primary > 0)).any()

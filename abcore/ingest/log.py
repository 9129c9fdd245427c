"""Read an event log, a panel or one row a user, with or without assignments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from abcore.arrays import Ints, Progress
from abcore.errors import InputError, listing, quoted
from abcore.events import EventLog, Shards, covariate_key, value_key
from abcore.figures import counted
from abcore.ingest import limits
from abcore.ingest.account import LINE_BITS
from abcore.ingest.findings import check_events, check_users, explain_filters, row_notes
from abcore.ingest.labels import BLANK, Labels, folded, natural_order
from abcore.ingest.layout import Layout
from abcore.ingest.projection import Measure, Projection, measures_of, project
from abcore.ingest.reading import Reading, check_arms, check_bad_rows, parts_of, timeline_of, unit_of
from abcore.ingest.scan import Scanner, window_of
from abcore.ingest.shards import Partitioner, Rows
from abcore.ingest.table import Table
from abcore.ingest.users import TINY, Rules, Tally, arm_sizes, resolve
from abcore.notes import Note
from abcore.options.analysis import PRE_EXPOSURE
from abcore.timeline import DAY, Timeline

U = TypeVar("U")
V = TypeVar("V")
_MAY_MEAN_NO_ARM = ("na", "n/a", "none", "#n/a", "-")
NO_SEGMENT = "(not set)"


class RowShards(Shards[Rows], Protocol):
    def consume(self, function: Callable[[Rows], tuple[U, V]]) -> tuple[Shards[U], Iterator[V]]: ...


@dataclass(frozen=True)
class Prepared:
    """Everything that is decided before the rows are read."""

    tables: tuple[Table, ...]
    layout: Layout
    measures: dict[str, tuple[Measure, ...]]
    columns: dict[Measure, str]
    projections: list[Projection]
    is_numbered: bool
    window: tuple[int, int]

    def scanner(self) -> Scanner:
        options = self.layout.options
        arms, segments = Labels(options.arm or "", "arm"), Labels(options.by or "", "by")
        return Scanner(options, bool(self.layout.user), self.window[1], arms, segments)


def prepare(tables: tuple[Table, ...], layout: Layout, today: date) -> Prepared:
    measures = measures_of(layout, tables[0])
    distinct = list(dict.fromkeys(measure for group in measures.values() for measure in group))
    roles = ["log"] if len(tables) == 1 else ["events", "assignments"]
    projections = [
        project(table, layout, distinct, today, role=role) for table, role in zip(tables, roles, strict=True)
    ]
    numbered = {projection.time.is_numbered for projection in projections if projection.time}
    if len(numbered) > 1:
        raise InputError("One file has dates and the other period numbers. Use one kind, or --exposure-time none.")
    window = window_of(layout.options, bool(layout.time), True in numbered)
    columns = {measure: f"m{i}" for i, measure in enumerate(distinct)}
    return Prepared(tables, layout, measures, columns, projections, True in numbered, window)


def scan_files(prepared: Prepared, progress: Progress) -> tuple[RowShards, Scanner]:
    parts, scanner = parts_of(prepared.tables), prepared.scanner()
    total, done = sum(part.rows for _, part in parts), 0
    partitioner = Partitioner(total)
    queries = [query for projection in prepared.projections for query in projection.queries]
    for number, ((table, part), query) in enumerate(zip(parts, queries, strict=True)):
        for batch, lines in table.database.batches(part, *query):
            rows = scanner.rows(batch, lines + (number << LINE_BITS), is_assignments=table is not prepared.tables[0])
            partitioner.add(rows, rows["key" if scanner.has_ids else "print"])
            done += len(lines)
            progress(0.7 * min(done / max(total, 1), 1), f"Reading rows: {done:,}")
    return partitioner.shards(), scanner


def _arms(shards: RowShards, scanner: Scanner) -> tuple[list[str], Ints, list[Note]]:
    """The arms in order, each label's arm, and notes on the labels that are no arm."""
    names, notes = scanner.arms.names, []
    role = np.array([0 if scanner.some_users.get(code) else BLANK for code in range(len(names))] + [BLANK], np.int16)
    if scanner.has_small_arm or any(folded(name) in _MAY_MEAN_NO_ARM for name in names):
        sizes = np.sum(list(shards.map(partial(arm_sizes, len(names)))), axis=0)
        for code, (name, users, shared) in enumerate(zip(names, sizes, sizes[len(names) :], strict=False)):
            if folded(name) in _MAY_MEAN_NO_ARM and users and shared > users / 2:
                role[code] = BLANK
                notes.append(
                    Note("blank_arm", f"{quoted(name)} is read as no arm: most of its users have a real one.", "info")
                )
            elif 0 < users < min(20, 0.01 * sizes[-1]):
                role[code] = TINY
                said = (
                    f"The arm {quoted(name)} has only {counted(users, 'user')}, so it is taken "
                    "for a typing slip and left out."
                )
                notes.append(Note("tiny_arm", said))
    for name in (names[code] for code in np.flatnonzero(role == 0) if (role == 0).sum() > 2):
        if folded(name) in _MAY_MEAN_NO_ARM and folded(name) != "none":
            notes.append(
                Note(
                    "missing_arm",
                    f"{quoted(name)} counts as an arm. If it means unassigned, leave it out with --exclude-arm.",
                )
            )
    real = sorted(np.flatnonzero(role == 0), key=lambda code: natural_order(names[code]))
    role[real] = np.arange(len(real))
    if merged := [text for spellings in scanner.arms.spellings if len(spellings) > 1 for text in sorted(spellings)]:
        notes.append(
            Note(
                "merged_labels", f"Labels that differ only in case or spelling count as one: {listing(merged)}.", "info"
            )
        )
    return [names[code] for code in real], role, notes


def _segments(scanner: Scanner) -> tuple[tuple[str, ...], Ints | None]:
    if not scanner.options.by:
        return (), None
    names = scanner.segments.names
    if len(names) > limits.MAX_SEGMENTS:
        raise InputError(
            f"The column {quoted(scanner.options.by)} has {len(names)} labels; the limit for --by is "
            f"{limits.MAX_SEGMENTS}. Group them into fewer."
        )
    ordered = sorted(names, key=natural_order)
    return (*ordered, NO_SEGMENT), np.array([*map(ordered.index, names), len(names)])


def assemble(
    prepared: Prepared, shards: RowShards, scanner: Scanner, progress: Progress, *, needs_arms: bool = True
) -> Reading:
    layout, tables, options = prepared.layout, prepared.tables, prepared.layout.options
    rows = sum(part.rows for _, part in parts_of(tables))
    notes = check_bad_rows(scanner.ledger, tables, rows, options)
    for label in options.exclude_arm:
        if folded(label) not in scanner.arms.codes and label.lower() != "null":
            notes.append(Note("unknown_arm", f"No row is in the arm {quoted(label)}, which was to be left out."))
    arms, arm_of_label, arm_notes = _arms(shards, scanner)
    if not arms:
        explain_filters(tables, options)
    if needs_arms or not arms:
        check_arms(arms, options, "".join(f"{note.message} " for note in arm_notes if note.code == "tiny_arm"))
    segments, segment_of_label = _segments(scanner)
    periods = len(options.value)
    is_date_only = scanner.is_date_only and bool(layout.time) and not prepared.is_numbered
    is_weekly = is_date_only and len(scanner.weekdays) == 1 and _spans_days(shards)
    unit = unit_of(options, bool(layout.time), prepared.is_numbered or periods > 1, is_weekly, is_date_only)

    names = {key: tuple(prepared.columns[each] for each in group) for key, group in prepared.measures.items()}
    traits = {key: names.pop(key)[0] for key, group in prepared.measures.items() if group[0].is_trait}
    before = {covariate_key(m): names[value_key(m)][0] for m in options.measurements if m.covariate == PRE_EXPOSURE}
    rules = Rules(
        arm_of_label,
        len(arms),
        segment_of_label,
        unit,
        prepared.window[0],
        options.drop_duplicates,
        is_date_only,
        names,
        traits,
        before,
    )
    events, tallies = shards.consume(partial(resolve, rules))
    tally = Tally(np.zeros(len(arms), int), scanner.ledger)
    for done, each in enumerate(tallies, 1):
        tally.merge(each)
        progress(0.7 + 0.3 * done / len(shards), "Matching rows to users")
    check_users(arms, tally, options, needs_arms)
    check_events(tables, options, tally)

    if periods > 1:
        timeline = Timeline("period", 1, periods)
    else:
        timeline = timeline_of(tally.rows_by_period, unit, options, tally.last + (DAY - 1) * is_date_only)
    guessed = dict(layout.guessed)
    if timeline.is_dated and not options.every:
        guessed["every"] = unit
    for projection in prepared.projections:
        if projection.time and projection.time.described not in ("dates", "numbered periods"):
            notes.append(Note("time_format", f"Times are read as {projection.time.described}.", "info"))
    usual = tuple(
        "ratio"
        if m.denominator
        else "conversion"
        if (m.value or m.event) and value_key(m) not in tally.not_binary
        else "total"
        for m in options.measurements
    )
    account = tally.ledger.account(tuple(part.name for _, part in parts_of(tables)), tally.used)
    explicit = replace(options, every=unit if timeline.is_dated else None)
    notes += arm_notes + row_notes(tables, layout, tally, arms, timeline)
    return Reading(
        EventLog(events, tuple(arms), timeline, segments),
        explicit,
        guessed,
        usual,
        account,
        tuple(notes),
        tally.ledger,
        tables,
        tally.duplicates,
    )


def _spans_days(shards: RowShards) -> bool:
    return (
        len(
            set().union(
                *shards.map(lambda rows: {int(t) for t in np.unique(rows["time"][rows["time"] > 0] // DAY)[:3]})
            )
        )
        > 2
    )

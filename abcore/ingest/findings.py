"""What the rows of a log turned out to hold: reasons to refuse it, and notes for the result."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from abcore.errors import InputError, listing, quoted, suggestion
from abcore.events import denominator_key, value_key
from abcore.figures import counted, percent
from abcore.ingest.account import Reason
from abcore.ingest.labels import folded
from abcore.ingest.layout import Layout, denominator_of
from abcore.ingest.reading import check_arms
from abcore.ingest.table import Table
from abcore.ingest.users import Tally
from abcore.ingest.vocabulary import key
from abcore.notes import Note
from abcore.options import Options
from abcore.timeline import Timeline

_MOST_UNMATCHED = 0.8


def explain_filters(tables: Sequence[Table], options: Options) -> None:
    for column, label in options.where:
        _require_label(next(table for table in tables if table.named(column)), column, label, "--where")


def _require_label(table: Table, column: str, label: str, flag: str) -> None:
    labels = table.labels(column, 1000)
    if folded(label) not in map(folded, labels):
        raise InputError(
            f"{flag} asks for {quoted(label)}, which no row has in {quoted(column)}. {suggestion(label, labels)}"
        )


def check_users(arms: Sequence[str], tally: Tally, options: Options, needs_arms: bool) -> None:
    populated = [arm for arm, users in zip(arms, tally.users, strict=True) if users]
    if len(populated) < 1 + needs_arms:
        hint = ""
        if tally.in_several_arms:
            hint = f"{counted(tally.in_several_arms, 'user')} were left out for being in several arms: check --user. "
        elif tally.ledger.counts.get(Reason.BEFORE_START):
            hint = "The other rows are before --start. "
        check_arms(populated, options, hint)
    if not tally.rows_by_period and len(options.value) < 2:
        raise InputError("No event belongs to an assigned user. Check that --user names the same ids in both files.")


def check_events(tables: Sequence[Table], options: Options, tally: Tally) -> None:
    for each in options.measurements:
        if each.denominator and denominator_key(each) not in tally.recorded:
            column, label = denominator_of(tables[0], each.denominator)
            if label:
                _require_label(tables[0], column, label, "--denominator")
        if value_key(each) in tally.recorded:
            continue
        if each.event:
            _require_label(tables[0], *each.event, "--event")
        elif len(tables) > 1 and tally.ledger.counts.get(Reason.NO_ARM):
            raise InputError(
                "No event belongs to an assigned user. Check that --user names the same ids in both files."
            )
        else:
            raise InputError(f"The column {listing(each.value)} is blank in every row that counts. Check --value.")


def row_notes(
    tables: Sequence[Table], layout: Layout, tally: Tally, arms: Sequence[str], timeline: Timeline
) -> list[Note]:
    notes = []
    if several := tally.in_several_arms:
        share = percent(several / (several + tally.users.sum()))
        said = (
            f"{counted(several, 'user')} ({share}) appeared in more than one arm and are left "
            "out. Check how arms are assigned."
        )
        notes.append(Note("multiple_arms", said))
    if tally.duplicates and not layout.options.drop_duplicates:
        said = (
            f"{counted(tally.duplicates, 'row')} repeat an earlier row exactly, and are kept. If the export "
            "doubled them, use --drop-duplicates."
        )
        notes.append(Note("duplicate_rows", said, "warning" if layout.user and layout.time else "info"))
    if not layout.user:
        said = (
            "Each row counts as one user. If a user can have several rows, name the id with "
            "--user, or the band is too narrow."
        )
        notes.append(Note("no_user_column", said, "warning" if "user" in layout.guessed else "info"))
    if tally.enter_by_outcome and len(tables) == 1:
        said = (
            "Every user's first row is a positive outcome, so the log may list buyers only. If users with no outcome "
            "are missing, add them with --assignments."
        )
        notes.append(Note("buyers_only", said))
    return [*notes, *_doubts(tables, layout, tally, arms, timeline)]


def _doubts(
    tables: Sequence[Table], layout: Layout, tally: Tally, arms: Sequence[str], timeline: Timeline
) -> Iterator[Note]:
    options, users = layout.options, int(tally.users.sum())
    # In a log of events a blank is a row of another kind. In a panel, or with one row a user, it may be a lost
    # measurement.
    is_measurement = (
        len(tables) == 1 and options.value and not options.event and (not timeline.is_dated or tally.used == users)
    )
    if is_measurement and np.any(tally.blanks):
        counts = ", ".join(f"{n:,} in {quoted(arm)}" for arm, n in zip(arms, np.atleast_1d(tally.blanks), strict=True))
        yield Note(
            "blank_values", f"Blank values count as 0 ({counts}). If they are missing measurements, use --metric mean."
        )
    unmatched = tally.ledger.counts.get(Reason.NO_ARM, 0)
    if len(tables) > 1 and unmatched > _MOST_UNMATCHED * sum(part.rows for part in tables[0].parts):
        yield Note(
            "unmatched_events",
            f"{counted(unmatched, 'event')}, most of the log, belong to no assigned user. Check that "
            "both files write ids the same way.",
        )
    exposures = [
        c
        for c in tables[0].columns
        if re.search("^(first_)?(expos|assign).*(time|date|at|stamp)$", key(c)) and c != layout.time
    ]
    if len(tables) == 1 and layout.time and exposures:
        yield Note(
            "exposure_column",
            f"Users enter at their first row, not at {quoted(exposures[0])}. To use it, give "
            "the log as --assignments too.",
        )

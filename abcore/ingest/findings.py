"""What a log's rows turned out to hold, as notes for the result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from abcore.config.plan import AnyPlan
from abcore.config.values import NO_COLUMN
from abcore.core.arrays import Floats, Ints
from abcore.core.messages import Level, Note, note, question, say
from abcore.core.timeline import DAY, Timeline
from abcore.ingest import times
from abcore.ingest.cells import (
    fold_label,
    mentions,
)
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.conditions import (
    Filters,
    blank_terms,
    parsed_test,
    unseen_labels,
    value_in,
)
from abcore.ingest.columns.layout import Layout, TableLayout, named_columns
from abcore.ingest.columns.names import definitions_on
from abcore.ingest.columns.sample import MOST_COLUMNS_TRIED, holds_dates, is_filled, kind_of_dates
from abcore.ingest.columns.spelling import rough_ticks
from abcore.ingest.columns.wording import is_a_measure
from abcore.ingest.people import by_arm
from abcore.ingest.rows.extraction import Extraction
from abcore.ingest.rows.membership import Groups
from abcore.ingest.rows.scan import Scanner
from abcore.ingest.rows.tally import Tally
from abcore.ingest.sources.table import TRIMMED_COLUMN, Table
from abcore.ingest.sources.workspace import Reason
from abcore.ingest.survey import BLANK, Survey
from abcore.ingest.syntax import Expression
from abcore.stats.ramps import CERTAIN, changes_in

_MOST_UNMATCHED = 0.8
_MOST_IN_SEVERAL_ARMS = 0.05
_FEW = 0.01


def unknown_arms(plan: AnyPlan, scanner: Scanner) -> Iterator[Note]:
    for label in plan.data.exclude_arm:
        if fold_label(label) not in scanner.arms.codes and label.lower() != "null":
            yield note("unknown_arm", label=label)


def slips_in_sql(layout: Layout) -> Iterator[Note]:
    """Point out SQL that is valid, and unlikely to mean what it says."""
    for laid in (each for each in layout.tables if each.table.rows):
        if not laid.table.named(TRIMMED_COLUMN):
            found = definitions_on(laid.table, layout.plan, is_first=laid is layout.events)
            for test in dict(found):
                yield from unseen_labels(laid.table, test, layout.plan)
    for metric in (each for each in layout.plan.metrics if not each.counts_values):
        table, rows = layout.called(metric.table).table, metric.chosen_rows
        for value in (value_in(table, each, "value") for each in metric.value if table.rows):
            if isinstance(value, Expression):
                tests = [parsed_test(each, "filter") for each in rows]
                yield from blank_terms(table, value, tests, layout.plan)


def time_formats(extraction: Extraction) -> Iterator[Note]:
    by_table = {each.number: each.time for each in extraction.projections}
    for time in by_table.values():
        if time and time.utc_by:
            zone = extraction.layout.plan.data.timezone
            yield note("time_format.utc", level="info", tracker=time.utc_by, zone=zone)
        elif time and time.start:
            details = ", ".join(time.details)
            yield note("time_format.yearless", level="info", details=details, start=time.start)
        elif time and time.details:
            yield note("time_format", level="info", details=", ".join(time.details))


def of_files(tables: Sequence[Table]) -> Iterator[Note]:
    """What was decided of the files themselves."""
    encodings = {part.encoding for table in tables for part in table.parts if part.encoding}
    for encoding in sorted(encodings):
        yield note("encoding", level="info", encoding=encoding)
    for table in tables:
        for name, first in table.repeated_files:
            yield note("repeated_file", level="info", file=name, first=first)
    if any(table.named(TRIMMED_COLUMN) for table in tables):
        yield note("trimmed_copy", level="info")


def several_arms(tally: Tally, plan: AnyPlan) -> Iterator[Note]:
    """Only users who come back can change arm, so leaving them out takes the most active.

    Most of them belong to the largest arm, and yet the smallest loses as many. So their number is
    set against that arm's size.
    """
    everyone, asked = tally.in_several_arms + tally.users.sum(), plan.design.two_arm_users
    who = (
        say("multiple_arms.clusters") if plan.design.cluster_column else say("multiple_arms.users")
    )
    if kept := tally.kept_in_first_arm:
        facts: dict[str, Any] = {"users": kept, "share": kept / everyone, "who": who}
        if kept / everyone > _MOST_IN_SEVERAL_ARMS and not (asked or tally.has_one_way_moves):
            yield note("multiple_arms.diluted", level="alert", **facts)
        else:
            yield note("multiple_arms.kept", **facts)
    if dropped := tally.in_several_arms:
        facts = {"users": dropped, "share": dropped / everyone, "who": who}
        rows = tally.ledger.total(Reason.MULTIPLE_ARMS, Reason.MIXED_CLUSTER)
        smallest = tally.users[tally.users > 0].min() / tally.users.mean()
        weight = max(dropped / everyone, rows / (rows + tally.used) / 2) / smallest
        is_biased = weight > _MOST_IN_SEVERAL_ARMS or (asked == "drop" and tally.has_one_way_moves)
        if not is_biased:
            yield note("multiple_arms", **facts)
        else:
            key = "multiple_arms.many" if asked == "drop" else "multiple_arms.at_once"
            yield note(key, level="alert", **facts)


def repeats(layout: Layout, tally: Tally) -> Iterator[Note]:
    events = layout.events
    if tally.resent:
        column = next(each.event_id for each in layout.tables if each.event_id)
        yield note("duplicate_rows.resent", level="info", rows=tally.resent, column=column)
    if not (rows := tally.kept_duplicates):
        return
    if not events.user:
        yield note("duplicate_rows.without_ids", level="info", rows=rows)
    elif layout.plan.data.drop_duplicates is False:
        yield note("duplicate_rows.meant", level="info", rows=rows)
    else:
        yield note("duplicate_rows", level="warning" if events.time else "info", rows=rows)


def cluster_notes(survey: Survey, tally: Tally) -> Iterator[Note]:
    layout = survey.layout
    users, named = tally.without_cluster, str(layout.plan.design.cluster)
    if users > _FEW * tally.users.sum() and not _gives_every_user(layout, named):
        yield note("no_cluster.in_assignments", level="alert", users=users, column=named)
    elif users:
        yield note("no_cluster", users=users, column=named)
    if column := suspected_cluster(survey):
        choices = [column, NO_COLUMN]
        asks = question("which_cluster", option="cluster", choices=choices, column=column)
        yield replace(note("suspected_cluster", level="alert", column=column), asks=asks)


def _gives_every_user(layout: Layout, column: str) -> bool:
    """Events lack the users who did nothing."""
    return any(each.assigns or not each.holds_outcomes for each in layout.describing(column))


def user_notes(layout: Layout, tally: Tally, timeline: Timeline) -> Iterator[Note]:
    events = layout.events
    if not events.user:
        yield note("no_user_column", level="warning" if "user" in layout.guessed else "info")
    if users := tally.without_rows:
        yield note("without_rows", level="info", users=users, share=users / tally.users.sum())
    if tally.enter_by_outcome and events.assigns and _may_lack_users(layout, tally, timeline):
        yield note("buyers_only")


def _may_lack_users(layout: Layout, tally: Tally, timeline: Timeline) -> bool:
    """Not if the measure is never 0, nor if everyone has a row in every period."""
    if layout.plan.primary.funnel:  # Its first step is no success.
        return False
    is_never_zero = is_a_measure(layout.plan.primary, layout.plan)
    is_full_panel = timeline.count > 1 and tally.used == tally.users.sum() * timeline.count
    return not (is_never_zero or is_full_panel)


def doubts(layout: Layout, tally: Tally, arms: Groups, timeline: Timeline) -> Iterator[Note]:
    """Signs that the file does not mean what it was read as."""
    events, primary = layout.events, layout.plan.primary
    # In a log of events a blank is a row of another kind. In a panel, or with one row a user, it
    # may be a lost measurement.
    is_panel = not timeline.is_dated or tally.used == tally.users.sum()
    is_alone = len(layout.tables) == 1
    if tally.blanks.any() and is_panel and is_alone and primary.value and not primary.chosen_rows:
        yield note("blank_values", counts=by_arm(tally.blanks, arms.names))
    unmatched = tally.ledger.of_table(0)[Reason.NO_ARM]
    if not events.assigns and unmatched > _MOST_UNMATCHED * events.table.rows:
        # A company's own tables hold all its users, and an experiment may take in few of them.
        level: Level = "warning" if layout.plan.is_of_a_log else "info"
        yield note("unmatched_events", level=level, events=unmatched)
    others = [column for column in events.table.columns if column != events.time]
    exposures = [each for each in others if mentions(each, ("expos", "assign"))]
    exposures = [each for each in exposures if holds_dates(events.table, each)]
    if (
        events.assigns
        and events.time
        and exposures
        and not layout.plan.data.exposure_time
        and not events.exposure
    ):
        yield note("exposure_column", column=exposures[0])


# An analysis without time cannot allow for a ramp. A date beside the arms may still show one.


def hidden_ramp(layout: Layout, arms: Sequence[str]) -> Iterator[Note]:
    assigning = layout.assigning
    if layout.events.time or not assigning.arm or layout.plan.design.cluster_column:
        return
    table = assigning.table
    columns = [
        each for each in table.columns[:MOST_COLUMNS_TRIED] if not mentions(each, words.AFTER_ENTRY)
    ]
    dated = [each for each in columns if is_filled(table, each) and kind_of_dates(table, each)]
    likeliest = [each for each in dated if mentions(each, words.EXPOSING)]
    for column in [*likeliest, *words.ranked(dated, words.TIME), *dated][:1]:
        if changes_in(_entries_by_day(layout, assigning, column, arms), CERTAIN):
            key = "hidden_ramp.time_unused" if assigning is layout.events else "hidden_ramp.no_time"
            yield note(key, level="alert", column=column)


def _entries_by_day(layout: Layout, laid: TableLayout, column: str, arms: Sequence[str]) -> Floats:
    """Count the users who entered each arm on each day, shaped (arms, days)."""
    table, places = laid.table, {fold_label(arm): place for place, arm in enumerate(arms)}
    filters = Filters.on(table, layout.plan)
    kind = kind_of_dates(table, column) or times.DATES
    by_day = []
    for part in table.parts:
        user = ", ".join(part.cell(name).text for name in laid.user)
        rows = f"""SELECT {laid.arm_cell(part).text} AS arm, {rough_ticks(part.cell(column), kind)}
            AS ticks, {f"hash({user})" if user else "row_number() OVER ()"} AS who
            {part.sound_rows} AND {filters.passes(part)}"""
        firsts = f"SELECT arm, min(ticks) // {DAY} AS day FROM ({rows}) GROUP BY who, arm"
        by_day += part.query(f"SELECT arm, day, count(*) FROM ({firsts}) GROUP BY ALL")
    found = [(arm, day, users) for arm, day, users in by_day if arm and day is not None]
    days = {day: place for place, day in enumerate(sorted({day for _, day, _ in found}))}
    counts = np.zeros((len(arms), len(days)))
    for arm, day, users in found:
        if fold_label(arm) in places:
            counts[places[fold_label(arm)], days[day]] += users
    return counts


# Signs that groups of users were randomised together: accounts, shops, schools.

_FEWEST_VALUES = 20
_MIXED_BY_CHANCE = 14
"""If chance would mix the arms in this many values, it mixes none once in a million times."""
_FEW_MIXED = 0.1
_BEYOND_CHANCE = 4


def suspected_cluster(survey: Survey) -> str | None:
    """Find a column whose values each hold one arm, with more users than chance allows.

    A column that only filters or segments may still be what was randomised.
    """
    layout = survey.layout
    if layout.plan.design.cluster or not layout.assigning.arm:
        return None
    taken = named_columns(layout.plan.with_design(breakdowns=()).with_data(where=()))
    for table in sorted(survey.tables, key=lambda each: not each.layout.assigns):
        for column in table.columns:
            if column.name in taken or column.size < _FEWEST_VALUES:
                continue
            value = table.by_user(column.codes, survey.users)
            if _holds_clusters(value[value != BLANK], survey.events.arm[value != BLANK]):
                rows = table.is_members & (column.codes != BLANK)
                pairs = np.unique(table.user[rows] * column.size + column.codes[rows])
                # A page or a product changes within users.
                if len(pairs) <= (1 + _FEW_MIXED) * np.count_nonzero(value != BLANK):
                    return column.name
    return None


def _holds_clusters(value: Ints, arm: Ints) -> bool:
    """Judge by each user's value and arm."""
    if not len(value):
        return False
    arms = int(arm.max()) + 1
    counts = np.bincount(value * arms + arm, minlength=(value.max() + 1) * arms).reshape(-1, arms)
    sizes, shares = counts.sum(1), counts.sum(0) / len(value)
    if np.count_nonzero(sizes) < _FEWEST_VALUES:
        return False
    by_chance = (1 - (shares ** sizes[sizes > 1, None]).sum(1)).sum()
    mixed = ((counts > 0).sum(1) > 1).sum()
    if by_chance >= _MIXED_BY_CHANCE and mixed <= _FEW_MIXED * by_chance:
        return True
    # A ramp moves some clusters, whose later users then start in the other arm.
    return bool(mixed <= by_chance / 2 and by_chance - mixed > _BEYOND_CHANCE * by_chance**0.5)

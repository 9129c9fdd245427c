"""Read an event log, a panel or one row a user, with or without assignments."""

from dataclasses import replace
from functools import partial

import numpy as np

from abcore.base.progress import Progress
from abcore.base.timeline import DAY, Timeline
from abcore.messages import Message, Note, say
from abcore.messages.errors import about_table
from abcore.metrics.kinds import quantities_of
from abcore.plans.tables import Role
from abcore.reading import findings, joining, requirements
from abcore.reading.money import currency_notes
from abcore.reading.periods import dated_unit, timeline_of, undated_unit
from abcore.reading.result import Reading
from abcore.reading.strays import strays_in
from abcore.reading.unreadable import check_bad_rows
from abcore.reading.untimed import hidden_ramp
from abcore.rows import local
from abcore.rows.account import part_and_line
from abcore.rows.extraction import Extraction, prepare
from abcore.rows.scan import Scanner
from abcore.rows.shards import Rows, Shards
from abcore.schema.layout import Layout
from abcore.schema.matching import filters_on
from abcore.schema.trackers import tracker_of
from abcore.users.events import EventLog
from abcore.users.groups import Groups, arms_of, labels_of
from abcore.users.membership import with_users_clusters
from abcore.users.resolve import EntryRules, resolve
from abcore.users.tally import Tally

_SCAN_SHARE = 0.7
"""The scan takes about this share of the time that reading takes."""


def read_log(layout: Layout, progress: Progress, *, needs_arms: bool, lists_rows: bool) -> Reading:
    """Stray rows are known only once all are read, so a log that has some is read twice."""
    joining.require_alike_ids(layout)
    extraction = replace(prepare(layout, quantities_of(layout.plan)), lists_rows=lists_rows)
    reading, tally = _read(extraction, progress, needs_arms)
    log = reading.data
    strays = strays_in(tally.rows_by_period, log.timeline, layout.plan.data)
    if not strays:
        return reading
    assert isinstance(log, EventLog)
    log.shards.release()
    reading, _ = _read(replace(extraction, without_strays=strays.kept), progress, needs_arms)
    return replace(reading, notes=(*strays.notes, *reading.notes))


def _read(extraction: Extraction, progress: Progress, needs_arms: bool) -> tuple[Reading, Tally]:
    layout, plan = extraction.layout, extraction.layout.plan
    shards, scanner = _scan(extraction, lambda share, doing: progress(_SCAN_SHARE * share, doing))
    notes = _bad_rows(layout, scanner)
    notes += requirements.rounded_ids(scanner, layout)

    arms = arms_of(shards, scanner, tracker_of(layout.assigning.table))
    requirements.check_labels(arms, layout, needs_arms)
    rules = _entry_rules(extraction, shards, scanner, arms)
    if plan.design.cluster_column:
        shards = _by_cluster(shards, extraction)

    events, tallies = shards.consume(partial(resolve, rules))
    tally = Tally.empty(len(arms.names))
    for done, own in enumerate(tallies, 1):
        tally.merge(own)
        progress(_SCAN_SHARE + (1 - _SCAN_SHARE) * done / len(shards), "Matching rows to users")
    tally.ledger.merge(scanner.ledger)
    notes += joining.check_joins(layout, tally)
    requirements.check_clusters(tally, plan)
    requirements.check_users(arms, tally, layout, needs_arms)
    notes += requirements.check_outcomes(layout, tally)

    timeline = _timeline(layout, rules, tally, scanner)
    guessed = dict(layout.guessed)
    if timeline.is_dated and not plan.data.every:
        guessed["every"] = timeline.unit
    notes += findings.unknown_arms(plan, scanner)
    notes += findings.time_formats(extraction)
    notes += findings.repeats(layout, tally)
    notes += arms.notes
    notes += joining.short_tables(layout, scanner, timeline)
    notes += findings.several_arms(tally, plan)
    notes += findings.cluster_notes(layout, tally)
    notes += findings.user_notes(layout, tally, timeline)
    notes += currency_notes(layout)
    notes += hidden_ramp(layout, arms.names)
    notes += findings.doubts(layout, tally, arms, timeline)
    log = EventLog(
        shards=events,
        arms=arms.names,
        timeline=timeline,
        entries=tally.entries,
        appearances=tally.appearances if len(tally.appearances.starts) else None,
        is_clustered=bool(plan.design.cluster_column),
        labels={
            quantity: rules.labels[slot].names
            for quantity, (slot, *_) in extraction.slots.items()
            if slot in rules.labels
        },
        date_only=frozenset(layout.tables[number].table.key for number in rules.date_only),
        has_entry_times=bool(layout.assigning.time),
        binary=frozenset(extraction.slots.keys() - tally.not_binary),
        has_repeats=bool(tally.repeats_with_values and layout.events.user),
        identify=partial(_identify, extraction),
    )
    reading = Reading(
        data=log,
        plan=plan.with_data(every=timeline.unit if timeline.is_dated else None),
        guessed=guessed,
        account=tally.ledger.account(extraction.tables, tally.used),
        notes=tuple(notes),
        ledger=tally.ledger,
        tables=extraction.tables,
        extraction=extraction,
        rows_by_period={
            layout.tables[number].table.key: dict(own)
            for number, own in tally.rows_by_table.items()
        },
        needed_places=np.concatenate(tally.needed_places) if rules.lists_rows else None,
        repeating_parts=frozenset(tally.repeating_parts),
    )
    return reading, tally


def _bad_rows(layout: Layout, scanner: Scanner) -> list[Note]:
    """Each table answers for its own, so that a large one cannot hide a small one's."""
    tables = [each.table for each in layout.tables]
    notes = []
    for number, laid in enumerate(layout.tables):
        plan = layout.plan.of_table(laid.table.key).with_data(user=laid.user, time=laid.time)
        with about_table(laid.table.given_name):
            notes += check_bad_rows(scanner.ledger.only(number), tables, plan, [laid.table])
    return notes


def _identify(extraction: Extraction, key: int) -> Message | None:
    if not extraction.layout.events.user:
        if extraction.layout.events.table.is_in_spark:
            return None
        number, line = part_and_line(key)
        return say("user.on_line", line=line, file=extraction.projections[number].part.name)
    for projection in extraction.projections:
        query = projection.id_query(key)
        if projection.part.spark_frame is not None:
            from abcore.rows import spark

            found = spark.first_match(projection, query)
        else:
            found = next((text for (text,) in projection.part.query(query)), None)
        if found:
            return say("user.with_id", id=found)
    return None


def _scan(extraction: Extraction, progress: Progress) -> tuple[Shards[Rows], Scanner]:
    if extraction.layout.events.table.is_in_spark:
        from abcore.rows import spark

        return spark.scan(extraction, progress)
    return local.scan(extraction, progress)


def _entry_rules(
    extraction: Extraction, shards: Shards[Rows], scanner: Scanner, arms: Groups
) -> EntryRules:
    plan, time = extraction.layout.plan, extraction.time
    times, laid = scanner.times, list(enumerate(extraction.layout.tables))
    date_only = times.date_only if time and not time.is_numbered else set()
    if time and not time.is_numbered:
        is_weekly = not times.with_clock and len(times.weekdays) == 1 and _has_three_days(shards)
        unit = dated_unit(plan.data, is_date_only=bool(date_only), is_weekly=is_weekly)
    else:
        unit = undated_unit(plan.data, is_numbered=bool(time) or len(plan.primary.value) > 1)
    attributes = [(number, each) for number, each in laid if each.table.role is Role.ATTRIBUTES]
    return EntryRules(
        arms=arms,
        labels={slot: labels_of(codes) for slot, codes in scanner.labels.items()},
        slots=extraction.slots,
        unit=unit,
        timezone=extraction.timezone,
        start=extraction.span.start,
        drop_duplicates={
            number: plan.of_table(each.table.key).data.drop_duplicates for number, each in laid
        },
        stacked=tuple(number for number, each in laid if each.may_overlap),
        keeps_first_arm=plan.design.two_arm_users != "drop",
        lists_rows=extraction.lists_rows,
        shared_keys=tuple(scanner.rounded.shared),
        date_only=tuple(date_only),
        outcome_tables=()
        if extraction.layout.assigning.holds_outcomes
        else tuple(number for number, each in laid if each.holds_outcomes),
        attributes=tuple(number for number, _ in attributes),
        choosing_users=tuple(number for number, each in attributes if filters_on(each.table, plan)),
    )


def _has_three_days(shards: Shards[Rows]) -> bool:
    def first_days(rows: Rows) -> list[int]:
        days: list[int] = np.unique(rows["time"][rows["time"] > 0] // DAY)[:3].tolist()
        return days

    return len({day for days in shards.map(first_days) for day in days}) >= 3


def _by_cluster(shards: Shards[Rows], extraction: Extraction) -> Shards[Rows]:
    rows = sum(table.rows for table in extraction.tables)
    if extraction.layout.events.table.is_in_spark:
        from abcore.rows import spark

        return spark.regrouped(shards, with_users_clusters, rows)
    return local.regrouped(shards, with_users_clusters, rows)


def _timeline(layout: Layout, rules: EntryRules, tally: Tally, scanner: Scanner) -> Timeline:
    panel_periods = len(layout.plan.primary.value)
    if panel_periods > 1:
        return Timeline("period", 1, panel_periods)
    return timeline_of(
        tally.rows_by_period,
        rules.unit,
        layout.plan.data.timezone,
        last=tally.last,
        is_date_only=any(
            scanner.times.spans[each].last // DAY == tally.last // DAY for each in rules.date_only
        )
        or bool(rules.date_only and not scanner.times.with_clock),
    )

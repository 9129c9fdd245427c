"""Reading tables from start to end: their layout, the scan, their users, and the checks on all
that.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from abcore.config.metric import PRE_EXPERIMENT
from abcore.config.plan import Plan
from abcore.config.tables import Role
from abcore.core.messages import Message, Note, about_table, refusal, say
from abcore.core.shards import Rows, Shards
from abcore.core.timeline import DAY, SECOND, Timeline, clock_of
from abcore.core.work import Progress, no_progress
from abcore.ingest import findings, history, requirements
from abcore.ingest.bad_rows import require_defined, require_readable
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.conditions import Filters
from abcore.ingest.columns.currencies import currency_columns
from abcore.ingest.columns.layout import Layout, lay_out
from abcore.ingest.columns.pooling import experiment_columns
from abcore.ingest.columns.summaries import summary_columns
from abcore.ingest.columns.tables import as_one_table, has_a_part
from abcore.ingest.columns.vocabulary import tracker_of
from abcore.ingest.money import currency_notes, require_own_currency
from abcore.ingest.narrowing import require_fetched
from abcore.ingest.people import Exclusions, link_notes
from abcore.ingest.reading import Reading, dated_unit, outlying_dates_in, timeline_of, undated_unit
from abcore.ingest.rows import local
from abcore.ingest.rows.account import part_and_line
from abcore.ingest.rows.extraction import Extraction, prepare_extraction
from abcore.ingest.rows.links import LinkRules, Links
from abcore.ingest.rows.membership import Groups, Pivot, arms_of, labels_of, with_users_clusters
from abcore.ingest.rows.scan import Scanner
from abcore.ingest.rows.tally import Tally
from abcore.ingest.rows.users import EntryRules, resolve_users
from abcore.ingest.sources.spark import sample_every_label, sent_to_spark
from abcore.ingest.sources.table import Table, with_care
from abcore.ingest.summaries import read_summaries
from abcore.ingest.survey import survey_of
from abcore.metrics.events import EventLog
from abcore.metrics.registry import quantities_of

# Read an event log, a panel or one row a user, with or without assignments.

_SCAN_SHARE = 0.7
"""The scan takes about this share of the time that reading takes."""


def read_log(
    layout: Layout,
    undecided: list[int],
    progress: Progress,
    *,
    needs_arms: bool,
    lists_rows: bool,
    pivot: Pivot | None,
) -> Reading:
    """Read a log. Outlying dates are known only at the end, so one with some is read twice.

    The metrics at the places `undecided` take their history as a covariate, if the rows have any.
    """
    requirements.require_alike_ids(requirements.ids_of_one_kind(layout))
    for laid in layout.tables:
        require_own_currency(layout.plan.of_table(laid.table.key).data)
    wanted = quantities_of(history.with_history(layout.plan, undecided))
    extraction = replace(prepare_extraction(layout, wanted), lists_rows=lists_rows, pivot=pivot)
    reading, tally = _read(extraction, undecided, progress, needs_arms)
    log = reading.data
    outlying = outlying_dates_in(tally.rows_by_period, log.timeline, layout.plan.data)
    if pivot or not outlying:
        return reading
    assert isinstance(log, EventLog)
    log.shards.release()
    extraction = replace(extraction, without_outlying_dates=outlying.kept)
    reading, _ = _read(extraction, undecided, progress, needs_arms)
    return replace(reading, notes=(*outlying.notes, *reading.notes))


def _read(
    extraction: Extraction, undecided: list[int], progress: Progress, needs_arms: bool
) -> tuple[Reading, Tally]:
    layout, plan = extraction.layout, extraction.layout.plan
    shards, scanner = _scan(extraction, lambda share, doing: progress(_SCAN_SHARE * share, doing))
    require_defined(scanner.ledger, layout)
    notes = _bad_rows(layout, scanner)
    notes += requirements.rounded_ids(scanner, layout)

    arms = arms_of(shards, scanner, tracker_of(layout.assigning.table))
    requirements.require_labels(arms, layout, needs_arms)
    past = history.Past.of(extraction, scanner, arms, undecided)
    notes += past.notes
    extraction = past.extraction
    links = _links(extraction, shards, scanner, arms)
    exclusions = Exclusions.of(layout, scanner, links)
    rules = _entry_rules(extraction, shards, scanner, arms, past.began)
    rules = replace(rules, excluded=exclusions.of_experiment, excluded_from=exclusions.of_metrics)
    if links:
        shards = _regrouped(shards, links.followed, "key", extraction)
    if plan.design.cluster_column:
        shards = _regrouped(shards, with_users_clusters, "cluster", extraction)

    events, tallies = shards.consume(partial(resolve_users, rules))
    tally = Tally.empty(len(arms.names))
    for done, own in enumerate(tallies, 1):
        tally.merge(own)
        progress(_SCAN_SHARE + (1 - _SCAN_SHARE) * done / len(shards), "Matching rows to users")
    tally.ledger.merge(scanner.ledger)
    tally.needed_places += [links.places_of_spare] if links else []
    notes += link_notes(layout, links, tally, arms.names, rules.slots) if links else []
    notes += requirements.require_joins(layout, tally)
    requirements.require_whole_clusters(tally, plan)
    requirements.require_users(arms, tally, layout, needs_arms)
    notes += requirements.require_outcomes(layout, tally)

    timeline = _timeline(layout, rules, tally, scanner)
    plan, guessed = past.plan_given(tally), dict(layout.guessed)
    if plan.primary.covariates != layout.plan.primary.covariates:
        guessed["covariate"] = PRE_EXPERIMENT
    if timeline.is_dated and not plan.data.every:
        guessed["every"] = timeline.grain
    notes += findings.unknown_arms(plan, scanner)
    notes += findings.time_formats(extraction)
    notes += findings.repeats(layout, tally)
    notes += arms.notes
    notes += exclusions.notes(tally, arms.names)
    notes += findings.slips_in_sql(layout)
    notes += requirements.short_tables(layout, scanner, timeline)
    notes += findings.several_arms(tally, plan)
    notes += findings.user_notes(layout, tally, timeline)
    notes += currency_notes(layout)
    notes += findings.hidden_ramp(layout, arms.names)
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
    survey = survey_of(layout, scanner.sampler, log, links, extraction.timezone)
    notes += findings.cluster_notes(survey, tally)
    reading = Reading(
        data=log,
        survey=survey,
        plan=plan.with_data(every=timeline.grain if timeline.is_dated else None),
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
        needed_places=np.unique(np.concatenate(tally.needed_places)) if rules.lists_rows else None,
        repeating_parts=frozenset(tally.repeating_parts),
    )
    return reading, tally


def _bad_rows(layout: Layout, scanner: Scanner) -> list[Note]:
    """Each table answers for its own, so that a large one cannot hide a small one's."""
    tables = [each.table for each in layout.tables]
    notes = []
    for number, laid in enumerate(layout.tables):
        plan = layout.plan.of_table(laid.table.key).with_data(
            user=laid.user, time=laid.time, alias=laid.alias, exposure_time=laid.exposure
        )
        with about_table(laid.table.given_name):
            notes += require_readable(scanner.ledger.only(number), tables, plan, [laid.table])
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
            from abcore.ingest.rows import spark

            found = spark.first_match(projection, query)
        else:
            found = next((text for (text,) in projection.part.query(query)), None)
        if found:
            return say("user.with_id", id=found)
    return None


def _scan(extraction: Extraction, progress: Progress) -> tuple[Shards[Rows], Scanner]:
    if extraction.layout.events.table.is_in_spark:
        from abcore.ingest.rows import spark

        return spark.scan(extraction, progress)
    return local.scan(extraction, progress)


def _entry_rules(
    extraction: Extraction, shards: Shards[Rows], scanner: Scanner, arms: Groups, began: int
) -> EntryRules:
    plan, time = extraction.layout.plan, extraction.time
    times, laid = scanner.times, list(enumerate(extraction.layout.tables))
    date_only = times.date_only if time and not time.is_numbered else set()
    if time and not time.is_numbered:
        is_weekly = not times.with_clock and len(times.weekdays) == 1 and _has_three_days(shards)
        grain = dated_unit(plan.data, is_date_only=bool(date_only), is_weekly=is_weekly)
    else:
        grain = undated_unit(plan.data, is_numbered=bool(time) or len(plan.primary.value) > 1)
    attributes = [(number, each) for number, each in laid if each.table.role is Role.ATTRIBUTES]
    return EntryRules(
        arms=arms,
        labels={slot: labels_of(codes) for slot, codes in scanner.labels.items()},
        slots=extraction.slots,
        grain=grain,
        timezone=extraction.timezone,
        start=extraction.span.start,
        began=began,
        drop_duplicates={
            number: plan.of_table(each.table.key).data.drop_duplicates for number, each in laid
        },
        stacked=tuple(number for number, each in laid if each.may_overlap),
        pivot=extraction.pivot,
        grace=(plan.data.grace or 0) * 60 * SECOND,
        keeps_first_arm=plan.design.two_arm_users != "drop",
        lists_rows=extraction.lists_rows,
        shared_keys=tuple(scanner.rounded.shared),
        date_only=tuple(date_only),
        outcome_tables=()
        if extraction.layout.assigning.holds_outcomes
        else tuple(number for number, each in laid if each.holds_outcomes),
        attributes=tuple(number for number, _ in attributes),
        choosing_users=tuple(number for number, each in attributes if Filters.on(each.table, plan)),
        keys_of_slots=extraction.keys_of_slots,
    )


def _has_three_days(shards: Shards[Rows]) -> bool:
    def first_days(rows: Rows) -> list[int]:
        days: list[int] = np.unique(rows["time"][rows["time"] > 0] // DAY)[:3].tolist()
        return days

    return len({day for days in shards.map(first_days) for day in days}) >= 3


def _links(
    extraction: Extraction, shards: Shards[Rows], scanner: Scanner, arms: Groups
) -> Links | None:
    layout = extraction.layout
    if not layout.ids:
        return None
    rules = LinkRules(
        arm_of_label=arms.of_label,
        start=int(clock_of(extraction.timezone).instants(np.array(extraction.span.start))),
        arms_follow_logins=layout.assigning.holds_outcomes,
    )
    return Links.of(shards, scanner.spare_links, rules, layout)


def _regrouped(
    shards: Shards[Rows], prepare: Callable[[Rows], Rows], by: str, extraction: Extraction
) -> Shards[Rows]:
    if extraction.layout.events.table.is_in_spark:
        from abcore.ingest.rows import spark

        return spark.regrouped(shards, prepare, by, extraction.most_rows)
    return local.regrouped(shards, prepare, by, extraction.most_rows)


def _timeline(layout: Layout, rules: EntryRules, tally: Tally, scanner: Scanner) -> Timeline:
    panel_periods = len(layout.plan.primary.value)
    if panel_periods > 1:
        return Timeline("period", 1, panel_periods)
    return timeline_of(
        tally.rows_by_period,
        rules.grain,
        layout.plan.data.timezone,
        last=tally.last,
        is_date_only=any(
            scanner.times.spans[each].last // DAY == tally.last // DAY for each in rules.date_only
        )
        or bool(rules.date_only and not scanner.times.with_clock),
    )


# Read tables as whichever shape they have.


def read(
    tables: Sequence[Table],
    plan: Plan,
    progress: Progress = no_progress,
    *,
    needs_arms: bool = True,
    lists_rows: bool = False,
    pivot: Pivot | None = None,
) -> Reading:
    """The events come first among the tables. `lists_rows` asks for `Reading.needed_places`."""
    tables = [table for table in tables if has_a_part(table, plan)]
    is_in_spark = any(table.is_in_spark for table in tables)
    if is_in_spark:
        frames = (part.spark_frame for table in tables for part in table.parts)
        session = next(each for each in frames if each is not None).sparkSession
        tables = [sent_to_spark(table, session) for table in tables]
        _prepare_spark([table for table in tables if table.rows])
    for table in tables:
        if not table.rows and (table is tables[0] or table.role is Role.ASSIGNMENTS):
            raise refusal("no_rows", table=table.name)

    undecided = plan.open_to_history
    plan = plan.without_declined()

    def work() -> Reading:
        of_one_table = as_one_table(plan, tables[0])
        columns = summary_columns(tables[0], of_one_table) if len(tables) == 1 else None
        if not columns:
            layout = lay_out(tables, plan, needs_arms=needs_arms)
            require_fetched(layout, plan)
            return read_log(
                layout,
                undecided,
                progress,
                needs_arms=needs_arms,
                lists_rows=lists_rows,
                pivot=pivot,
            )
        if is_in_spark:
            raise refusal("spark_summaries")
        return read_summaries(tables[0], columns, of_one_table)

    try:
        reading = with_care(tables, work)
    except OSError as error:
        raise refusal("reading_failed", reason=error.strerror or error) from None
    return replace(reading, notes=(*reading.notes, *findings.of_files(tables)))


def _prepare_spark(tables: Sequence[Table]) -> None:
    """Guesses are made from a sample, which must not miss a second experiment or a rare event."""
    for table in tables:
        if len(table.parts) > 1 or not table.is_in_spark:
            raise refusal("spark_mixed")
        (part,) = table.parts
        telling = [
            *experiment_columns(table.columns),
            *words.ranked(table.columns, words.EVENT)[:1],
        ]
        for column in (*telling, *currency_columns(table)):
            sample_every_label(part, column)
        table.find_nested_columns()

"""What a log's rows turned out to hold: reasons to refuse it, and notes for the result."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from abcore.base.figures import quoted
from abcore.base.timeline import Timeline
from abcore.messages import InputError, Message, Note, note, question, refusal, say, suggestion
from abcore.metrics.kinds import inputs_of
from abcore.parsing import missing
from abcore.parsing.labels import ANY, fold, fold_label
from abcore.parsing.words import mentions
from abcore.plans.metric import Metric
from abcore.plans.plan import Plan
from abcore.plans.quantity import Quantity, Timing
from abcore.plans.values import NO_COLUMN, Match
from abcore.reading.checks import check_arms
from abcore.rows.extraction import Extraction, measures_of
from abcore.rows.scan import Scanner
from abcore.schema import vocabulary as words
from abcore.schema.clusters import suspected_cluster
from abcore.schema.experiments import unlike_splits
from abcore.schema.layout import Layout, TableLayout, named_columns
from abcore.schema.outcome import outcome_name
from abcore.schema.sampled import holds_dates
from abcore.sources.reasons import Reason
from abcore.sources.table import ORIGINS, Table
from abcore.sums.moments import VALUE
from abcore.users.groups import Groups
from abcore.users.tally import Tally

_MOST_UNMATCHED = 0.8
_MOST_DROPPED = 0.05
_MOST_ROUNDED = 0.05
_FEW = 0.01


def _lacks_label(table: Table, wanted: Match, option: str) -> Message | None:
    labels = table.labels(wanted.column, 1000)
    if wanted.label == ANY:
        is_filled = any(fold(label) not in missing.VALUES for label in labels)
        return None if is_filled else say("blank_column", columns=[wanted.column])
    if fold_label(wanted.label) in map(fold_label, labels):
        return None
    hint = suggestion(wanted.label, labels)
    return say(
        "no_such_label", option=option, label=wanted.label, column=wanted.column, suggestion=hint
    )


def check_labels(arms: Groups, layout: Layout, needs_arms: bool) -> None:
    """With no arm at all, a filter that matches nothing is the likeliest cause."""
    if not arms.names:
        for wanted in layout.plan.data.where:
            table = next(each.table for each in layout.tables if each.table.named(wanted.column))
            if fault := _lacks_label(table, wanted, "where"):
                raise InputError(fault)
    if needs_arms or not arms.names:
        slip = next((each.said for each in arms.notes if each.code == "tiny_arm"), "")
        check_arms(arms.names, layout.plan, slip)


def check_users(arms: Groups, tally: Tally, plan: Plan, needs_arms: bool) -> None:
    populated = [arm for arm, users in zip(arms.names, tally.users, strict=True) if users]
    if len(populated) < (2 if needs_arms else 1):
        why: Message | str = ""
        if tally.in_several_arms:
            why = say("too_few_arms.several", users=tally.in_several_arms)
        elif tally.ledger.total(Reason.BEFORE_START):
            why = say("too_few_arms.early")
        check_arms(populated, plan, why)
    if not tally.rows_by_period and len(plan.primary.value) < 2:
        raise refusal("no_assigned_events")


def check_outcomes(layout: Layout, tally: Tally) -> Iterator[Note]:
    """Say why, if a metric found no number in any row. Only the primary one must."""
    for metric in layout.plan.metrics:
        for name, quantity in inputs_of(metric).items():
            is_absent = quantity.timing is Timing.OUTCOME and quantity not in tally.recorded
            why = _why_absent(layout, tally, name, quantity) if is_absent else None
            if why and metric.is_primary:
                raise InputError(why)
            if why:
                yield _nothing_yet(metric, quantity, why)


def _why_absent(layout: Layout, tally: Tally, name: str, quantity: Quantity) -> Message | None:
    """An event that exists, but not among the rows that count, is no fault."""
    events = layout.events.table
    if rows := measures_of(quantity, events)[0].rows:
        return _lacks_label(events, rows, "event" if rows == quantity.rows else name)
    if name != VALUE:
        return None
    if len(layout.tables) > 1 and tally.ledger.total(Reason.NO_ARM):
        return say("no_assigned_events")
    return say("blank_column", columns=quantity.columns)


def _nothing_yet(metric: Metric, quantity: Quantity, why: Message) -> Note:
    if why.code == "no_such_label":
        facts: dict[str, Any] = why.facts
        return note("nothing_yet.label", name=metric.name, **facts)
    columns = why.facts.get("columns", quantity.columns)
    return note("nothing_yet", name=metric.name, columns=columns)


def rounded_ids(scanner: Scanner, layout: Layout) -> Iterator[Note]:
    rounded, column = scanner.rounded, ", ".join(layout.events.user)
    rows = sum(each.table.rows for each in layout.tables)
    if rounded.rows > _MOST_ROUNDED * rows or rounded.has_too_many:
        raise refusal("rounded_ids.many", share=rounded.rows / rows, column=column)
    if rounded.rows:
        count, shared = len(rounded.arms_by_key), len(rounded.shared)
        key = "rounded_ids.shared" if shared else "rounded_ids"
        yield note(key, count=count, shared=shared, column=column)


def unknown_arms(plan: Plan, scanner: Scanner) -> Iterator[Note]:
    for label in plan.data.exclude_arm:
        if fold_label(label) not in scanner.arms.codes and label.lower() != "null":
            yield note("unknown_arm", label=label)


def time_formats(extraction: Extraction) -> Iterator[Note]:
    by_table = {each.layout.table.role: each.time for each in extraction.projections}
    for time in by_table.values():
        if time and time.utc_by:
            zone = extraction.layout.plan.data.timezone
            yield note("time_format.utc", level="info", tracker=time.utc_by, zone=zone)
        elif time and time.start:
            details = ", ".join(time.details)
            yield note("time_format.yearless", level="info", details=details, start=time.start)
        elif time and time.details:
            yield note("time_format", level="info", details=", ".join(time.details))


def several_arms(tally: Tally, plan: Plan) -> Iterator[Note]:
    """Those who come back are the ones who can change arm, so leaving many out is a bias."""
    everyone = tally.in_several_arms + tally.users.sum()
    who = (
        say("multiple_arms.clusters") if plan.design.cluster_column else say("multiple_arms.users")
    )
    if kept := tally.kept_in_first_arm:
        yield note("multiple_arms.kept", users=kept, share=kept / everyone, who=who)
    if dropped := tally.in_several_arms:
        share = dropped / everyone
        has_cause = tally.first_arms_changed or tally.has_one_way_moves
        is_biased = share > _MOST_DROPPED or (has_cause and not kept)
        if not is_biased:
            yield note("multiple_arms", users=dropped, share=share, who=who)
        elif kept or plan.design.two_arm_users == "first":
            yield note("multiple_arms.at_once", level="alert", users=dropped, share=share, who=who)
        else:
            yield note("multiple_arms.many", level="alert", users=dropped, share=share, who=who)


def check_clusters(tally: Tally, plan: Plan) -> None:
    if plan.design.two_arm_users != "first" and tally.mixed_clusters > tally.shared_clusters / 2:
        raise refusal(
            "mixed_clusters",
            column=plan.design.cluster,
            mixed=tally.mixed_clusters,
            shared=tally.shared_clusters,
        )


def cluster_notes(layout: Layout, tally: Tally) -> Iterator[Note]:
    users, named = tally.without_cluster, str(layout.plan.design.cluster)
    if users > _FEW * tally.users.sum() and not layout.tables[-1].table.named(named):
        yield note("no_cluster.in_assignments", level="alert", users=users, column=named)
    elif users:
        yield note("no_cluster", users=users, column=named)
    if column := suspected_cluster(layout):
        choices = [column, NO_COLUMN]
        asks = question("which_cluster", option="cluster", choices=choices, column=column)
        yield replace(note("suspected_cluster", level="alert", column=column), asks=asks)


def user_notes(layout: Layout, tally: Tally, timeline: Timeline) -> Iterator[Note]:
    events = layout.events
    if tally.duplicates and not layout.plan.data.drop_duplicates:
        yield _duplicates(events, tally.duplicates)
    if not events.user:
        yield note("no_user_column", level="warning" if "user" in layout.guessed else "info")
    if tally.enter_by_outcome and events.assigns and _may_lack_users(layout, tally, timeline):
        yield note("buyers_only")


def _duplicates(events: TableLayout, rows: int) -> Note:
    if not events.user:
        return note("duplicate_rows.without_ids", level="info", rows=rows)
    if events.event_id:
        return note("duplicate_rows.resent", rows=rows, column=events.event_id)
    return note("duplicate_rows", level="warning" if events.time else "info", rows=rows)


def _may_lack_users(layout: Layout, tally: Tally, timeline: Timeline) -> bool:
    """Not if the measure is never 0, nor if everyone has a row in every period."""
    name = outcome_name(layout.plan.primary, layout.plan)
    is_a_measure = mentions(name, words.ALWAYS_POSITIVE) and not mentions(name, words.TAKINGS)
    is_never_zero = is_a_measure and bool(layout.plan.primary.value)
    is_full_panel = timeline.count > 1 and tally.used == tally.users.sum() * timeline.count
    return not (is_never_zero or is_full_panel)


def doubts(layout: Layout, tally: Tally, arms: Groups, timeline: Timeline) -> Iterator[Note]:
    """Signs that the file does not mean what it was read as."""
    events, primary = layout.events, layout.plan.primary
    # In a log of events a blank is a row of another kind. In a panel, or with one row a user, it
    # may be a lost measurement.
    is_panel = not timeline.is_dated or tally.used == tally.users.sum()
    if tally.blanks.any() and is_panel and events.assigns and primary.value and not primary.event:
        by_arm = zip(arms.names, tally.blanks, strict=True)
        yield note("blank_values", counts=", ".join(f"{n:,} in {quoted(arm)}" for arm, n in by_arm))
    unmatched = tally.ledger.total(Reason.NO_ARM)
    if not events.assigns and unmatched > _MOST_UNMATCHED * events.table.rows:
        yield note("unmatched_events", events=unmatched)
    others = [column for column in events.table.columns if column != events.time]
    exposures = [each for each in others if mentions(each, ("expos", "assign"))]
    exposures = [each for each in exposures if holds_dates(events.table, each)]
    if events.assigns and events.time and exposures:
        yield note("exposure_column", column=exposures[0])
    assigning = layout.tables[-1]
    if assigning.arm:
        taken = [
            *named_columns(layout.plan),
            *assigning.user,
            assigning.arm,
            assigning.time,
            *ORIGINS,
        ]
        yield from unlike_splits(assigning.table, assigning.user, assigning.arm, taken)

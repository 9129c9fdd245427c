"""What a log's rows turned out to hold: reasons to refuse it, and notes for the result."""

import re
from collections.abc import Iterator

from abcore.base.figures import quoted
from abcore.base.timeline import Timeline
from abcore.messages import Message, Note, note, refusal, say, suggestion
from abcore.metrics.kinds import inputs_of
from abcore.parsing.labels import fold_label
from abcore.plans.plan import Plan
from abcore.plans.quantity import Quantity, Timing
from abcore.plans.values import Match
from abcore.reading.checks import check_arms
from abcore.rows.extraction import Extraction, measures_of
from abcore.rows.scan import Scanner
from abcore.schema.clusters import suspected_cluster
from abcore.schema.layout import Layout
from abcore.schema.vocabulary import key
from abcore.sources.reasons import Reason
from abcore.sources.table import Table
from abcore.sums.moments import VALUE
from abcore.users.groups import Groups
from abcore.users.tally import Tally

_MOST_UNMATCHED = 0.8
_MOST_DROPPED = 0.05
_NAMES_AN_EXPOSURE = re.compile("^(first_)?(expos|assign).*(time|date|at|stamp)$")


def _require_label(table: Table, wanted: Match, option: str) -> None:
    labels = table.labels(wanted.column, 1000)
    if fold_label(wanted.label) not in map(fold_label, labels):
        raise refusal(
            "no_such_label",
            option=option,
            label=wanted.label,
            column=wanted.column,
            suggestion=suggestion(wanted.label, labels),
        )


def check_labels(arms: Groups, layout: Layout, needs_arms: bool) -> None:
    """With no arm at all, a filter that matches nothing is the likeliest cause."""
    if not arms.names:
        for wanted in layout.plan.data.where:
            table = next(each.table for each in layout.tables if each.table.named(wanted.column))
            _require_label(table, wanted, "where")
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


def check_outcomes(layout: Layout, tally: Tally) -> None:
    """Say why, if a metric found no number in any row."""
    for metric in layout.plan.metrics:
        for name, quantity in inputs_of(metric).items():
            if quantity.timing is Timing.OUTCOME and quantity not in tally.recorded:
                _explain_absence(layout, tally, name, quantity)


def _explain_absence(layout: Layout, tally: Tally, name: str, quantity: Quantity) -> None:
    """An event that exists, but not among the rows that count, is no fault."""
    events = layout.events.table
    rows = measures_of(quantity, events)[0].rows
    if rows:
        _require_label(events, rows, "event" if rows == quantity.rows else name)
    elif name == VALUE and len(layout.tables) > 1 and tally.ledger.total(Reason.NO_ARM):
        raise refusal("no_assigned_events")
    elif name == VALUE:
        raise refusal("blank_column", columns=quantity.columns)


def unknown_arms(plan: Plan, scanner: Scanner) -> Iterator[Note]:
    for label in plan.data.exclude_arm:
        if fold_label(label) not in scanner.arms.codes and label.lower() != "null":
            yield note("unknown_arm", label=label)


def time_formats(extraction: Extraction) -> Iterator[Note]:
    by_table = {each.layout.table.role: each.time for each in extraction.projections}
    for time in by_table.values():
        if time and time.start:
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
        is_biased = share > _MOST_DROPPED or (tally.first_arms_changed and not kept)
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
    if tally.without_cluster:
        yield note("no_cluster", users=tally.without_cluster, column=layout.plan.design.cluster)
    if column := suspected_cluster(layout):
        yield note("suspected_cluster", level="alert", column=column)


def user_notes(layout: Layout, tally: Tally) -> Iterator[Note]:
    events = layout.events
    if tally.duplicates and not layout.plan.data.drop_duplicates:
        is_telling = events.user and events.time
        yield note(
            "duplicate_rows", level="warning" if is_telling else "info", rows=tally.duplicates
        )
    if not events.user:
        yield note("no_user_column", level="warning" if "user" in layout.guessed else "info")
    if tally.enter_by_outcome and events.assigns:
        yield note("buyers_only")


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
    exposures = [column for column in others if _NAMES_AN_EXPOSURE.search(key(column))]
    if events.assigns and events.time and exposures:
        yield note("exposure_column", column=exposures[0])

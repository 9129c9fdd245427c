"""What a log must hold to be analysed at all. A near miss is a note."""

from collections.abc import Iterator
from typing import Any

from abcore.messages import InputError, Message, Note, note, refusal, say, suggestion
from abcore.metrics.kind import TRIGGER
from abcore.metrics.kinds import inputs_of
from abcore.parsing.labels import ANY, fold_label, without_missing
from abcore.plans.metric import Metric
from abcore.plans.plan import AnyPlan
from abcore.plans.quantity import Quantity, Timing
from abcore.plans.values import Match
from abcore.reading.checks import check_arms
from abcore.rows.extraction import measures_of
from abcore.rows.scan import Scanner
from abcore.schema.layout import Layout
from abcore.schema.matching import filters_on
from abcore.sources.reasons import Reason
from abcore.sources.table import Table
from abcore.sums.moments import VALUE
from abcore.users.groups import Groups
from abcore.users.tally import Tally

_MOST_ROUNDED = 0.05


def _lacks_label(table: Table, wanted: Match, option: str) -> Message | None:
    labels = table.labels(wanted.column, 1000)
    if wanted.label == ANY:
        return None if without_missing(labels) else say("blank_column", columns=[wanted.column])
    if fold_label(wanted.label) in map(fold_label, labels):
        return None
    hint = suggestion(wanted.label, labels)
    return say(
        "no_such_label", option=option, label=wanted.label, column=wanted.column, suggestion=hint
    )


def check_labels(arms: Groups, layout: Layout, needs_arms: bool) -> None:
    """With no arm at all, a filter that matches nothing is the likeliest cause."""
    if not arms.names:
        tables = [each.table for each in reversed(layout.tables)]
        for wanted in (*layout.plan.data.where, *filters_on(layout.assigning.table, layout.plan)):
            table = next(each for each in tables if each.named(wanted.column))
            if fault := _lacks_label(table, wanted, "where"):
                raise InputError(fault)
    if needs_arms or not arms.names:
        slip = next((each.said for each in arms.notes if each.code == "tiny_arm"), "")
        check_arms(arms.names, layout.assigning.arm, layout.plan.data, slip)


def check_users(arms: Groups, tally: Tally, layout: Layout, needs_arms: bool) -> None:
    populated = [arm for arm, users in zip(arms.names, tally.users, strict=True) if users]
    if len(populated) < (2 if needs_arms else 1):
        why: Message | str = ""
        if tally.in_several_arms:
            why = say("too_few_arms.several", users=tally.in_several_arms)
        elif tally.ledger.total(Reason.BEFORE_START):
            why = say("too_few_arms.early")
        check_arms(populated, layout.assigning.arm, layout.plan.data, why)
    if not tally.rows_by_period and len(layout.plan.primary.value) < 2:
        raise refusal("no_assigned_events")


def check_outcomes(layout: Layout, tally: Tally) -> Iterator[Note]:
    """Say why, if a metric found no number in any row. Only the primary one must."""
    for metric in layout.plan.metrics:
        for name, quantity in inputs_of(metric).items():
            is_absent = quantity.timing is Timing.OUTCOME and quantity not in tally.recorded
            why = None
            if quantity.steps and quantity.timing is Timing.OUTCOME:
                why = _lacks_step(layout, tally, quantity)
            elif is_absent:
                why = _why_absent(layout, tally, name, quantity)
            if why and metric.is_primary:
                raise InputError(why)
            if why:
                yield _nothing_yet(metric, quantity, why)


def _lacks_step(layout: Layout, tally: Tally, quantity: Quantity) -> Message | None:
    assert quantity.steps
    table, column = layout.called(quantity.table).table, quantity.steps.column
    for number, label in enumerate(quantity.steps.labels, 1):
        is_seen = (quantity, number) in tally.steps_seen
        if not is_seen and (why := _lacks_label(table, Match(column, label), "funnel")):
            return why
    return None


def _why_absent(layout: Layout, tally: Tally, name: str, quantity: Quantity) -> Message | None:
    """An event that exists, but not among the rows that count, is no fault."""
    events = layout.called(quantity.table).table
    if not events.rows:
        return say("blank_column", columns=quantity.columns or [events.given_name])
    if rows := measures_of(quantity, layout)[0].rows:
        return _lacks_label(
            events, rows, "event" if rows == quantity.rows and name != TRIGGER else name
        )
    if name != VALUE:
        return None
    if (
        len(layout.tables) > 1
        and quantity.table in (None, layout.events.table.key)
        and tally.ledger.total(Reason.NO_ARM)
    ):
        return say("no_assigned_events")
    return say("blank_column", columns=quantity.columns or [events.given_name])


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


def check_clusters(tally: Tally, plan: AnyPlan) -> None:
    if plan.design.two_arm_users != "first" and tally.mixed_clusters > tally.shared_clusters / 2:
        raise refusal(
            "mixed_clusters",
            column=plan.design.cluster,
            mixed=tally.mixed_clusters,
            shared=tally.shared_clusters,
        )

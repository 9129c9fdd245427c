"""What a log must hold to be analysed, and what several tables must share.

A near miss is a note.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from abcore.config.metric import Metric, Quantity, Timing
from abcore.config.plan import AnyPlan
from abcore.config.values import Match
from abcore.core.messages import InputError, Message, Note, note, refusal, say, suggestion
from abcore.core.timeline import DAY, Timeline
from abcore.ingest import values
from abcore.ingest.cells import ANY, fold_label, without_missing
from abcore.ingest.columns.conditions import Filters, Test, as_match, is_ever_met, written_as
from abcore.ingest.columns.layout import Layout, TableLayout
from abcore.ingest.reading import require_arms
from abcore.ingest.rows.measures import scan_columns_of
from abcore.ingest.rows.membership import Groups
from abcore.ingest.rows.scan import Scanner
from abcore.ingest.rows.tally import Tally
from abcore.ingest.sources.table import Table
from abcore.ingest.sources.workspace import Reason
from abcore.metrics.kind import TRIGGER
from abcore.metrics.registry import inputs_of
from abcore.stats.moments import VALUE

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


def _unmet(layout: Layout, table: Table, test: Test, option: str) -> Message | None:
    """Say so, if no row of the table meets a condition."""
    if (match := as_match(test)) and table.named(match.column):
        why = _lacks_label(table, match, option)
        return why and replace(why, facts=why.facts | {"written": written_as(test)})
    if isinstance(test, Match) or is_ever_met(table, [test], layout.plan):
        return None
    return say("no_rows_match", option=option, table=table.name, written=test.written)


def _unmet_filter(layout: Layout, table: Table) -> Message | None:
    filters = Filters.on(table, layout.plan)
    if not filters or not table.rows or table.has_row(filters.passes):
        return None
    unmet = filter(None, (_unmet(layout, table, each, "where") for each in filters.tests))
    written = " AND ".join(dict.fromkeys(map(written_as, filters.tests)))
    return next(unmet, say("no_rows_match", option="where", table=table.name, written=written))


def require_labels(arms: Groups, layout: Layout, needs_arms: bool) -> None:
    """With no arm at all, a filter that matches nothing is the likeliest cause."""
    if not arms.names:
        for laid in reversed(layout.tables):
            if fault := _unmet_filter(layout, laid.table):
                raise InputError(fault)
    if needs_arms or not arms.names:
        why = next((each.said for each in arms.notes if each.code == "tiny_arm"), "")
        require_arms(arms.names, layout.assigning.arm, layout.plan.data, why)


def require_users(arms: Groups, tally: Tally, layout: Layout, needs_arms: bool) -> None:
    populated = [arm for arm, users in zip(arms.names, tally.users, strict=True) if users]
    if len(populated) < (2 if needs_arms else 1):
        for fault in filter(None, (_unmet_filter(layout, each.table) for each in layout.tables)):
            raise InputError(fault)
        why: Message | str = ""
        if tally.in_several_arms:
            why = say("too_few_arms.several", users=tally.in_several_arms)
        elif tally.ledger.total(Reason.EXCLUDED_USER):
            why = say("too_few_arms.excluded")
        elif tally.ledger.total(Reason.BEFORE_START):
            why = say("too_few_arms.early")
        require_arms(populated, layout.assigning.arm, layout.plan.data, why)
    if not tally.rows_by_period and len(layout.plan.primary.value) < 2:
        if early := tally.ledger.total(Reason.BEFORE_EXPOSURE):
            raise refusal("all_before_exposure", rows=early)
        raise refusal("no_assigned_events")


def require_outcomes(layout: Layout, tally: Tally) -> Iterator[Note]:
    """Say why, if a metric found no number in any row. Only the primary one must."""
    for metric in layout.plan.metrics:
        for name, quantity in inputs_of(metric).items():
            is_absent = quantity.timing is Timing.OUTCOME and quantity not in tally.recorded
            why = None
            if quantity.steps and quantity.timing is Timing.OUTCOME:
                why = _lacks_step(layout, tally, quantity)
            elif is_absent:
                why = _why_absent(layout, tally, metric, name, quantity)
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


def _why_absent(
    layout: Layout, tally: Tally, metric: Metric, name: str, quantity: Quantity
) -> Message | None:
    """An event that exists, but not among the rows that count, is no fault."""
    events = layout.called(quantity.table).table
    if not events.rows:
        return say("blank_column", columns=quantity.columns or [events.given_name])
    if fault := _unmet_filter(layout, events):
        return fault
    if rows := scan_columns_of(quantity, layout)[0].rows:
        options = {str(metric.event): "event", str(metric.filter): "filter"}
        if name == TRIGGER:
            options = {}
        unmet = (_unmet(layout, events, each, options.get(written_as(each), name)) for each in rows)
        return next(filter(None, unmet), None)
    if name != VALUE:
        return None
    early = tally.ledger.total(Reason.BEFORE_EXPOSURE)
    if early and all(events.named(each) and events.present(each) for each in quantity.columns):
        return say("all_before_exposure", rows=early)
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
    if why.code == "no_rows_match":
        return note("nothing_yet.condition", name=metric.name, written=why.facts["written"])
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


def require_whole_clusters(tally: Tally, plan: AnyPlan) -> None:
    if plan.design.two_arm_users != "first" and tally.mixed_clusters > tally.shared_clusters / 2:
        raise refusal(
            "mixed_clusters",
            column=plan.design.cluster,
            mixed=tally.mixed_clusters,
            shared=tally.shared_clusters,
        )


# Whether several tables really are about the same users, over the same time.

_FEWEST_TO_TELL = 20
"""So many rows without one assigned user are no chance."""
_ROWS_EXPECTED_IN_A_GAP = 30
_PADDED = re.compile(r"0+[1-9]\d*")
"""An id of zeros alone is a placeholder, as for a guest, and shows no padding."""


def _some_ids(laid: TableLayout) -> list[str]:
    return laid.table.present(laid.user[0])


def ids_of_one_kind(layout: Layout) -> dict[str, list[str]]:
    """Give some of each table's ids, where several tables have those that were exposed."""
    alike = [laid for laid in layout.tables if laid.user and laid.alias not in laid.user]
    return {laid.table.key: _some_ids(laid) for laid in alike if len(alike) > 1}


def require_alike_ids(by_table: Mapping[str, Sequence[str]]) -> None:
    """Where one table has 00123 and another 123, the longer ids match and the rest are lost."""
    for name, own in by_table.items():
        padded = {int(each): each for each in own if _PADDED.fullmatch(each) and len(each) < 40}
        width = min(map(len, padded.values()), default=0)
        is_padded = bool(padded) and not any(each.isdecimal() and len(each) < width for each in own)
        for other, theirs in by_table.items() if is_padded else ():
            is_numbers = all(each.isdecimal() and not _PADDED.fullmatch(each) for each in theirs)
            if short := [each for each in theirs if is_numbers and len(each) < width]:
                example = padded.get(int(short[0]), next(iter(padded.values())))
                raise refusal("unlike_ids", table=other, own=short[0], other=name, theirs=example)


def require_joins(layout: Layout, tally: Tally) -> Iterator[Note]:
    for number, laid in enumerate(layout.tables):
        left_out = tally.ledger.of_table(number)
        strangers = left_out[Reason.NO_ARM]
        members = laid.table.rows - left_out.total() + left_out[Reason.BEFORE_EXPOSURE]
        members += left_out[Reason.EXCLUDED_USER]
        if laid.assigns or members or not strangers:
            continue
        own, theirs = (next(iter(_some_ids(each)), "") for each in (laid, layout.assigning))
        facts: dict[str, Any] = {"table": laid.table.key, "other": layout.assigning.table.key}
        if layout.ids:
            facts["other"] = " or ".join(
                each.table.key
                for each in layout.tables
                if each.assigns or each.alias not in (None, *each.user)
            )
        elif own.isdecimal() != theirs.isdecimal():
            raise refusal("unlike_ids", own=own, theirs=theirs, **facts)
        if strangers >= _FEWEST_TO_TELL or not number:
            column = ", ".join(laid.user)
            raise refusal("ids_never_match", own=own, theirs=theirs, column=column, **facts)
        yield note("unmatched_table", **facts)
    for number, (count, key) in tally.listed_twice.items():
        laid = layout.tables[number]
        raise refusal("user_twice", table=laid.table.key, count=count, example=_id_of(laid, key))


def _id_of(laid: TableLayout, key: int) -> str:
    for part in laid.table.parts:
        texts = [values.trimmed_id(part.cell(column)) for column in laid.user]
        query = f"SELECT concat_ws(', ', {', '.join(texts)}) {part.sound_rows}"
        for (found,) in part.query(f"{query} AND {values.hashed_id(texts)} = {key} LIMIT 1"):
            return str(found)
    return "…"


def short_tables(layout: Layout, scanner: Scanner, timeline: Timeline) -> Iterator[Note]:
    """A table that was exported earlier than the rest makes the last days' users look idle."""
    if layout.plan.is_of_a_log or not timeline.is_dated or timeline.data_end is None:
        return
    for number, (first, last, rows) in scanner.times.spans.items():
        laid = layout.tables[number]
        gap = timeline.data_end - (last + DAY if number not in scanner.times.with_clock else last)
        expected = rows * gap / max(last - first, DAY)
        if laid.holds_outcomes and gap > DAY and expected >= _ROWS_EXPECTED_IN_A_GAP:
            end, others = timeline.spoken_moment(last // DAY * DAY), timeline.spoken(timeline.count)
            yield note("short_table", table=laid.table.key, last=end, others=others)

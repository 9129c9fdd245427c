"""The columns and filters that a plan names, found in the tables."""

from collections.abc import Sequence
from dataclasses import replace

from abcore.config.metric import PRE_EXPERIMENT, PRE_EXPOSURE, Metric
from abcore.config.plan import AnyPlan, Plan
from abcore.config.tables import TablePlan
from abcore.config.values import NO_COLUMN, Match
from abcore.core.limits import MAX_BREAKDOWNS, MAX_COVARIATES
from abcore.core.messages import refusal, suggestion
from abcore.ingest import times
from abcore.ingest.cells import ANY, NO_CELL, Cell, fold, has_label, is_blank
from abcore.ingest.columns.pooling import experiment_columns
from abcore.ingest.columns.sample import kind_of_dates
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import Table


def is_none(table: Table, name: str) -> bool:
    """Whether a name says that there is no such column."""
    return fold(name) == NO_COLUMN and not table.named(name)


def find_optional(table: Table, name: str, option: str) -> str | None:
    return None if is_none(table, name) else table.find(name, option)


def find_all(table: Table, names: Sequence[str], option: str) -> tuple[str, ...]:
    """A name that is no column may be several, with commas between them."""
    if len(names) == 1 and is_none(table, names[0]):
        return ()
    found = []
    for name in names:
        for each in [name] if table.named(name) else name.split(","):
            found.append(table.find(each, option))
    return tuple(found)


def column_or_match(table: Table, written: str, option: str) -> str | Match:
    """A column, or the rows to count if it is no column but reads COL=LABEL."""
    if table.named(written) or "=" not in written:
        return table.find(written, option)
    column, label = written.split("=", 1)
    return Match(table.find(column, option), label)


def with_names_found(plan: Plan, tables: Sequence[Table]) -> Plan:
    """The plan with its metrics', filters' and design's columns found. The events come first."""
    metrics = tuple(_metric_found(metric, tables) for metric in plan.metrics)
    where = [Match(_in_any(tables, column, "where"), label) for column, label in plan.data.where]
    by = _all_in_any(tables, plan.design.breakdowns, "by", MAX_BREAKDOWNS)
    own = tuple(_with_filters_found(each, tables) for each in plan.tables)
    plan = replace(plan, metrics=metrics, tables=own).with_data(where=tuple(where))
    return plan.with_design(
        breakdowns=tuple(by), cluster=_cluster_found(plan.design.cluster, tables)
    )


def _cluster_found(name: str | None, tables: Sequence[Table]) -> str | None:
    if name and fold(name) == NO_COLUMN:
        return NO_COLUMN
    return name and _in_any(tables, name, "cluster")


def _all_in_any(tables: Sequence[Table], names: Sequence[str], option: str, most: int) -> list[str]:
    """Find columns that describe users, in whichever table has them. Each column counts once."""
    found = []
    for name in names:
        is_one = any(table.named(name) for table in tables)
        for each in [name] if is_one else name.split(","):
            is_word = option == "covariate" and fold(each) in (PRE_EXPOSURE, PRE_EXPERIMENT)
            found.append(fold(each) if is_word else _in_any(tables, each, option))
    if len(set(found)) > most:
        raise refusal("too_many_named", option=option, limit=most)
    return list(dict.fromkeys(found))


def _in_any(tables: Sequence[Table], name: str, option: str) -> str:
    events, *others = tables
    for table in reversed(others):
        if found := table.named(name):
            return found
    if not events.given_name or events.named(name):
        return events.find(name, option)
    known = list(dict.fromkeys(column for table in tables for column in table.columns))
    hint = suggestion(name, known)
    raise refusal(
        "no_such_column",
        option=option,
        choices=known,
        column=name,
        table="the tables",
        suggestion=hint,
    )


def table_called(tables: Sequence[Table], name: str | None) -> Table:
    """The events, where tables have no names."""
    return next((table for table in tables if table.key == name), tables[0])


def _metric_found(metric: Metric, tables: Sequence[Table]) -> Metric:
    events = table_called(tables, metric.table)
    value = find_all(events, metric.value, "value")
    event, funnel, trigger = metric.event, metric.funnel, metric.trigger
    if event:
        event = Match(events.find(event.column, "event"), event.label)
    if len(value) == 1:
        value, event = _as_counted(events, value[0], event)
    if funnel:
        funnel = replace(funnel, column=events.find(funnel.column, "funnel"))
    if trigger and len(value) > 1:
        raise refusal("trigger_of_panel")
    if trigger:
        triggering = table_called(tables, metric.trigger_table or metric.table)
        trigger = Match(triggering.find(trigger.column, "trigger"), trigger.label)
    covariates = _all_in_any(tables, metric.covariates, "covariate", MAX_COVARIATES)
    for column in set(covariates).intersection(value):
        raise refusal("covariate_is_outcome", column=column)
    if metric.denominator:
        counted = table_called(tables, metric.denominator_table or metric.table)
        column_or_match(counted, metric.denominator, "denominator")
        if len(value) > 1:
            raise refusal("ratio_of_panel")
    return replace(
        metric,
        value=value,
        event=event,
        funnel=funnel,
        trigger=trigger,
        covariates=tuple(covariates),
    )


def _as_counted(
    events: Table, value: str, event: Match | None
) -> tuple[tuple[str, ...], Match | None]:
    """Dates and labels cannot be added up, so the rows that have one are counted."""
    is_dates = not event and kind_of_dates(events, value) == times.DATES
    is_labels = bool(event and event.column == value)
    if (is_dates or is_labels) and not is_numeric(events, value):
        return (), event or Match(value, ANY)
    return (value,), event


def _with_filters_found(own: TablePlan, tables: Sequence[Table]) -> TablePlan:
    for table in (each for each in tables if each.key == own.name):
        where = tuple(Match(table.find(column, "where"), label) for column, label in own.where)
        return replace(own, where=where)
    return own


def filters_on(table: Table, plan: AnyPlan) -> list[Match]:
    """List the table's own filters, and those of the plan whose column the table has."""
    where = (*plan.data.where, *plan.table(table.key).where)
    return [each for each in dict.fromkeys(where) if table.named(each.column)]


def passes(part: Part, where: Sequence[Match], arm: Cell | None = None) -> str:
    """SQL for whether a row passes the filters. Labels for one column are alternatives.

    Given `arm`, a row with no arm passes where it is blank: trackers name the experiment on
    exposure rows only.
    """
    tests = []
    for column in dict.fromkeys(column for column, _ in where):
        cell = part.cell(column)
        either = [has_label(cell, label) for other, label in where if other == column]
        if arm and (arm is not NO_CELL or experiment_columns([column])):
            either.append(f"({is_blank(cell)} AND {is_blank(arm)})")
        tests.append(f"({' OR '.join(either)})")
    return " AND ".join(tests) or "true"

"""The columns and filters that a plan names, found in the tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from abcore.config.conditions import Condition, Sql, condition
from abcore.config.metric import PRE_EXPERIMENT, PRE_EXPOSURE, Metric
from abcore.config.plan import AnyPlan, Plan
from abcore.config.tables import TablePlan
from abcore.config.values import NO_COLUMN, Match
from abcore.core.limits import MAX_BREAKDOWNS, MAX_COVARIATES, MAX_EXCLUSIONS
from abcore.core.messages import InputError, about_table, refusal
from abcore.ingest import times
from abcore.ingest.cells import ANY, fold
from abcore.ingest.columns.conditions import (
    Filters,
    Test,
    cells_of,
    columns_of,
    condition_in,
    exclusions_on,
    has_columns,
    is_expression,
    no_such_column,
    parsed_test,
    parsed_tests,
    value_in,
)
from abcore.ingest.columns.expressions import NUMBER, TRUTH, Kind, compiled
from abcore.ingest.columns.sample import kind_of_dates
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.sources.table import Table
from abcore.ingest.syntax import Expression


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


def with_names_found(plan: Plan, tables: Sequence[Table]) -> Plan:
    """The plan with its metrics', filters' and design's columns found. The events come first."""
    if len(plan.exclusions) + sum(len(each.exclude_users) for each in plan.tables) > MAX_EXCLUSIONS:
        raise refusal("too_many_exclusions", limit=MAX_EXCLUSIONS)
    metrics = tuple(_metric_found(metric, tables) for metric in plan.metrics)
    where = conditions_in(tables, plan.data.where, "where")
    by = _all_in_any(tables, plan.design.breakdowns, "by", MAX_BREAKDOWNS)
    own = tuple(_table_found(each, tables) for each in plan.tables)
    plan = replace(plan, metrics=metrics, tables=own).with_data(where=where)
    for table in (each for each in tables if each.rows):
        with about_table(table.given_name):
            for test, kind in definitions_on(table, plan, is_first=table is tables[0]):
                if isinstance(test, Expression):
                    compiled(test, cells_of(table, table.parts[0], plan), kind)
    return plan.with_design(
        breakdowns=tuple(by), cluster=_cluster_found(plan.design.cluster, tables)
    )


def conditions_in(
    tables: Sequence[Table], given: Sequence[Condition], option: str
) -> tuple[Condition, ...]:
    """Find conditions that hold for whichever tables have their columns."""
    found = tuple(condition_in(tables, each, option) for each in given)
    tests = parsed_tests(found, option)
    for test in (each for each in tests if isinstance(each, Expression)):
        if not any(has_columns(table, test) for table in tables):
            raise test.refusal("bad_expression.apart", columns=test.columns)
    return found


def definitions_on(
    table: Table, plan: AnyPlan, *, is_first: bool
) -> Iterator[tuple[Test, Kind | None]]:
    """Yield each condition and expression that is worked out on a table's rows, with its kind.

    A metric that names no table is of the first.
    """

    def is_own(name: str | None) -> bool:
        return name == table.key if name else is_first

    yield from ((each, TRUTH) for each in Filters.on(table, plan).tests)
    yield from ((each, TRUTH) for each in exclusions_on(table, plan).values())
    for metric in plan.metrics:
        if metric.trigger and is_own(metric.trigger_table or metric.table):
            yield parsed_test(metric.trigger, "trigger"), TRUTH
        if metric.filter and is_own(metric.table):
            yield parsed_test(metric.filter, "filter"), TRUTH
        values = [("value", each) for each in metric.value if is_own(metric.table)]
        if metric.denominator and is_own(metric.denominator_table or metric.table):
            values.append(("denominator", metric.denominator))
        for option, written in (each for each in values if not table.named(each[1])):
            yield value_in(table, written, option), None if metric.counts_values else NUMBER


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
    for table in reversed(tables):
        if found := table.named(name):
            return found
    raise no_such_column(tables, name, option)


def table_called(tables: Sequence[Table], name: str | None) -> Table:
    """The events, where tables have no names."""
    return next((table for table in tables if table.key == name), tables[0])


def _metric_found(metric: Metric, tables: Sequence[Table]) -> Metric:
    events = table_called(tables, metric.table)
    value, event = _outcome_found(metric, events)
    funnel, trigger = metric.funnel, metric.trigger
    if funnel:
        funnel = replace(funnel, column=events.find(funnel.column, "funnel"))
    if trigger and len(value) > 1:
        raise refusal("trigger_of_panel")
    if metric.once_per and (funnel or len(value) > 1):
        raise refusal("once_per_of_panel")
    if trigger:
        triggering = table_called(tables, metric.trigger_table or metric.table)
        trigger = condition_in([triggering], trigger, "trigger")
    covariates = _all_in_any(tables, metric.covariates, "covariate", MAX_COVARIATES)
    measured = [name for each in value for name in columns_of(value_in(events, each, "value"))]
    for column in set(covariates).intersection(value if len(measured) > 1 else measured):
        raise refusal("covariate_is_outcome", column=column)
    if metric.denominator:
        counted = table_called(tables, metric.denominator_table or metric.table)
        value_in(counted, metric.denominator, "denominator")
        if len(value) > 1:
            raise refusal("ratio_of_panel")
    return replace(
        metric,
        value=value,
        event=event,
        filter=metric.filter and _filter_found(metric.filter, events, tables),
        once_per=metric.once_per and find_optional(events, metric.once_per, "once_per"),
        exclude_users=conditions_in(tables, metric.exclude_users, "exclude_users"),
        funnel=funnel,
        trigger=trigger,
        covariates=tuple(covariates),
    )


def _outcome_found(metric: Metric, events: Table) -> tuple[tuple[str, ...], Match | None]:
    """Find a metric's value and its event."""
    event = metric.event
    if event and not events.named(event.column) and isinstance(condition(str(event)), Sql):
        raise refusal("event_is_a_condition", option="event", written=event)
    if event:
        event = Match(events.find(event.column, "event"), event.label)
    if len(metric.value) == 1 and is_expression(events, metric.value[0]):
        found = value_in(events, metric.value[0], "value")
        if isinstance(found, Match):
            return (metric.value, event) if event else ((), found)
        return (found.written,), event
    value = find_all(events, metric.value, "value")
    if len(value) == 1 and not metric.counts_values:
        return _as_counted(events, value[0], event)
    return value, event


def _filter_found(given: Condition, events: Table, tables: Sequence[Table]) -> Condition:
    try:
        return condition_in([events], given, "filter")
    except InputError as error:
        column = str(error.said.facts.get("column", ""))
        for other in (each for each in tables if each is not events and each.named(column)):
            facts: dict[str, Any] = {
                "table": events.name,
                "other": other.name,
                "written": given,
                "column": column,
            }
            raise refusal("no_such_column.elsewhere", option="filter", **facts) from None
        raise


def _as_counted(
    events: Table, value: str, event: Match | None
) -> tuple[tuple[str, ...], Match | None]:
    """Dates and labels cannot be added up, so the rows that have one are counted."""
    is_dates = not event and kind_of_dates(events, value) == times.DATES
    is_labels = bool(event and event.column == value)
    if (is_dates or is_labels) and not is_numeric(events, value):
        return (), event or Match(value, ANY)
    return (value,), event


def _table_found(own: TablePlan, tables: Sequence[Table]) -> TablePlan:
    for table in (each for each in tables if each.key == own.name):
        with about_table(table.given_name):
            return replace(
                own,
                where=conditions_in([table], own.where, "where"),
                exclude_users=conditions_in([table], own.exclude_users, "exclude_users"),
                once_per=own.once_per and find_optional(table, own.once_per, "once_per"),
            )
    return own

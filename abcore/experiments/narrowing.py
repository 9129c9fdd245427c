"""Having each database asked only for the rows that an experiment's assignments show it to need."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from abcore.analysis.pipeline import Pipeline
from abcore.config.plan import Plan
from abcore.config.tables import Role, TablePlan
from abcore.core.messages import InputError, about_table
from abcore.ingest.columns.layout import lay_out
from abcore.ingest.columns.tables import has_a_part, tables_in_use
from abcore.ingest.narrowing import (
    Enrolment,
    lacking_rows,
    likely_columns,
    seems_to_need_every_day,
    wanted_days,
)
from abcore.ingest.sources.fetching import DatabaseSource, Round, database_source
from abcore.ingest.sources.files import Extent
from abcore.ingest.sources.inputs import Inputs
from abcore.ingest.sources.remote import Assignments, Want
from abcore.ingest.sources.source import ArrowSource
from abcore.ingest.sources.table import with_care


def narrowed(plan: Plan, inputs: Inputs, held: Mapping[str, Extent] | None = None) -> Inputs:
    """A table keeps the earlier days that are `held` of it, or its past looks would change."""
    wants = cache(partial(_wants, plan, inputs))

    def wanted(source: DatabaseSource) -> Want:
        want = wants().get(source.name) or source.wanted()
        if (kept := (held or {}).get(source.name)) and kept.covers(want.extent):
            return replace(want, extent=replace(want.extent, since=kept.since))
        return want

    tables = dict(inputs.tables)
    for name, source in in_databases(inputs).items():
        if plan.table(name).role != Role.ASSIGNMENTS:
            tables[name] = [replace(source, wanted=partial(wanted, source))]
    return replace(inputs, tables=tables)


def by_its_plan(source: DatabaseSource, plan: Plan, own: TablePlan) -> Want:
    """Without the assignments, only the plan's own start and end can say what is needed."""
    if not (own.time and (plan.data.start or plan.data.end)):
        return Want()
    inputs = Inputs({own.name: [ArrowSource(source.table.first_rows)]})
    first_rows = Pipeline(inputs).table(plan, own)
    with suppress(InputError):  # The reading of all the rows will say what is wrong.
        if not seems_to_need_every_day(first_rows, own, plan):
            return Want(wanted_days(first_rows, [first_rows], plan, own.time))
    return Want()


def in_databases(inputs: Inputs) -> dict[str, DatabaseSource]:
    firsts = {name: own[0] for name, own in inputs.tables.items() if own}
    return {name: each for name, each in firsts.items() if isinstance(each, DatabaseSource)}


def _wants(plan: Plan, inputs: Inputs) -> dict[str, Want]:
    *others, last = (each for each in tables_in_use(plan) if each.name in inputs.tables)
    remote = in_databases(inputs)
    asked = [remote[each.name] for each in others if each.name in remote]
    large = {each.name: each for each in asked if last.role == Role.ASSIGNMENTS and _is_large(each)}
    if not large:
        return {}
    firsts = {each.name: [ArrowSource(each.table.first_rows)] for each in asked}
    pipeline = Pipeline(Inputs({**inputs.tables, **firsts}))
    tables = [pipeline.table(plan, each) for each in (*others, last)]
    try:
        columns = with_care(tables, partial(likely_columns, tables, plan))
        if not columns:
            return {}
        enrolment = Enrolment(tables[-1], columns[last.name], plan)
        first_day = with_care(tables, lambda: enrolment.first_day)
    except InputError:  # The reading of all the rows will say what is wrong, if anything is.
        return {}
    wants = {}
    for table in (each for each in tables if each.key in large):
        own, (user, time) = plan.table(table.key), columns[table.key]
        wants[own.name] = Want(days := wanted_days(table, tables, plan, time, first_day))
        if _are_together(own, last) and (exposed := enrolment.worth_choosing(table, user)):
            database = large[own.name].table.database
            beside = remote.get(last.name) or database_source(last, database, Round())
            among = Assignments(table=beside.table, days=tables[-1].extent, ids=enrolment.ids)
            wants[own.name] = Want(replace(days, exposed=exposed), among)
    return wants


def _is_large(source: DatabaseSource) -> bool:
    with about_table(source.name):
        return not source.table.is_small


def _are_together(one: TablePlan, other: TablePlan) -> bool:
    return one.has_source and (one.connection, one.file) == (other.connection, other.file)


def lacks_rows(pipeline: Pipeline, plan: Plan) -> bool:
    """Whether the plan needs users or days that were not fetched for these copies."""
    with suppress(InputError):  # Reading them will say what is wrong.
        tables = [each for each in pipeline.tables(plan) if has_a_part(each, plan)]
        if any(each.extent.is_partial for each in tables):
            layout = with_care(
                tables, partial(lay_out, tables, plan.without_declined(), needs_arms=False)
            )
            return bool(lacking_rows(layout, plan, with_history=True))
    return False

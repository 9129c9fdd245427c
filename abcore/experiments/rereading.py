"""A saved experiment's tables, read again: all of them, and of a database only the latest days."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from abcore.base.figures import counted
from abcore.experiments.experiment import Experiment
from abcore.experiments.gathering import sources_for, wanted_extent
from abcore.messages import refusal
from abcore.plans.declare import Stage
from abcore.plans.plan import AnyPlan, Plan
from abcore.plans.tables import TablePlan
from abcore.schema.several import tables_in_use
from abcore.sources.databases.days import Fetched
from abcore.sources.databases.source import DatabaseSource, Refresh
from abcore.sources.inputs import Inputs
from abcore.sources.source import Source
from abcore.store.database import StoreError


def has_sources(plan: AnyPlan) -> bool:
    return any(each.has_source for each in tables_in_use(plan))


def needs_other_rows(experiment: Experiment, plan: Plan) -> bool:
    """Whether a changed plan wants rows that the saved copy may lack."""
    if plan.up_to(Stage.MEASURE) == experiment.plan.up_to(Stage.MEASURE):
        return False
    return any(
        each.has_source and not _is_held(experiment, each, plan) for each in tables_in_use(plan)
    )


def _is_held(experiment: Experiment, table: TablePlan, plan: Plan) -> bool:
    saved = [each for each in experiment.plan.tables if each.name == table.name]
    files = experiment.record.files_of(table.name)
    if not (saved and files and saved[0].source == table.source):
        return False
    return not files[0].extent or files[0].extent.covers(wanted_extent(table, plan))


def read_again(experiment: Experiment, plan: Plan, *, full: bool = False) -> Inputs:
    """Tables are read together, so that they end together. An upload keeps its copy."""
    if not experiment.record.is_attached:
        raise refusal("not_attached", name=experiment.name)
    held = experiment.pipeline.inputs.tables
    uploads = [each.name for each in plan.tables if not each.has_source and each.name in held]
    tables: dict[str, Sequence[Source]] = {name: held[name] for name in uploads}
    for table in (each for each in tables_in_use(plan) if each.name not in uploads):
        sources = sources_for(table, plan)
        if (
            not full
            and isinstance(sources[0], DatabaseSource)
            and _is_held(experiment, table, plan)
        ):
            sources = [replace(sources[0], refresh=_refresh(experiment, table))]
        tables[table.name] = sources
    return Inputs(tables)


def _refresh(experiment: Experiment, table: TablePlan) -> Refresh | None:
    timeline = experiment.analysis.timeline
    if isinstance(table.lookback, str) or not timeline.is_dated:
        return None
    try:
        held = experiment.pipeline.inputs.tables[table.name][0].snapshot()
    except StoreError:  # The copy is damaged, and reading everything will mend it.
        return None
    if not isinstance(held, Fetched) or held.extent.time != table.time:
        return None
    last_day = min(_last_day(experiment), experiment.record.checked_at.date())
    return Refresh(held=held, last_day=last_day, lookback=table.lookback)


def _last_day(experiment: Experiment) -> date:
    timeline = experiment.analysis.timeline
    return timeline.start(timeline.count + 1).date()


def fetched_in_words(inputs: Inputs) -> str:
    """Such as ", fetching 1,200 rows"; empty if no database was asked."""
    fetched = [each for own in inputs.tables.values() for each in own if isinstance(each, Fetched)]
    rows = sum(each.rows_fetched for each in fetched)
    return f", fetching {counted(rows, 'row')}" if fetched else ""

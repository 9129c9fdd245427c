"""The stages in order: open, read, aggregate, evaluate. Each runs only if its inputs change."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import TypeVar

from abcore.analysis.aggregates import Aggregates
from abcore.analysis.aggregating import aggregate
from abcore.analysis.checks import those_that_apply
from abcore.analysis.diagnostics.amounts import with_kind_meant
from abcore.analysis.diagnostics.examining import examined
from abcore.analysis.diagnostics.registry import CHECKS, OF_THE_SURVEY
from abcore.analysis.direction import require_direction, with_directions
from abcore.analysis.evaluation import Analysis, evaluate
from abcore.analysis.trials import with_results
from abcore.config.options import Stage
from abcore.config.plan import AnyPlan, Plan
from abcore.config.tables import Role, TablePlan
from abcore.core.messages import InputError, Note, about_table, choice_of, refusal
from abcore.core.work import Memo, Progress, no_progress
from abcore.ingest.columns.tables import tables_in_use
from abcore.ingest.read import read
from abcore.ingest.reading import Reading
from abcore.ingest.sources.files import File
from abcore.ingest.sources.inputs import Inputs
from abcore.ingest.sources.table import Table
from abcore.metrics.events import EventLog
from abcore.metrics.registry import quantities_of

T = TypeVar("T")
Result = TypeVar("Result", Reading, Aggregates)
_AGGREGATES_KEPT = 3
"""Sums are small, so a page that tries another metric need not cost the first its own."""

_ANALYSES_KEPT = 2
"""An update shows the result before it beside the result after it."""


@dataclass(frozen=True)
class Pipeline:
    """One experiment's way from its sources to a verdict, under whichever plan it is asked for.

    Each option names the first stage that it touches, so changing alpha only evaluates again, and
    changing a cap aggregates again without reading.
    """

    inputs: Inputs
    needs_arms: bool = True
    """An A/A test and a power analysis can do without arms."""
    is_running: bool = False
    """A saved experiment goes on under a doubt, where a new one would stop to ask."""
    asks_direction: bool = False
    """A page asks which way is good, where a command or a program gets a doubt."""
    known: Aggregates | None = None
    """These sums are at hand. They answer any plan that differs only in how it evaluates."""
    cache: Memo = field(default_factory=Memo)

    def files(self, plan: AnyPlan) -> list[File]:
        """List the files that the store keeps of the data: by day, where a table has a lookback."""
        by_day = (each for each in plan.tables if isinstance(each.lookback, int))
        return self.inputs.files({each.name: each.time for each in by_day})

    def table(self, plan: Plan, own: TablePlan, progress: Progress = no_progress) -> Table:
        """Open one of the plan's tables."""
        name, data = own.name, own.reading(plan.data)
        if name not in self.inputs.tables:
            key = "table_without_source.not_kept" if own.has_source else "table_without_source"
            raise refusal(key, name=name)
        given_name = "" if plan.is_of_a_log else name

        def work() -> Table:
            progress(0, f"Opening the table {name}")
            with about_table(given_name):
                return self.inputs.open(
                    name, given_name, sheets=data.sheets, encoding=data.encoding
                )

        wanted = (self.inputs.version(), given_name, data.fields_up_to(Stage.OPEN))
        table = _raising(self.cache.get((Stage.OPEN, name), wanted, partial(_outcome, work)))
        table.role = Role(own.role)
        return table

    def tables(self, plan: Plan, progress: Progress = no_progress) -> tuple[Table, ...]:
        """Open the tables in use: the primary metric's first, and the assignments last."""
        in_use = tables_in_use(plan, self.inputs.tables)
        return tuple(self.table(plan, each, progress) for each in in_use)

    def reading(self, plan: Plan, progress: Progress = no_progress) -> Reading:
        """Read the tables into users and their events, and resolve the plan's columns."""

        def work() -> Reading:
            tables = self.tables(plan, progress)
            try:
                found = read(tables, plan, progress, needs_arms=self.needs_arms)
            except InputError as error:
                answers = list(with_results(error.mends, tables, plan))
                if error.question and answers:
                    raise choice_of(error.question, answers) from None
                raise
            return replace(found, notes=(*self.inputs.notes, *found.notes))

        found = self._stage(Stage.READ, plan, work)
        reading = replace(found, plan=found.plan.under(plan, after=Stage.READ))
        if not self.is_running:
            _ask(notes_of(reading))
        return reading

    def aggregates(self, plan: Plan, progress: Progress = no_progress) -> Aggregates:
        """Aggregate each metric, and resolve its kind and direction."""
        return self._under(plan, self._sums(plan, progress))

    def analysis(self, plan: Plan, now: datetime, progress: Progress = no_progress) -> Analysis:
        """Evaluate the metrics. Periods that had not ended by `now` decide nothing."""
        sums = self._sums(plan, progress)
        analysis = self.cache.get(
            Stage.EVALUATE,
            (sums, plan, now, self.is_running),
            lambda: evaluate(self._under(plan, sums), now, CHECKS),
            keep=_ANALYSES_KEPT,
            also=lambda found: [(found.aggregates, found.plan.restated(), now, self.is_running)],
        )
        if not self.is_running:  # Which way is good depends on what a row stands for.
            _ask(note for note in analysis.notes if note.mends)
        if self.asks_direction:
            require_direction(analysis.plan)
        if not self.is_running:
            _ask(analysis.notes)
        return analysis

    def release(self) -> None:
        """Let go of the rows, including any that Spark holds."""
        for reading in self.cache.forget(Stage.READ):
            if isinstance(reading, Reading) and isinstance(reading.data, EventLog):
                reading.data.shards.release()

    def _sums(self, plan: Plan, progress: Progress) -> Aggregates:
        stage, known = Stage.AGGREGATE, self.known
        if known and known.plan.restated().up_to(stage) == plan.up_to(stage):
            return known

        def work() -> Aggregates:
            reading = self.reading(plan, progress)
            sums = aggregate(reading, progress)
            return examined(reading, sums, OF_THE_SURVEY) if self.needs_arms else sums

        return self._stage(stage, plan, work, _AGGREGATES_KEPT)

    def _under(self, plan: Plan, sums: Aggregates) -> Aggregates:
        resolved = sums.plan.under(plan, after=Stage.AGGREGATE)
        if plan.primary.kind and not self.is_running:  # A saved plan has a kind, asked or not.
            resolved = with_kind_meant(resolved, sums.notes)
        return with_directions(replace(sums, plan=resolved), may_guess=not self.is_running)

    def _stage(self, stage: Stage, plan: Plan, work: Callable[[], Result], keep: int = 1) -> Result:
        """A result answers the plan that asked for it, and also the plan that it resolved to."""
        version = self.inputs.version()

        def wanted(plan: Plan) -> object:
            return version, self.needs_arms, plan.up_to(stage), quantities_of(plan)

        def also(found: Result | InputError) -> list[object]:
            return [] if isinstance(found, InputError) else [wanted(found.plan.restated())]

        outcome = self.cache.get(stage, wanted(plan), lambda: _outcome(work), keep=keep, also=also)
        return _raising(outcome)


def notes_of(reading: Reading) -> list[Note]:
    """Give the notes on data that have been read and not evaluated."""
    return those_that_apply(reading.notes, reading.plan, CHECKS)


def _outcome(work: Callable[[], T]) -> T | InputError:
    """A refusal is remembered like a result, so that no page reads again just to repeat it."""
    try:
        return work()
    except InputError as error:
        if error.may_pass:
            raise
        return error


def _raising(outcome: T | InputError) -> T:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _ask(notes: Iterable[Note]) -> None:
    """Raise the first question that any of the notes carries."""
    for note in notes:
        if note.asks:
            raise note.asks

"""The stages in order: open, read, measure, judge. Each is redone only when its inputs change."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TypeVar

from abcore.analysis.direction import require_direction, with_directions
from abcore.analysis.judged import Analysis, judge
from abcore.analysis.measure import measure
from abcore.analysis.measured import Measured
from abcore.base.memo import Memo
from abcore.base.progress import Progress, no_progress
from abcore.health import repeats
from abcore.health.checks import CHECKS
from abcore.messages import InputError, refusal
from abcore.messages.errors import about_table
from abcore.metrics.kinds import quantities_of
from abcore.plans.declare import Stage
from abcore.plans.plan import Plan
from abcore.reading.money import that_matter
from abcore.reading.read import read
from abcore.reading.result import Reading
from abcore.schema.several import tables_in_use, with_tables_named
from abcore.sources.files.listing import File
from abcore.sources.inputs import Inputs
from abcore.sources.table import Role, Table
from abcore.users.events import EventLog

T = TypeVar("T")
_MEASURED_KEPT = 3
"""Sums are small, so a page that tries another metric need not cost the first its own."""


@dataclass(frozen=True)
class Pipeline:
    """One experiment's way from its sources to a verdict, under whichever plan it is asked for.

    Each option names the first stage that it touches, so changing alpha only judges again, and
    changing a cap measures again without reading.
    """

    inputs: Inputs
    needs_arms: bool = True
    """The check can do without arms."""
    is_running: bool = False
    """A saved experiment goes on under a doubt, where a new one would stop to ask."""
    asks_direction: bool = False
    """A page asks which way is good, where a command or a program gets a doubt."""
    known: Measured | None = None
    """Sums that were stored. They answer any plan that differs only in how it judges."""
    cache: Memo = field(default_factory=Memo)

    def files(self, plan: Plan) -> list[tuple[File, Role]]:
        """What the store keeps. The plan has its guesses made."""
        return self.inputs.files({each.name: each.time for each in plan.tables})

    def table(self, plan: Plan, name: str, progress: Progress = no_progress) -> Table:
        """One of a plan's named tables."""
        own = plan.table(name)
        data = own.reading(plan.data)
        if name not in self.inputs.tables:
            key = "table_without_source.not_kept" if own.has_source else "table_without_source"
            raise refusal(key, name=name)

        def work() -> Table:
            progress(0, f"Opening the table {name}")
            with about_table(name):
                return self.inputs.open_named(name, sheets=data.sheets, encoding=data.encoding)

        table = self._stage((Stage.OPEN, name), data.fields_up_to(Stage.OPEN), work)
        table.role = Role(own.role)
        return table

    def tables(self, plan: Plan, progress: Progress = no_progress) -> tuple[Table, ...]:
        """Those that the plan uses: the primary metric's first, and the assignments last."""
        if plan.tables:
            return tuple(self.table(plan, each.name, progress) for each in tables_in_use(plan))
        with_tables_named(plan)
        data = plan.data

        def work() -> tuple[Table, ...]:
            progress(0, "Opening the data")
            return self.inputs.open(sheets=data.sheets, encoding=data.encoding)

        return self._stage(Stage.OPEN, data.fields_up_to(Stage.OPEN), work)

    def reading(self, plan: Plan, progress: Progress = no_progress) -> Reading:
        """Its plan is the one given, with the columns that were found."""

        def work() -> Reading:
            found = read(self.tables(plan, progress), plan, progress, needs_arms=self.needs_arms)
            return replace(found, notes=(*self.inputs.notes, *found.notes))

        wanted = (plan.up_to(Stage.READ), quantities_of(plan), self.needs_arms)
        reading = self._stage(Stage.READ, wanted, work)
        notes = that_matter(reading.notes, plan.taking(reading.plan, Stage.READ))
        for asks in (note.asks for note in notes if note.asks and not self.is_running):
            raise asks
        return replace(reading, plan=plan.taking(reading.plan, Stage.READ), notes=notes)

    def measured(self, plan: Plan, progress: Progress = no_progress) -> Measured:
        """Its plan is the one given, with the columns and kinds that were found."""

        def work() -> Measured:
            return measure(self.reading(plan, progress), progress)

        if self.known and not plan.pinned().differs(self.known.plan.pinned(), Stage.MEASURE):
            measured = self.known
        else:
            measured = self._stage(Stage.MEASURE, plan.up_to(Stage.MEASURE), work, _MEASURED_KEPT)
        measured = replace(measured, plan=plan.taking(measured.plan, Stage.MEASURE))
        return with_directions(measured, may_guess=not self.is_running)

    def analysis(self, plan: Plan, now: datetime, progress: Progress = no_progress) -> Analysis:
        analysis = judge(self.measured(plan, progress), now, CHECKS)
        if self.asks_direction:
            require_direction(analysis.plan)
        for note in () if self.is_running else repeats.check(analysis):
            assert note.asks
            raise note.asks
        return analysis

    def release(self) -> None:
        """Let go of the rows, including any that Spark holds."""
        for reading in self.cache.forget(Stage.READ):
            if isinstance(reading, Reading) and isinstance(reading.data, EventLog):
                reading.data.shards.release()

    def _stage(self, stage: object, settings: object, work: Callable[[], T], keep: int = 1) -> T:
        """A refusal is remembered like a result, so no page reads again just to repeat it."""

        def outcome() -> T | InputError:
            try:
                return work()
            except InputError as error:
                if error.may_pass:
                    raise
                return error

        found = self.cache.get(stage, (self.inputs.version(), settings), outcome, keep=keep)
        if isinstance(found, InputError):
            raise found
        return found

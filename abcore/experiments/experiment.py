"""An experiment: its plan, its way to the data, and its record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from abcore.analysis.aggregates import Aggregates
from abcore.analysis.bridge import Step, bridge
from abcore.analysis.evaluation import Analysis
from abcore.analysis.past_logs import PastLog
from abcore.analysis.pipeline import Pipeline
from abcore.config.plan import Plan
from abcore.config.tables import Role
from abcore.core import timeline
from abcore.core.messages import Note
from abcore.core.work import Progress, no_progress
from abcore.experiments.cards import Card, card_of
from abcore.experiments.record import Advice, Follow, Record, TeamDecision
from abcore.experiments.remarks import record_notes
from abcore.experiments.wording import history_rows
from abcore.ingest.reading import Reading
from abcore.ingest.sources.inputs import Inputs
from abcore.ingest.sources.table import Table
from abcore.report.verdict import Verdict, verdict_of

if TYPE_CHECKING:
    from abcore.simulation.aa_test import AATest


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A draft and a saved experiment are the same thing. A draft's record is not stored yet."""

    record: Record
    plan: Plan
    """This is the plan as it was asked for. The analysis has it resolved."""
    pipeline: Pipeline

    @staticmethod
    def draft(
        name: str,
        inputs: Inputs,
        plan: Plan,
        *,
        follow: Follow | None = None,
        taken_at: datetime | None = None,
    ) -> "Experiment":
        """`taken_at` is a moment before the data were read or copied."""
        now = taken_at or timeline.now()
        record = Record(name=name, created_at=now, updated_at=now, checked_at=now, follow=follow)
        return Experiment(record=record, plan=plan, pipeline=Pipeline(inputs))

    @staticmethod
    def of_sums(name: str, analysis: Analysis) -> "Experiment":
        """Make a draft that has an analysis's sums, and no rows."""
        draft = Experiment.draft(name, Inputs({}), analysis.plan.restated(), taken_at=analysis.now)
        return draft.with_sums(analysis.aggregates)

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def is_saved(self) -> bool:
        return bool(self.record.id)

    @cached_property
    def analysis(self) -> Analysis:
        """The result, with what the record adds to its notes."""
        bare = self.pipeline.analysis(self.plan, self.record.checked_at)
        remarks = tuple(record_notes(self.record, bare))
        return replace(bare, remarks=remarks) if remarks else bare

    def analysed(self, progress: Progress = no_progress) -> "Experiment":
        """Run the pipeline, and give the experiment that holds its sums under the resolved plan."""
        analysis = self.pipeline.analysis(self.plan, self.record.checked_at, progress)
        return self.with_sums(analysis.aggregates)

    def tables(self, progress: Progress = no_progress) -> tuple[Table, ...]:
        """Open every table that it has rows of, in use or not, with any assignments last."""
        given = self.pipeline.inputs.tables
        held = [each for each in self.plan.tables_among(given) if each.name in given]
        held.sort(key=lambda each: list(Role).index(Role(each.role)))
        return tuple(self.pipeline.table(self.plan, each, progress) for each in held)

    def reading(self, progress: Progress = no_progress) -> Reading:
        """Read the experiment's data into users and their events."""
        return self.pipeline.reading(self.plan, progress)

    def bridge(self, progress: Progress = no_progress) -> list[Step]:
        """List the steps from a plain pivot of its data to its figure. Each reads them again."""
        return bridge(self.analysis, self.pipeline.tables, progress)

    def as_past_log(self, progress: Progress = no_progress) -> PastLog:
        """Replay its data, with or without arms, to plan a next experiment on such users."""
        pipeline = self.needing_no_arms().pipeline
        return PastLog.of(pipeline, self.plan, self.record.checked_at, progress)

    def changed(self, **changes: Any) -> "Experiment":
        """Give the experiment under a changed plan, in which all that was guessed so far stands."""
        return replace(self, plan=self.analysis.plan.changed(**changes))

    def needing_no_arms(self) -> "Experiment":
        """Let the data lack arms, as an A/A test and a power analysis can."""
        return replace(self, pipeline=replace(self.pipeline, needs_arms=False))

    def as_running(self) -> "Experiment":
        """For new data of a saved experiment, which cannot stop to ask."""
        return replace(self, pipeline=replace(self.pipeline, is_running=True))

    def named_after_data(self) -> "Experiment":
        """Call it after its first file, unless it has a name."""
        return self.with_record(name=self.name or self.analysis.aggregates.account.files[0])

    def with_record(self, **fields: Any) -> "Experiment":
        return replace(self, record=replace(self.record, **fields))

    def with_result_of(self, other: "Experiment") -> "Experiment":
        """Take what another load of the same stored state has worked out already."""
        copy = replace(self)
        vars(copy).update(analysis=other.analysis, verdict=other.verdict, card=other.card)
        return copy

    def with_sums(self, aggregates: Aggregates) -> "Experiment":
        """These sums, and their plan, in place of what the data would give."""
        pipeline = replace(self.pipeline, known=aggregates)
        return replace(self, plan=aggregates.plan.restated(), pipeline=pipeline)

    @cached_property
    def verdict(self) -> Verdict:
        return verdict_of(self.analysis)

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.analysis.notes

    @property
    def warnings(self) -> list[Note]:
        return [note for note in self.notes if note.is_warning]

    def report(
        self, checked: "AATest | None" = None, look: int | None = None, bridge: Sequence[Step] = ()
    ) -> str:
        """Write the HTML report, as it stood at a `look`.

        `checked` is an A/A test on these data.
        """
        from abcore.report.document import Cover, report_html

        then = self.analysis.at(look) if look else self.analysis
        record = self.record
        cover = Cover(
            name=record.name,
            hypothesis=record.hypothesis,
            owner=record.owner,
            decision=record.decision.text if record.decision else None,
            data_at=record.updated_at,
            history=history_rows(record.history),
        )
        return report_html(then, cover, checked, bridge, is_replay=then is not self.analysis)

    @property
    def is_simulated(self) -> bool:
        return self.analysis.has_note("simulated")

    @property
    def decision(self) -> TeamDecision | None:
        """This is the decision that the team recorded, if any stands."""
        return self.record.decision

    @property
    def is_answered(self) -> bool:
        """Whether the team has decided under the verdict that stands now."""
        return bool(self.decision and self.decision.advice == self.advice)

    @property
    def advice(self) -> Advice:
        return Advice(self.verdict.outcome, self.verdict.arm, self.verdict.still_supported)

    @cached_property
    def card(self) -> Card:
        return card_of(self.analysis, self.record, is_answered=self.is_answered)

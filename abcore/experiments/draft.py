"""An analysis on its way to being saved. The plan lives here, and the pages only show it."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from abcore.config.choices import COUNT_ANY_ROW, COUNT_VALUES
from abcore.config.metric import Metric
from abcore.config.options import Stage
from abcore.config.plan import OPTIONS, Plan, ResolvedPlan
from abcore.config.tables import ASSIGNMENTS
from abcore.config.values import NO_COLUMN
from abcore.core import timeline
from abcore.core.messages import InputError, note
from abcore.core.work import Memo, Progress, no_progress
from abcore.experiments import actions, watching
from abcore.experiments.experiment import Experiment
from abcore.experiments.inputs import sources_for
from abcore.experiments.narrowing import lacks_rows, narrowed
from abcore.experiments.record import About, Entry, Explanation, PlanChange
from abcore.experiments.remarks import plan_entry
from abcore.experiments.store.drafts import DraftRecord, Drafts
from abcore.experiments.store.repository import Store
from abcore.ingest.columns.tables import tables_in_use
from abcore.ingest.columns.wording import with_ranked_rows
from abcore.ingest.sources.fetched import held_source
from abcore.ingest.sources.fetching import Round
from abcore.ingest.sources.files import File
from abcore.ingest.sources.inputs import Inputs
from abcore.ingest.sources.source import Source
from abcore.metrics.registry import kind_of
from abcore.report.definitions import measure_of
from abcore.report.options import plan_difference

_one_at_a_time = threading.RLock()
_GUESSED_OR_ABSENT = (
    "value",
    "event",
    "every",
    "exposure_time",
    "alias",
    "quantile_of",
    "lower_is_better",
    "counts",
    "covariate",
)
_OF_THE_READING = (
    *("user", "alias", "arm", "time", "exposure_time", "table", "value", "event", "summary"),
    *("counts", "control", "timezone", "date_order", "decimal", "encoding", "sheet", "role"),
)
"""These say which column is what, and how it is written. A draft may correct them freely."""
_OF_THE_OUTCOME = ("table", "value", "event")
_CORRECTED = "The outcome was corrected before the experiment was saved"


@dataclass(kw_only=True)
class Draft:
    record: DraftRecord
    drafts: Drafts | None
    """The draft is kept here. A simulated example can be made again, and so has None."""
    example: Experiment | None = None
    _written: bytes = b""
    _memo: Memo = field(default_factory=Memo)

    @staticmethod
    def new(drafts: Drafts, owner: str) -> "Draft":
        drafts.sweep(owner)
        return Draft(record=DraftRecord(owner=owner, taken_at=timeline.now()), drafts=drafts)

    @staticmethod
    def load(drafts: Drafts, id: str) -> "Draft":
        record = drafts.read(id)
        drafts.touch(record)
        return Draft(record=record, drafts=drafts, _written=record.encoded())

    @staticmethod
    def of_example(key: str, experiment: Experiment, answers: dict[str, Any]) -> "Draft":
        """The answers are changed in place. If there are none yet, they start as its plan."""
        answers.update({} if answers else experiment.plan.to_dict())
        first = experiment.analysis.plan.to_dict()
        record = DraftRecord(
            id=key, owner="", taken_at=timeline.now(), answers=answers, first_plan=first
        )
        return Draft(record=record, drafts=None, example=experiment)

    @property
    def name(self) -> str:
        return self.example.name if self.example else self.record.name

    @property
    def answers(self) -> dict[str, Any]:
        return self.record.answers

    @property
    def has_no_arms(self) -> bool:
        return self.answers.get("arm") == NO_COLUMN

    def sync(self) -> None:
        """Merge with what another window has written, field by field, and write the outcome."""
        if not self.drafts:
            return
        with _one_at_a_time:
            stored = self.drafts.read(self.record.id) if self._written else None
            if stored:
                self.record = self.record.merged(self._written, stored)
            if self.record != stored:
                self.drafts.write(self.record)
            self._written = self.record.encoded()

    @contextmanager
    def changing(self) -> Iterator[tuple[DraftRecord, Drafts]]:
        """Change the record as it is stored now, while no other window can."""
        assert self.drafts
        with _one_at_a_time:
            self.sync()
            yield self.record, self.drafts
            self.sync()

    @contextmanager
    def changing_files(self) -> Iterator[tuple[DraftRecord, Drafts]]:
        """The data are then no longer those at a path, unless the change says so again."""
        with self.changing() as (record, drafts):
            record.path, record.assignments_path, record.follow = "", "", None
            record.taken_at, record.has_new_files = timeline.now(), True
            had_assignments = bool(record.files_of(ASSIGNMENTS))
            yield record, drafts
            if had_assignments and not record.files_of(ASSIGNMENTS):
                record.answers.pop("exposure_time", None)

    def take(self, table: str, files: Sequence[File], *, replacing: bool) -> None:
        """Move temporary files into the draft, as rows of this table."""
        with self.changing_files() as (record, drafts):
            kept = drafts.kept(record, [replace(file, table=table) for file in files])
            others = [each for each in record.tables if not (replacing and each.table == table)]
            record.tables = [*others, *kept]

    def take_path(self, path: str, assignments: str, *, follow: bool) -> None:
        taken_at = timeline.now()
        inputs, followed = watching.take([path], assignments or None, follow=follow)
        with self.changing_files() as (record, drafts):
            record.tables = drafts.kept(record, inputs.files())
            record.path, record.assignments_path = path, assignments
            record.follow, record.taken_at = followed, taken_at

    def remove(self, stored: str) -> None:
        with suppress(InputError), self.changing_files() as (record, _):  # It may have expired.
            record.tables = [each for each in record.tables if each.stored != stored]

    def plan(self, up_to: Stage = Stage.EVALUATE) -> Plan:
        """Parse only the answers that these stages need, so that a later fault stops nothing."""
        wanted = [name for name, option in OPTIONS.items() if option.stage <= up_to]
        settings = {name: self.answers.get(name) for name in wanted}
        if self.answers.get("metric") in (*COUNT_ANY_ROW, *COUNT_VALUES):  # They say what is read.
            settings["metric"] = self.answers["metric"]
        if listed := settings.get("metrics"):
            metrics = begun_metrics(listed)
            settings["metrics"] = (
                metrics if up_to is Stage.EVALUATE else list(filter(_parses, metrics))
            )
        return Plan.parse(settings)

    def experiment(self, up_to: Stage = Stage.EVALUATE) -> Experiment:
        """The same object until something changes, so that its analysis is worked out once."""
        base, plan = self._base(), self.plan(up_to)
        if self.has_no_arms:
            base = base.needing_no_arms()
        inputs = (id(base.pipeline.cache), plan, self.has_no_arms)
        return self._memo.get(up_to, inputs, lambda: self._under(base, plan))

    def _under(self, base: Experiment, plan: Plan) -> Experiment:
        """The tables are fetched again if the plan has come to need other users or days."""
        if not any(each.extent and each.extent.is_partial for each in self.record.tables):
            return replace(base, plan=plan)
        held = self._memo.get("fetched", id(base.pipeline.cache), lambda: [self.inputs])
        if lacks_rows(replace(base.pipeline, inputs=held[0]), plan):
            round, connected = Round(), [each for each in tables_in_use(plan) if each.connection]
            sources = {each.name: sources_for(each, plan, round) for each in connected}
            inputs = replace(held[0], tables={**held[0].tables, **sources})
            held[0] = narrowed(plan, inputs).snapshot()
        return replace(base, plan=plan, pipeline=replace(base.pipeline, inputs=held[0]))

    @property
    def inputs(self) -> Inputs:
        return self._base().pipeline.inputs

    def _base(self) -> Experiment:
        record, drafts = self.record, self.drafts
        if self.example or not drafts:
            assert self.example
            return self.example

        def made() -> Experiment:
            notes = (note("simulated", level="info"),) if record.is_simulated else ()
            inputs = Inputs(_by_table(drafts.files(record, record.tables)), notes)
            draft = Experiment.draft(
                record.name, inputs, Plan(), follow=record.follow, taken_at=record.taken_at
            )
            return replace(draft, pipeline=replace(draft.pipeline, asks_direction=True))

        return self._memo.get("base", (list(record.tables), record.has_tables), made)

    def as_seen(self, experiment: Experiment) -> Experiment:
        """Note that the result is being shown. From then on, a change of plan is on its record."""
        record, settings = self.record, experiment.analysis.plan.to_dict()
        if record.has_new_files or not record.first_outcome:
            is_chosen = any(map(self.answers.get, _OF_THE_OUTCOME))
            outcome = {name: settings.get(name) for name in _OF_THE_OUTCOME}
            record.first_outcome = outcome if is_chosen else None
        record.first_plan, record.has_new_files = self._first_plan(experiment), False
        self.sync()
        return self._with_its_changes(experiment)

    def under(self, changes: Mapping[str, Any], progress: Progress = no_progress) -> Experiment:
        """Give the result as it would be shown with these answers too, and keep nothing."""
        tried = replace(self, record=replace(self.record, answers=self.answers | dict(changes)))
        return tried._with_its_changes(tried.experiment().analysed(progress))

    def _first_plan(self, experiment: Experiment) -> dict[str, Any]:
        """Give the plan that was first seen, with any correction of how the data are read."""
        record, settings = self.record, experiment.analysis.plan.to_dict()
        seen = record.first_plan or settings
        corrected = _with_reading_of(settings, seen)
        if corrected == seen and not record.has_new_files:
            return seen
        if any(corrected.get(name) != seen.get(name) for name in _OF_THE_OUTCOME):
            corrected |= {name: settings.get(name) for name in ("metric", "lower_is_better")}
        may_be_guessed = {*experiment.analysis.aggregates.guessed, *_GUESSED_OR_ABSENT}
        guessed = (
            each for each in may_be_guessed & OPTIONS.keys() if self.answers.get(each) is None
        )
        return _without_blanks(corrected | {name: settings.get(name) for name in guessed})

    def _changes(self, experiment: Experiment) -> list[Entry]:
        """List what the history is to say of changes since a result was first seen.

        Another outcome may have been chosen for its result. So that is told, with its reason.
        """
        plan, entries = experiment.analysis.plan, list[Entry]()
        settings, outcome = plan.to_dict(), self.record.first_outcome
        if outcome and not self.record.has_new_files:
            was = {name: own for name, own in outcome.items() if own != settings.get(name)}
            if was:
                text = plan_difference(ResolvedPlan.parse(_without_blanks(settings | was)), plan)
                entries.append(PlanChange(at=timeline.now(), text=text, was=was))
                entries.append(Explanation(at=timeline.now(), text=_CORRECTED, changes=(0,)))
        first = ResolvedPlan.parse(self._first_plan(experiment))
        return [*entries, plan_entry(first, plan)] if plan.differs_from(first) else entries

    def _with_its_changes(self, experiment: Experiment) -> Experiment:
        if not (history := tuple(self._changes(experiment))):
            return experiment
        inputs = (id(experiment.pipeline.cache), experiment.plan, [each.text for each in history])
        return self._memo.get("seen", inputs, lambda: experiment.with_record(history=history))

    def mend(self, changes: Mapping[str, Any]) -> None:
        """Take changes that mend broken data. They were not chosen to suit a result."""
        self.answers.update(changes)
        if self.record.first_plan:
            mended = Plan.parse(_without_blanks(self.record.first_plan | dict(changes)))
            self.record.first_plan |= {name: mended.to_dict().get(name) for name in changes}
            self.record.has_new_files, self.record.first_outcome = True, None

    def save(
        self, store: Store, about: About, uploads: int | None = None, every: int = 0
    ) -> Experiment:
        """`uploads` is how many are planned, where each is a look. `every` is a schedule."""
        experiment = self.experiment()
        changes = self._changes(experiment)
        if every:
            follow = watching.of_tables(experiment.analysis.plan, every)
            experiment = experiment.with_record(
                follow=replace(follow, asked_at=self.record.taken_at)
            )
        if uploads:
            experiment = experiment.changed(horizon=uploads)
        saved = actions.save(store, experiment, about, changes=changes)
        if self.drafts:
            self.record.saved_as, self.record.tables, self.record.databases = saved.name, [], []
            with suppress(OSError, InputError):  # It is saved, and the draft will expire.
                self.sync()
        return saved


def _with_reading_of(settings: Mapping[str, Any], seen: Mapping[str, Any]) -> dict[str, Any]:
    """Give the settings that were seen, with today's columns and formats, in each table too."""
    corrected = dict(seen) | {name: settings.get(name) for name in _OF_THE_READING}
    if tables := settings.get("tables"):
        before = seen.get("tables") or {}
        corrected["tables"] = {
            name: _with_reading_of(own, before.get(name, own)) for name, own in tables.items()
        }
    return _without_blanks(corrected)


def _without_blanks(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _by_table(files: Sequence[File]) -> dict[str, list[Source]]:
    names = dict.fromkeys(file.table for file in files)
    return {name: [held_source([each for each in files if each.table == name])] for name in names}


def begun_metrics(listed: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Keep the form's metrics that have anything filled in.

    One without a name is called by what it measures.
    """
    begun: list[dict[str, Any]] = []
    for metric in listed:
        filled = {name: value for name, value in metric.items() if value not in (None, "", [])}
        if filled.keys() - {"role"}:
            begun.append({"name": _default_name(filled) or f"Metric {len(begun) + 1}"} | filled)
    return begun


def _default_name(filled: Mapping[str, Any]) -> str | None:
    metric = metric_so_far(filled)
    return measure_of(metric, "day") if metric else None


def metric_so_far(answers: Mapping[str, Any]) -> Metric | None:
    """Give what a form's answers measure, less any that is misspelt, or None until they say."""
    settings = {}
    for name, answer in answers.items():
        with suppress(InputError):
            Metric.parse({name: answer})
            settings[name] = answer
    metric = Metric.parse(settings)
    if not (metric.names_outcome or metric.filter):
        return None
    metric = replace(metric, value=()) if metric.value == (NO_COLUMN,) else metric
    with suppress(InputError):
        return kind_of(metric, is_binary=not metric.value).settled(with_ranked_rows(metric, Plan()))
    return None


def _parses(metric: Mapping[str, Any]) -> bool:
    with suppress(InputError):
        return bool(Plan.parse({"metrics": [metric]}))
    return False

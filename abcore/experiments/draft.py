"""An analysis on its way to being saved. The plan lives here, and the pages only show it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from abcore.base import timeline
from abcore.base.memo import Memo
from abcore.experiments import actions, following
from abcore.experiments.experiment import Experiment
from abcore.experiments.plan_changes import plan_entry
from abcore.messages import InputError
from abcore.plans.declare import Stage
from abcore.plans.plan import OPTIONS, Plan
from abcore.plans.values import NO_COLUMN
from abcore.sources.files.listing import File
from abcore.sources.inputs import Inputs
from abcore.sources.table import Role
from abcore.store.drafts import DraftRecord, Drafts
from abcore.store.repository import Store
from abcore.views.options import plan_difference


@dataclass(kw_only=True)
class Draft:
    record: DraftRecord
    drafts: Drafts | None
    """None for a simulated example, which can be made again and so is not kept."""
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
    def of_example(experiment: Experiment) -> "Draft":
        record = DraftRecord(owner="", taken_at=timeline.now(), answers=experiment.plan.to_dict())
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
        """Write what has changed here; or else take in what another window has written."""
        if not self.drafts:
            return
        if self.record.encoded() != self._written:
            self.drafts.write(self.record)
        elif (stored := self.drafts.read(self.record.id)).encoded() != self._written:
            self.record = stored
        self._written = self.record.encoded()

    def take(self, role: Role, files: Sequence[File], *, replacing: bool) -> None:
        """Temporary files. With an upload among them, the data are no longer those at a path."""
        assert self.drafts
        record, kept = self.record, self.drafts.kept(self.record, files)
        if role is Role.EVENTS:
            record.events = kept if replacing else [*record.events, *kept]
        else:
            record.assignments = kept if replacing else [*record.assignments, *kept]
        self._files_changed()

    def take_path(self, path: str, assignments: str, *, follow: bool) -> None:
        assert self.drafts
        record, taken_at = self.record, timeline.now()
        inputs, followed = following.take([path], assignments or None, follow=follow)
        record.events = self.drafts.kept(record, inputs.files_of(Role.EVENTS))
        record.assignments = self.drafts.kept(record, inputs.files_of(Role.ASSIGNMENTS))
        self._files_changed()
        record.path, record.assignments_path = path, assignments
        record.follow, record.taken_at = followed, taken_at
        self.sync()

    def remove(self, stored: str) -> None:
        record = self.record
        record.events = [each for each in record.events if each.stored != stored]
        record.assignments = [each for each in record.assignments if each.stored != stored]
        self._files_changed()

    def _files_changed(self) -> None:
        record = self.record
        record.path, record.assignments_path, record.follow = "", "", None
        record.taken_at = timeline.now()
        if not record.assignments:
            record.answers.pop("exposure_time", None)
        self.sync()

    def plan(self, up_to: Stage = Stage.JUDGE) -> Plan:
        """Under the answers that these stages need, so that a later fault stops nothing."""
        wanted = [name for name, option in OPTIONS.items() if option.stage <= up_to]
        settings = {name: self.answers.get(name) for name in wanted}
        if listed := settings.get("metrics"):
            metrics = begun_metrics(listed)
            settings["metrics"] = (
                metrics if up_to is Stage.JUDGE else list(filter(_parses, metrics))
            )
        return Plan.parse(settings)

    def experiment(self, up_to: Stage = Stage.JUDGE) -> Experiment:
        """The same object until something changes, so that its analysis is worked out once."""
        base, plan = self._base(), self.plan(up_to)
        if self.has_no_arms:
            base = base.needing_no_arms()
        inputs = (id(base.pipeline.cache), plan, self.has_no_arms)
        return self._memo.get(up_to, inputs, lambda: replace(base, plan=plan))

    def _base(self) -> Experiment:
        record, drafts = self.record, self.drafts
        if self.example or not drafts:
            assert self.example
            return self.example

        def made() -> Experiment:
            events, assignments = (
                drafts.files(record, listed) for listed in (record.events, record.assignments)
            )
            inputs = Inputs.of(events, assignments)
            return Experiment.draft(
                record.name, inputs, Plan(), follow=record.follow, taken_at=record.taken_at
            )

        return self._memo.get("base", (tuple(record.events), tuple(record.assignments)), made)

    def as_seen(self, experiment: Experiment) -> Experiment:
        """For showing its result. From then on, a change of plan is on its record."""
        plan = experiment.analysis.plan
        if self.record.first_plan is None:
            self.record.first_plan = plan.to_dict()
            self.sync()
        first = Plan.parse(self.record.first_plan)
        if not (difference := plan_difference(first, plan)):
            return experiment
        history = (plan_entry(first, plan, difference),)
        inputs = (id(experiment.pipeline.cache), experiment.plan, plan)
        return self._memo.get("seen", inputs, lambda: experiment.with_record(history=history))

    def save(
        self, store: Store, name: str, hypothesis: str, uploads: int | None = None
    ) -> Experiment:
        """`uploads` is how many are planned, where each is a look."""
        experiment, first = self.experiment(), self.record.first_plan
        if uploads:
            experiment = experiment.changed(horizon=uploads)
            first = first and first | {"horizon": uploads}
        first_plan = Plan.parse(first) if first else None
        saved = actions.save(store, experiment, name, hypothesis=hypothesis, first_plan=first_plan)
        self.record.saved_as, self.record.events, self.record.assignments = saved.name, [], []
        with suppress(OSError):  # It is saved, and the draft will expire.
            self.sync()
        return saved


def begun_metrics(listed: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Of a form's metrics, those with anything filled in. One without a name takes its column's."""
    begun: list[dict[str, Any]] = []
    for metric in listed:
        filled = {name: value for name, value in metric.items() if value not in (None, "", [])}
        if filled.keys() - {"role"}:
            what = filled.get("value") or filled.get("event") or [f"Metric {len(begun) + 1}"]
            called = what.partition("=")[2] if isinstance(what, str) else what[-1]
            begun.append({"name": called} | filled)
    return begun


def _parses(metric: Mapping[str, Any]) -> bool:
    with suppress(InputError):
        return bool(Plan.parse({"metrics": [metric]}))
    return False

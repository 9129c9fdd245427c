"""New data for a saved experiment: a newer export, a further file, or sums built elsewhere.

Each is first worked out as an `Update`, which can be shown before it is applied.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from abcore.analysis.judged import Analysis
from abcore.analysis.measured import Measured
from abcore.base import timeline
from abcore.base.figures import listing
from abcore.base.progress import Progress, no_progress
from abcore.experiments import new_defaults, succession
from abcore.experiments.actions import data_entry, with_fixed_caps
from abcore.experiments.experiment import Experiment
from abcore.experiments.overlap import refuse_overlap
from abcore.experiments.plan_changes import plan_entry
from abcore.experiments.saved import commit, earlier_version
from abcore.messages import InputError, Message, refusal
from abcore.metrics.conversion import NOT_BINARY
from abcore.pipeline import Pipeline
from abcore.plans.caps import cap
from abcore.plans.declare import Stage
from abcore.plans.plan import ResolvedPlan
from abcore.plans.tables import ASSIGNMENTS, Role
from abcore.sources.databases.days import held_source
from abcore.sources.files.listing import File
from abcore.sources.inputs import Inputs
from abcore.store.chunks import described
from abcore.store.history import Entry
from abcore.store.record import Follow
from abcore.store.repository import Store
from abcore.views.options import plan_difference


@dataclass(frozen=True, kw_only=True)
class Update:
    before: Experiment
    after: Experiment
    entries: Sequence[Entry] = ()
    files: Sequence[File] = ()
    can_be_undone: bool = True

    @property
    def loses_data(self) -> bool:
        old, new = (each.analysis.measured for each in (self.before, self.after))
        is_smaller = new.account.used < old.account.used or new.timeline.count < old.timeline.count
        return is_smaller or bool(self.lost_periods)

    @property
    def lost_periods(self) -> Message | None:
        return succession.lost_periods(self.before.analysis.measured, self.after.analysis.measured)

    @property
    def history(self) -> list[Entry]:
        """All that it adds to the history, but for a change of verdict."""
        return [*self.entries, *new_defaults.entries(self.before.analysis, self.after.analysis)]

    def apply(self, store: Store) -> Experiment:
        return commit(store, self.after, self.history, self.files, keep_earlier=self.can_be_undone)


def replacement(
    store: Store,
    experiment: Experiment,
    new: Inputs,
    *,
    follow: Follow | None = None,
    progress: Progress = no_progress,
) -> Update:
    """Work out the update in which newer exports take the place of some of the tables."""
    own, is_of_a_log = experiment.pipeline.inputs.tables, experiment.plan.is_of_a_log
    if follow and own.keys() - new.tables.keys():
        raise refusal("follow_needs_assignments")
    was_damaged, is_same = store.drop_damaged_chunks(experiment.record), _holds(experiment, new)
    if is_same and was_damaged:
        entry = data_entry(f"Repaired from {_names(new)}", experiment.analysis.measured)
        return Update(
            before=experiment,
            after=experiment,
            entries=[entry],
            files=new.files(),
            can_be_undone=False,
        )
    if is_same and is_of_a_log and not (follow or ASSIGNMENTS in new.tables):
        raise refusal("same_data")
    action = f"Replaced {'' if is_of_a_log else listing(new.tables) + ' '}with {_names(new)}"
    if experiment.record.follow and not follow:
        action += ", and no longer followed"
    pipeline = pipeline_for(experiment, replace(new, tables={**own, **new.tables}))
    return taking_in(experiment.with_record(follow=follow), pipeline, action, progress)


def _holds(experiment: Experiment, new: Inputs) -> bool:
    """Whether the experiment has these very bytes already, for each of the new tables."""
    for name in new.tables:
        chunks = [each.chunks for each in described(new.files_of(name))]
        if not chunks or chunks != [each.chunks for each in experiment.record.files_of(name)]:
            return False
    return True


def _names(inputs: Inputs) -> str:
    return listing(file.name for file in inputs.files())


def appending(
    experiment: Experiment, new: Inputs, progress: Progress = no_progress
) -> Update | None:
    """Work out the update that adds further files. It is None if they hold no rows."""
    if experiment.record.follow:
        raise refusal("append_to_followed")
    tables, plan = dict(experiment.pipeline.inputs.tables), experiment.plan
    added = {name: [f for f in new.files_of(name) if f.path.stat().st_size] for name in new.tables}
    for name, files in ((name, files) for name, files in added.items() if files):
        if any(file.extent for file in experiment.record.files_of(name)):
            raise refusal("append_to_database", table=name)
        if plan.table(name).role == Role.EVENTS:
            _refuse_same_file(experiment, files)
        tables[name] = [*tables.get(name, ()), held_source(files)]
    pipeline = pipeline_for(experiment, replace(new, tables=tables))
    opened = pipeline.tables(plan, progress)
    if sum(table.rows for table in opened) == experiment.analysis.measured.account.rows:
        return None
    update = taking_in(experiment, pipeline, f"Appended {_names(new)}", progress)
    for table in (each for each in opened if each.key in added and each.role is Role.EVENTS):
        refuse_overlap(pipeline.reading(plan), table, added[table.key])
    return update


def pipeline_for(experiment: Experiment, inputs: Inputs, *, afresh: bool = False) -> Pipeline:
    """Simulated data stay labelled so, whatever joins them. `afresh` parses every row again."""
    own = experiment.pipeline.inputs
    if afresh and own.parsed:
        own.parsed.forget()
    inputs = replace(inputs, notes=(*own.notes, *inputs.notes), parsed=own.parsed)
    return Pipeline(inputs, is_running=True)


def taking_in(
    experiment: Experiment,
    pipeline: Pipeline,
    action: str,
    progress: Progress,
    *,
    taken_at: datetime | None = None,
    is_routine: bool = False,
) -> Update:
    """The pipeline's data in place of the experiment's own.

    `taken_at` is when the source was looked at. A routine refresh is one that nobody asked for just
    now. It may discard nothing, and growth within a period is not worth a line of history.
    """
    before, files = experiment.analysis.measured, pipeline.files(experiment.plan)
    stored = described(files)
    taken_at = taken_at or timeline.now()
    fresh = experiment.with_record(stale=None)
    update = Update(before=experiment, after=fresh, files=files)
    is_same = bool(stored) and [f.chunks for f in stored] == [f.chunks for f in fresh.record.files]
    unchanged = replace(update, after=fresh.with_record(checked_at=taken_at), can_be_undone=False)
    if is_same and (is_routine or not before.is_outdated):
        return unchanged
    measured = with_fixed_caps(pipeline.measured(experiment.plan, progress))
    if is_routine:
        _refuse_losses(experiment, measured)
    changed, late = _succeeded(fresh, measured, taken_at, is_new_data=not is_same)
    changed = changed.with_record(files=stored)
    after = changed.analysis.measured
    is_as_before = not (late or before.is_outdated) and after.account == before.account
    if is_as_before and succession.has_same_sums(before, after):  # A database in another order.
        changed = changed.with_record(updated_at=fresh.record.updated_at)
        return replace(unchanged, after=changed)
    is_news = not is_routine or late or after.timeline.count != before.timeline.count
    entries = [data_entry(action, after, late)] if is_news else []
    return replace(update, after=changed, entries=entries)


def _refuse_losses(experiment: Experiment, measured: Measured) -> None:
    """A database may lose a row now and then. A file that shrinks is more likely half written."""
    before, follow = experiment.analysis.measured, experiment.record.follow
    if measured.account.rows < before.account.rows and not (follow and follow.every):
        raise refusal("shrunk_source", before=before.account.rows, after=measured.account.rows)
    if lost := succession.lost_periods(before, measured):
        raise refusal("shrunk_source.periods", lost=lost)


def replacement_of_sums(experiment: Experiment, analysis: Analysis) -> Update:
    """Newer sums that were built elsewhere, under the same plan."""
    measured = with_fixed_caps(analysis.measured)
    if experiment.record.files:
        raise refusal("keeps_rows", name=experiment.name)
    saved_plan = _with_caps_as_now(experiment.analysis.measured, measured)
    saved_plan = saved_plan.with_primary(name=measured.plan.primary.name)
    if measured.plan.differs_from(saved_plan):
        raise refusal("other_plan", difference=plan_difference(saved_plan, measured.plan))
    changed, late = _succeeded(experiment, measured, analysis.now)
    entry = data_entry("Replaced", changed.analysis.measured, late)
    return Update(before=experiment, after=changed, entries=[entry])


def _with_caps_as_now(saved: Measured, new: Measured) -> ResolvedPlan:
    """Give the saved plan with the new caps.

    The same percentile is no change, whatever its number.
    """
    metrics = list(saved.plan.metrics)
    for place, (was, now) in enumerate(zip(saved.asked_caps, new.asked_caps, strict=False)):
        if was and now and cap(was) == cap(now):
            metrics[place] = replace(metrics[place], cap=new.plan.metrics[place].cap)
    return replace(saved.plan, metrics=tuple(metrics))


def undoing(store: Store, experiment: Experiment) -> Update:
    """Back to before the data last changed. A second undo goes forward."""
    earlier = earlier_version(store, experiment)
    if not earlier:
        raise refusal("nothing_to_undo", name=experiment.name)
    earlier = _under_the_plan_of(experiment, earlier)
    measured = earlier.analysis.measured
    action = f"Went back to {listing(measured.account.files)}"
    followed, now_followed = earlier.record.follow, experiment.record.follow
    if followed and now_followed and followed.paths == now_followed.paths:
        earlier = earlier.with_record(follow=None, stale=None)  # Or it would be refreshed at once.
        action += ", and no longer followed"
    entries: list[Entry] = [data_entry(action, measured)]
    if measured.plan.differs_from(experiment.analysis.plan):
        entries.append(plan_entry(experiment.analysis.plan, measured.plan))
    return Update(before=experiment, after=earlier, entries=entries)


def _under_the_plan_of(experiment: Experiment, earlier: Experiment) -> Experiment:
    """The earlier version keeps its own plan only where its data cannot answer today's."""
    plan = experiment.plan
    needs_rows = plan.up_to(Stage.MEASURE) != earlier.plan.up_to(Stage.MEASURE)
    if earlier.analysis.timeline.counts_uploads and needs_rows:
        return earlier
    try:
        measured = with_fixed_caps(earlier.pipeline.measured(plan))
        return earlier.with_sums(measured).analysed()
    except InputError:
        return earlier


def _succeeded(
    experiment: Experiment, measured: Measured, taken_at: datetime, *, is_new_data: bool = True
) -> tuple[Experiment, Message | None]:
    """The experiment with newer sums, and what they changed of its past."""
    before = experiment.analysis.measured
    if before.timeline.counts_uploads:
        is_new = is_new_data and not succession.has_same_sums(before, measured)
        measured = succession.as_upload(measured, before.timeline.count + is_new, before)
    if not any(note.code == NOT_BINARY.code and not note.is_warning for note in before.notes):
        # Nobody chose to read these values as conversions: they were all 0 or 1 until now.
        notes = [
            replace(note, level="warning") if note.code == NOT_BINARY.code else note
            for note in measured.notes
        ]
        measured = replace(measured, notes=tuple(notes))
    measured = succession.with_standing_warnings(before, measured)
    late = succession.late_changes(experiment.analysis, measured)
    changed = experiment.with_sums(measured)
    return changed.with_record(updated_at=timeline.now(), checked_at=taken_at), late


def _refuse_same_file(experiment: Experiment, added: list[File]) -> None:
    seen = {file.chunks: file.name for file in experiment.record.files}
    for file in described(added):
        if file.chunks in seen:
            raise refusal("same_file", file=file.name, earlier=seen[file.chunks])
        seen[file.chunks] = file.name

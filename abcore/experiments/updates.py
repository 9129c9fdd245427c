"""New data for a saved experiment: a newer export, a further file, or sums built elsewhere."""

from dataclasses import replace
from datetime import datetime
from itertools import product

from abcore.analysis.judged import Analysis
from abcore.analysis.measured import Measured
from abcore.base import timeline
from abcore.base.progress import Progress, no_progress
from abcore.experiments import succession
from abcore.experiments.actions import data_entry, with_fixed_caps
from abcore.experiments.experiment import Experiment
from abcore.experiments.saved import commit
from abcore.messages import Message, refusal
from abcore.metrics.conversion import NOT_BINARY
from abcore.pipeline import Pipeline
from abcore.plans.choices import DEFAULT_METHOD
from abcore.plans.values import NO_COLUMN
from abcore.sources.files.listing import File
from abcore.sources.inputs import Inputs
from abcore.sources.table import Role
from abcore.store.chunks import described
from abcore.store.codec import METHOD_OF_FORMAT_1
from abcore.store.record import Follow
from abcore.store.repository import Store
from abcore.views.options import plan_difference

_COMPARED_BYTES = 2**20
_FEWEST_BYTES_COMPARED = _COMPARED_BYTES / 1000


def replace_data(
    store: Store,
    experiment: Experiment,
    new: Inputs,
    *,
    follow: Follow | None = None,
    progress: Progress = no_progress,
) -> Experiment:
    """A newer export of the events, of the assignments, or of both."""
    given = {role: sources for role, sources in new.sources.items() if sources}
    own = experiment.pipeline.inputs.sources
    if follow and own.keys() - given.keys():
        raise refusal("follow_needs_assignments")
    if not follow and list(given) == [Role.EVENTS]:
        chunks = [file.chunks for file in described(new.files())]
        if chunks and chunks == experiment.record.chunks(Role.EVENTS):
            raise refusal("same_data")
    action = "Replaced"
    if experiment.record.follow and not follow:
        action += ", and no longer followed"
    pipeline = pipeline_for(experiment, replace(new, sources={**own, **given}))
    return take_in(store, experiment.with_record(follow=follow), pipeline, action, progress)


def append_data(
    store: Store, experiment: Experiment, new: Inputs, progress: Progress = no_progress
) -> Experiment:
    """Further files, with rows that the experiment does not have."""
    if experiment.record.follow:
        raise refusal("append_to_followed")
    added = new.files_of(Role.EVENTS)
    _refuse_same_file(experiment, added)
    own = experiment.pipeline.inputs
    both = {role: [*own.sources.get(role, ()), *new.sources.get(role, ())] for role in Role}
    sources = {role: each for role, each in both.items() if each}
    pipeline = pipeline_for(experiment, replace(new, sources=sources))
    if not experiment.plan.data.drop_duplicates:
        _refuse_same_start(own.files_of(Role.EVENTS), added)
        _refuse_same_rows(experiment, pipeline, progress)
    return take_in(store, experiment, pipeline, "Appended", progress)


def pipeline_for(experiment: Experiment, inputs: Inputs) -> Pipeline:
    """Simulated data stay labelled so, whatever joins them."""
    notes = (*experiment.pipeline.inputs.notes, *inputs.notes)
    return Pipeline(replace(inputs, notes=notes), is_running=True)


def take_in(
    store: Store,
    experiment: Experiment,
    pipeline: Pipeline,
    action: str,
    progress: Progress,
    *,
    followed_at: datetime | None = None,
) -> Experiment:
    """Put the pipeline's data in place of the experiment's own.

    `followed_at` is when a followed source was looked at. Such a source may not shrink, and its
    growth within a period is too routine for the history.
    """
    before, files = experiment.analysis.measured, pipeline.inputs.files()
    stored = described(files)
    taken_at = followed_at or timeline.now()
    experiment = experiment.with_record(stale=None)
    if stored and [f.chunks for f in stored] == [f.chunks for f in experiment.record.files]:
        return commit(store, experiment.with_record(checked_at=taken_at))
    measured = with_fixed_caps(pipeline.measured(experiment.plan, progress))
    if followed_at and measured.account.rows < before.account.rows:
        raise refusal("shrunk_source", before=before.account.rows, after=measured.account.rows)
    changed, late = _succeeded(experiment, measured, taken_at)
    entries = []
    if not followed_at or late or changed.analysis.timeline.count != before.timeline.count:
        entries.append(data_entry(action, changed.analysis.measured, late))
    return commit(store, changed.with_record(files=stored), entries, [file for file, _ in files])


def replace_sums(store: Store, experiment: Experiment, analysis: Analysis) -> Experiment:
    """Newer sums that were built elsewhere, under the same plan."""
    measured = with_fixed_caps(analysis.measured)
    if experiment.record.files:
        raise refusal("keeps_rows", name=experiment.name)
    methods = (experiment.plan.decision.method, measured.plan.decision.method)
    if methods == (METHOD_OF_FORMAT_1, DEFAULT_METHOD):  # The program has never named a method.
        measured = replace(measured, plan=measured.plan.with_decision(method=METHOD_OF_FORMAT_1))
    if difference := plan_difference(experiment.analysis.plan, measured.plan):
        raise refusal("other_plan", difference=difference)
    changed, late = _succeeded(experiment, measured, analysis.now)
    return commit(store, changed, [data_entry("Replaced", changed.analysis.measured, late)])


def _succeeded(
    experiment: Experiment, measured: Measured, taken_at: datetime
) -> tuple[Experiment, Message | None]:
    """The experiment with newer sums, and what they changed of its past."""
    before = experiment.analysis.measured
    if before.timeline.counts_uploads:
        is_new = not succession.has_same_sums(before, measured)
        measured = succession.as_upload(measured, before.timeline.count + is_new, before)
    if not any(note.code == NOT_BINARY.code and not note.is_warning for note in before.notes):
        # Nobody chose to read these values as conversions: they were all 0 or 1 until now.
        notes = [
            replace(note, level="warning") if note.code == NOT_BINARY.code else note
            for note in measured.notes
        ]
        measured = replace(measured, notes=tuple(notes))
    late = succession.late_changes(experiment.analysis, measured)
    changed = experiment.with_sums(measured)
    return changed.with_record(updated_at=timeline.now(), checked_at=taken_at), late


def _refuse_same_file(experiment: Experiment, added: list[File]) -> None:
    seen = {file.chunks: file.name for file in experiment.record.files}
    for file in described((each, Role.EVENTS) for each in added):
        if file.chunks in seen:
            raise refusal("same_file", file=file.name, earlier=seen[file.chunks])
        seen[file.chunks] = file.name


def _refuse_same_start(own: list[File], added: list[File]) -> None:
    """A newer whole export, appended by mistake, would count its old rows twice."""
    for earlier, file in product(own, added):
        size = min(earlier.path.stat().st_size, _COMPARED_BYTES)
        with earlier.path.open("rb") as one, file.path.open("rb") as other:
            if size > _FEWEST_BYTES_COMPARED and one.read(size) == other.read(size):
                raise refusal("overlap.start", file=file.name, earlier=earlier.name)


def _refuse_same_rows(experiment: Experiment, pipeline: Pipeline, progress: Progress) -> None:
    """The same mistake, where the export is in another order. Only users' rows can show it."""
    plan = experiment.plan
    if plan.data.summary or plan.data.user == (NO_COLUMN,):
        return
    own, both = experiment.reading(), pipeline.reading(plan, progress)
    added = both.account.rows - own.account.rows
    repeated = both.duplicates - own.duplicates
    repeats_are_rare = own.duplicates < own.account.rows / 4
    if repeated > min(added, own.account.rows) / 2 and repeats_are_rare:
        raise refusal("overlap.rows", rows=repeated)

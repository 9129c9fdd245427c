"""New data for a saved experiment: a newer export, a further file, or sums that were built elsewhere."""

from dataclasses import replace
from datetime import datetime
from itertools import product

from abcore.analysis.judged import Analysis
from abcore.analysis.measured import Measured
from abcore.arrays import Progress, no_progress
from abcore.errors import InputError, quoted
from abcore.figures import counted
from abcore.options.analysis import NO_COLUMN
from abcore.store import actions, succession
from abcore.store.actions import commit, data_entry, explicit, measure_again, reread, stored_data
from abcore.store.experiment import Experiment, Follow, plan_difference
from abcore.store.repository import Store, described
from abcore.store.sources import Data

_COMPARED_BYTES = 2**20
_REPLACE_INSTEAD = "If it is a newer export of everything, replace the data instead of appending. Nothing was added."


def with_data(
    store: Store,
    experiment: Experiment,
    data: Data,
    action: str,
    progress: Progress = no_progress,
    *,
    taken_at: datetime | None = None,
    may_shrink: bool = True,
) -> Experiment:
    """Put `data` in place of the experiment's own."""
    before, files = experiment.measured, tuple(described(file, role) for file, role in data.roles)
    experiment = replace(experiment, stale=None)
    taken_at = taken_at or actions.now()
    if [each.chunks for each in files] == [each.chunks for each in experiment.files]:
        return commit(store, replace(experiment, checked_at=taken_at))
    measured = measure_again(experiment, data, before.options, progress)
    if not may_shrink and measured.account.rows < before.account.rows:
        raise InputError(
            f"The source has shrunk from {before.account.rows:,} rows to {measured.account.rows:,}. "
            "If that is right, accept it "
            "with 'abcore update NAME FILE --follow'."
        )
    changed, late = _succeeded(experiment, measured, taken_at)
    is_routine = not may_shrink and not late and changed.measured.timeline.count == before.timeline.count
    entries = [] if is_routine else [data_entry(action, changed.measured, late)]
    return commit(store, replace(changed, files=files), entries, [file for file, _ in data.roles])


def _succeeded(experiment: Experiment, measured: Measured, taken_at: datetime) -> tuple[Experiment, str | None]:
    """The experiment with newer sums, and what they changed of its past."""
    before = experiment.measured
    if before.timeline.unit == "upload":
        measured = succession.as_upload(
            measured, before.timeline.count + (not succession.has_same_sums(before, measured)), before
        )
    if not any(note.code == "not_binary" and note.level == "info" for note in before.notes):  # Then nobody chose this.
        measured = replace(
            measured, notes=tuple(replace(n, level="warning") if n.code == "not_binary" else n for n in measured.notes)
        )
    late = succession.late_changes(experiment.analysis, measured)
    return replace(experiment, measured=measured, updated_at=actions.now(), checked_at=taken_at), late


def with_sums(store: Store, experiment: Experiment, analysis: Analysis) -> Experiment:
    """Newer sums that were built elsewhere, under the same plan."""
    measured = explicit(analysis.measured, analysis.options.control)
    if experiment.files:
        raise InputError(
            f"{quoted(experiment.name)} keeps a copy of its data, which sums alone would not match. Give it a file."
        )
    if difference := plan_difference(experiment.measured.options, measured.options):
        raise InputError(
            f"The new result changes the saved plan ({difference}). Use the same plan, or save it under a new name."
        )
    changed, late = _succeeded(experiment, measured, analysis.now)
    return commit(store, changed, [data_entry("Replaced", changed.measured, late)])


def update(
    store: Store,
    experiment: Experiment,
    new: Data,
    *,
    append: bool,
    follow: Follow | None = None,
    progress: Progress = no_progress,
) -> Experiment:
    """Replace the events or the assignments with a newer export, or append further files to them."""
    if append and (follow or experiment.follow):
        raise InputError(
            "A followed experiment takes its data from its source. Add the file to that folder, or replace the data."
        )
    seen = {each.chunks: each.name for each in experiment.files}
    chunks = [described(file, "events").chunks for file in new.events]
    if (
        not append
        and not (new.assignments or follow)
        and chunks == [each.chunks for each in experiment.files if each.role == "events"]
    ):
        raise InputError("These are the data that the experiment already has. Export them again once there are more.")
    for file, own in zip(new.events, chunks, strict=True) if append else ():
        if own in seen:
            raise InputError(
                f"{quoted(file.name)} is already in this experiment, as {quoted(seen[own])}. Nothing was added."
            )
        seen[own] = file.name
    needs_old = (
        append
        or not new.events
        or (not new.assignments and any(each.role == "assignments" for each in experiment.files))
    )
    if needs_old and follow:
        raise InputError("This experiment has assignments. Give their path too, with --assignments.")
    old = stored_data(store, experiment) if needs_old else Data([])
    if append:
        data = Data([*old.events, *new.events], [*old.assignments, *new.assignments], new.notes, (old, new))
        _refuse_overlap(experiment, old, data, progress)
    else:
        data = Data(new.events or old.events, new.assignments or old.assignments, new.notes, (old, new))
    action = (
        "Appended" if append else "Replaced, and no longer followed" if experiment.follow and not follow else "Replaced"
    )
    return with_data(store, replace(experiment, follow=follow), data, action, progress)


def _refuse_overlap(experiment: Experiment, old: Data, data: Data, progress: Progress) -> None:
    """A newer whole export, appended by mistake, would count its old rows twice."""
    options = experiment.measured.options
    for before, file in product(old.events, data.events[len(old.events) :]):
        size = min(before.path.stat().st_size, _COMPARED_BYTES)
        with before.path.open("rb") as one, file.path.open("rb") as other:
            if size > _COMPARED_BYTES / 1000 and not options.drop_duplicates and one.read(size) == other.read(size):
                raise InputError(
                    f"{quoted(file.name)} starts with the rows of {quoted(before.name)}. {_REPLACE_INSTEAD}"
                )
    if options.drop_duplicates or options.summary or options.user == (NO_COLUMN,):
        return
    own, reading = reread(old, options), reread(data, options, progress)
    added, repeated = reading.account.rows - own.account.rows, reading.duplicates - own.duplicates
    if repeated > min(added, own.account.rows) / 2 and own.duplicates < own.account.rows / 4:
        raise InputError(
            f"{counted(repeated, 'row')} of the new file are already in this experiment. {_REPLACE_INSTEAD}"
        )

"""What a team does with a saved experiment. Each action writes all of its change, or none."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import product
from typing import Any

from abcore.analysis.judged import Analysis
from abcore.analysis.measured import Measured, measure
from abcore.analysis.study import SIMULATED, pinned
from abcore.arrays import Progress, no_progress
from abcore.errors import InputError, quoted
from abcore.figures import counted
from abcore.ingest.files import File, Scratch
from abcore.ingest.read import read
from abcore.ingest.reading import Reading
from abcore.options import Amount, Options
from abcore.options.analysis import NO_COLUMN
from abcore.store import succession
from abcore.store.experiment import Entry, Experiment, Follow, plan_difference
from abcore.store.repository import Store, checked_name, described
from abcore.store.sources import Data

MAX_TEXT = 2000
_COMPARED_BYTES = 2**20
_REPLACE_INSTEAD = "If it is a newer export of everything, replace the data instead of appending. Nothing was added."
# These come and go with the clock, or merely repeat a change that has its own entry.
_NOT_HEALTH = ("provisional", "partial_period", "late_rows", "plan_changed", "verdict_withdrawn", "early_verdict")


def now() -> datetime:
    return datetime.now(UTC)


def commit(
    store: Store, experiment: Experiment, entries: Sequence[Entry] = (), sources: Sequence[File] = ()
) -> Experiment:
    """Write the experiment, adding its verdict and health to the history if they are not what was last recorded."""
    verdict, warnings = (
        experiment.verdict,
        {n.code: n.message for n in experiment.warnings if n.code not in _NOT_HEALTH},
    )
    state = {
        "outcome": verdict.outcome,
        "arm": verdict.arm,
        "still_supported": verdict.still_supported,
        "health": sorted(warnings),
    }
    last = next(reversed(experiment.entries("state")), None)
    if not last or any(last.detail[name] != value for name, value in state.items()):
        known = last.detail["health"] if last else []
        said = [str(verdict), *(f"Warning: {message}" for code, message in warnings.items() if code not in known)]
        said += [f"Cleared: the warning '{code.replace('_', ' ')}'." for code in known if code not in warnings]
        entries = [*entries, Entry(now(), "state", state | {"headline": verdict.headline, "text": " ".join(said)})]
    return store.write(experiment, entries=entries, sources=sources, announce=last is not None)


def _text(text: str, what: str) -> str:
    if len(text) > MAX_TEXT:
        raise InputError(f"The {what} is over {MAX_TEXT:,} characters. Shorten it.")
    return text.strip().encode(errors="replace").decode()


def _explicit(measured: Measured, control: str | None) -> Measured:
    """With nothing left to guess, and each percentile cap replaced by the number that it came to."""
    options = measured.options
    caps = [Amount(cap) if cap else each.cap for each, cap in zip(options.measurements, measured.caps, strict=True)]
    metrics = tuple(replace(each, cap=cap) for each, cap in zip(options.metrics, caps[1:], strict=True))
    return replace(measured, options=replace(options, control=control, cap=caps[0], metrics=metrics), guessed={})


def _data_entry(action: str, measured: Measured, late: str | None = None) -> Entry:
    said = f"{action}: {counted(measured.account.used, 'row')} used, {counted(measured.timeline.count, 'look')}."
    return Entry(now(), "data", {"text": f"{said} Note that {late}" if late else said, "late": late})


def save(
    store: Store,
    name: str,
    measured: Measured,
    options: Options,
    data: Data,
    *,
    hypothesis: str = "",
    follow: Follow | None = None,
    first_options: Options | None = None,
    taken_at: datetime | None = None,
) -> Experiment:
    """`first_options` is the plan under which the data were first seen, if it has changed since."""
    name, moment = checked_name(name), now()
    measured = _explicit(replace(measured, options=options, notes=(*measured.notes, *data.notes)), options.control)
    if measured.timeline.unit == "once":
        measured = succession.as_upload(measured, 1)
    files = tuple(described(file, role) for file, role in data.roles)
    experiment = Experiment(
        name, _text(hypothesis, "hypothesis"), measured, files, moment, moment, taken_at or moment, follow
    )
    entries = [_data_entry("Saved", measured)]
    if first_options and (changed := plan_difference(first_options, options)):
        entries.append(Entry(moment, "plan", {"text": changed}))
    return commit(store, experiment, entries, [file for file, _ in data.roles])


def stored_data(store: Store, experiment: Experiment) -> Data:
    if not experiment.files:
        raise InputError(
            f"{quoted(experiment.name)} holds only its sums, and this needs its rows. Analyse "
            "them again where they are."
        )
    scratch = Scratch()
    pairs = list(zip(store.copy_out(experiment, scratch), experiment.files, strict=True))
    events, assignments = (
        [file for file, stored in pairs if stored.role == role] for role in ("events", "assignments")
    )
    return Data(events, assignments, keeps=scratch)


def reread(data: Data, options: Options, progress: Progress = no_progress) -> Reading:
    return read(data.opened(options.sheet), pinned(options), progress)


def _measured(experiment: Experiment, data: Data, options: Options, progress: Progress) -> Measured:
    measured = measure(reread(data, options, progress), progress=progress)
    kept = [SIMULATED] if SIMULATED in experiment.measured.notes else []
    return _explicit(replace(measured, notes=(*kept, *measured.notes, *data.notes)), options.control)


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
    taken_at = taken_at or now()
    if [each.chunks for each in files] == [each.chunks for each in experiment.files]:
        return commit(store, replace(experiment, checked_at=taken_at))
    measured = _measured(experiment, data, before.options, progress)
    if not may_shrink and measured.account.rows < before.account.rows:
        raise InputError(
            f"The source has shrunk from {before.account.rows:,} rows to {measured.account.rows:,}. "
            "If that is right, accept it "
            "with 'abcore update NAME FILE --follow'."
        )
    changed, late = _succeeded(experiment, measured, taken_at)
    is_routine = not may_shrink and not late and changed.measured.timeline.count == before.timeline.count
    entries = [] if is_routine else [_data_entry(action, changed.measured, late)]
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
    return replace(experiment, measured=measured, updated_at=now(), checked_at=taken_at), late


def with_sums(store: Store, experiment: Experiment, analysis: Analysis) -> Experiment:
    """Newer sums that were built elsewhere, under the same plan."""
    measured = _explicit(analysis.measured, analysis.options.control)
    if experiment.files:
        raise InputError(
            f"{quoted(experiment.name)} keeps a copy of its data, which sums alone would not match. Give it a file."
        )
    if difference := plan_difference(experiment.measured.options, measured.options):
        raise InputError(
            f"The new result changes the saved plan ({difference}). Use the same plan, or save it under a new name."
        )
    changed, late = _succeeded(experiment, measured, analysis.now)
    return commit(store, changed, [_data_entry("Replaced", changed.measured, late)])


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


def change_plan(
    store: Store, experiment: Experiment, changes: Mapping[str, Any], progress: Progress = no_progress
) -> Experiment:
    before = experiment.measured
    options = before.options.changed(**changes)
    if options == before.options:
        return experiment
    measured = replace(before, options=options)
    if options.part("columns", "reading", "metric") != before.options.part("columns", "reading", "metric"):
        measured = _measured(experiment, stored_data(store, experiment), options, progress)
        if measured.timeline.unit == "once":
            measured = succession.as_upload(measured, before.timeline.count if before.timeline.unit == "upload" else 1)
    changed = replace(experiment, measured=measured)
    changed = replace(changed, measured=_explicit(measured, changed.analysis.options.control))
    difference = plan_difference(before.options, changed.measured.options)
    if (
        difference
        and measured.looks is not before.looks
        and before.timeline.unit == "upload"
        and before.timeline.count > 1
    ):
        difference += ", which empties the looks of earlier uploads, since only the latest file is kept"
    return commit(store, changed, [Entry(now(), "plan", {"text": difference})]) if difference else experiment


def record_decision(store: Store, experiment: Experiment, text: str, day: date | None = None) -> Experiment:
    text, day = _text(text, "decision"), day or now().date()
    if not text:
        raise InputError("Say what the team decided.")
    detail = {
        "text": f"{text} (decided {day.day} {day:%B %Y})",
        "day": day.isoformat(),
        "headline": experiment.verdict.headline,
    }
    return commit(store, experiment, [Entry(now(), "decision", detail)])


def set_archived(store: Store, experiment: Experiment, archived: bool) -> Experiment:
    return commit(store, replace(experiment, archived=archived))

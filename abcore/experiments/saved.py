"""Loading saved experiments, and writing one back with its state on the record."""

from collections.abc import Sequence
from dataclasses import replace

from abcore.analysis.measured import Measured
from abcore.base import timeline
from abcore.base.memo import Memo
from abcore.experiments.experiment import Experiment
from abcore.experiments.remarks import is_withdrawn
from abcore.messages import say
from abcore.pipeline import Pipeline
from abcore.sources.files.listing import File
from abcore.store import versions
from abcore.store.record import Entry, Record
from abcore.store.repository import Store, doubting
from abcore.store.source import stored_inputs
from abcore.views.options import as_title
from abcore.views.record import history_rows

_NOT_HEALTH = (
    "provisional",
    "partial_period",
    "early_verdict",
    "late_rows",
    "plan_changed",
    "verdict_withdrawn",
)
"""These come and go with the clock, or merely repeat a change that has its own entry."""


def load(store: Store, name: str, cache: Memo | None = None) -> Experiment:
    """With the `cache` of an earlier load, rows that were read then are not read again."""
    return showable(load_to_update(store, name, cache))


def load_to_update(store: Store, name: str, cache: Memo | None = None) -> Experiment:
    """Without working out its bands, which new data will replace."""
    record, measured = store.read(name)
    experiment = _stored(store, record, measured, cache or Memo())
    with doubting(name):
        history_rows(record.history)
        experiment.analysis  # noqa: B018
    return experiment


def showable(experiment: Experiment) -> Experiment:
    """What cannot be shown is refused here, and not half-way down a page."""
    with doubting(experiment.name):
        experiment.card  # noqa: B018
    return experiment


def has_earlier_version(store: Store, experiment: Experiment) -> bool:
    with store.transaction() as connection:
        return versions.exists(connection, experiment.record.id)


def earlier_version(store: Store, experiment: Experiment) -> Experiment | None:
    found = store.read_earlier(experiment.name)
    if not found:
        return None
    record, measured = found
    record = replace(record, is_attached=record.is_attached and experiment.record.is_attached)
    return _stored(store, replace(record, **experiment.record.described()), measured, Memo())


def _stored(store: Store, record: Record, measured: Measured, cache: Memo) -> Experiment:
    simulated = tuple(note for note in measured.notes if note.code == "simulated")
    inputs = replace(stored_inputs(store, record, measured.plan), notes=simulated)
    pipeline = Pipeline(inputs, is_running=True, known=measured, cache=cache)
    return Experiment(record=record, plan=measured.plan.pinned(), pipeline=pipeline)


def commit(
    store: Store,
    experiment: Experiment,
    entries: Sequence[Entry] = (),
    files: Sequence[File] = (),
    *,
    keep_earlier: bool = False,
    joins_plan: bool = False,
) -> Experiment:
    """Write it, adding its verdict and health to the history if they are not as last recorded."""
    last = experiment.record.last("state")
    told = experiment.with_record(history=(*experiment.record.history, *entries))
    if state := _new_state(told, last, entries):
        entries = [*entries, state]
    measured = replace(experiment.analysis.measured, guessed={})
    record = store.write(
        experiment.record,
        measured,
        entries=entries,
        files=files,
        announce=last is not None,
        keep_earlier=keep_earlier,
        joins_plan=joins_plan,
    )
    if parsed := experiment.pipeline.inputs.parsed:
        parsed.keep(store.parsed_folder(record.id))
    return _stored(store, record, measured, experiment.pipeline.cache)


def _new_state(experiment: Experiment, last: Entry | None, causes: Sequence[Entry]) -> Entry | None:
    verdict = experiment.verdict
    warnings = {note.code: note for note in experiment.warnings if note.code not in _NOT_HEALTH}
    state = {
        "outcome": verdict.outcome,
        "arm": verdict.arm,
        "still_supported": verdict.still_supported,
        "provisional": verdict.provisional,
        "health": sorted(warnings),
        "doubts": sorted(verdict.doubts),
    }
    # What the last entry did not record is no news.
    if last and all(last.detail.get(name, value) == value for name, value in state.items()):
        return None
    known = last.detail["health"] if last else []
    new = [note for code, note in warnings.items() if code not in known]
    cleared = [code.replace("_", " ") for code in known if code not in warnings]
    said = [str(verdict)]
    if last and is_withdrawn(last, experiment.analysis):
        said.insert(0, _withdrawal(last, causes))
    elif last and last.detail["provisional"] and verdict.look and not verdict.provisional:
        said.insert(0, "The verdict is now final.")
    said += [f"Warning: {note.said.worded(as_title)}" for note in new]
    said += [f"Cleared: the warning '{name}'." for name in cleared]
    detail = state | {"headline": verdict.headline, "text": " ".join(said)}
    return Entry(at=timeline.now(), kind="state", detail=detail)


def _withdrawal(last: Entry, causes: Sequence[Entry]) -> str:
    why = [
        f"The plan changed: {each.text}." if each.kind == "plan" else each.text for each in causes
    ]
    return str(say("withdrawal", headline=last.detail["headline"], why=" ".join(why)))

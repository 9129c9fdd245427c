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
from abcore.store.history import Entry, PlanChange, StateChange
from abcore.store.record import Record
from abcore.store.repository import Store, doubting
from abcore.store.source import stored_inputs
from abcore.views.options import as_title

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
    """Load a saved experiment. The `cache` of an earlier load spares reading its rows again."""
    record, measured = store.read(name)
    with doubting(name):
        return _stored(store, record, measured, cache or Memo()).analysed()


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
    return Experiment(record=record, plan=measured.plan.restated(), pipeline=pipeline)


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
    last = experiment.record.last(StateChange)
    told = experiment.with_record(history=(*experiment.record.history, *entries))
    if state := _new_state(told, last, entries):
        entries = [*entries, state]
    measured = experiment.analysis.measured
    if measured.guessed:  # Once they are saved, the guesses are the plan.
        measured = replace(measured, guessed={})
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


def _new_state(
    experiment: Experiment, last: StateChange | None, causes: Sequence[Entry]
) -> StateChange | None:
    """Make an entry for the verdict and the warnings, unless the last one still holds."""
    verdict = experiment.verdict
    warnings = {note.code: note for note in experiment.warnings if note.code not in _NOT_HEALTH}
    state = StateChange(
        at=timeline.now(),
        text="",
        advice=experiment.advice,
        provisional=verdict.provisional,
        headline=verdict.headline,
        health=tuple(sorted(warnings)),
        doubts=tuple(sorted(verdict.doubts)),
    )
    if last and _is_the_same(last, state):
        return None
    known = last.health if last else ()
    new = [note for code, note in warnings.items() if code not in known]
    cleared = [code.replace("_", " ") for code in known if code not in warnings]
    said = [str(verdict)]
    if last and is_withdrawn(last, experiment.analysis):
        said.insert(0, _withdrawal(last, causes))
    elif last and last.provisional and verdict.look and not verdict.provisional:
        said.insert(0, "The verdict is now final.")
    said += [f"Warning: {note.said.worded(as_title)}" for note in new]
    said += [f"Cleared: the warning '{name}'." for name in cleared]
    return replace(state, text=" ".join(said))


def _is_the_same(last: StateChange, state: StateChange) -> bool:
    """Doubts that the last entry did not record are no news."""
    was, now = ((each.advice, each.provisional, each.health) for each in (last, state))
    return was == now and last.doubts in (None, state.doubts)


def _withdrawal(last: StateChange, causes: Sequence[Entry]) -> str:
    why = [
        f"The plan changed: {each.text}." if isinstance(each, PlanChange) else each.text
        for each in causes
    ]
    return str(say("withdrawal", headline=last.headline, why=" ".join(why)))

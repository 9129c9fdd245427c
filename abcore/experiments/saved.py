"""Loading saved experiments and their cards, and writing one back with its state on the record."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from abcore.analysis.aggregates import Aggregates
from abcore.analysis.pipeline import Pipeline
from abcore.config.plan import AnyPlan
from abcore.core import timeline
from abcore.core.authors import author
from abcore.core.messages import InputError, Message, refusal, say
from abcore.core.work import Memo, Progress, SharedMemo, no_progress
from abcore.experiments.cards import Card
from abcore.experiments.experiment import Experiment
from abcore.experiments.record import Entry, PlanChange, Record, StateChange, StoredFile
from abcore.experiments.remarks import is_withdrawn
from abcore.experiments.store import chunks
from abcore.experiments.store.repository import PlannedExperiment, Store, doubting
from abcore.ingest.sources.fetched import held_source
from abcore.ingest.sources.files import File
from abcore.ingest.sources.inputs import Inputs
from abcore.ingest.sources.parsed import ParsedRows
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.source import Opening, Source
from abcore.report.options import as_title

# A saved experiment's copy of its data, as a source.


@dataclass(frozen=True)
class StoredSource(Source):
    """The files are copied out only when they are needed."""

    store: Store
    record: Record
    table: str

    @property
    def _stored(self) -> list[StoredFile]:
        return self.record.files_of(self.table)

    @cached_property
    def _copies(self) -> list[File]:
        if not self._stored:
            raise refusal("only_sums", name=self.record.name)
        return self.store.copy_out(self.record, self._stored)

    def version(self) -> object:
        return self._stored

    def files(self) -> list[File]:
        return self._copies

    def snapshot(self) -> Source:
        return held_source(self._copies)

    def by_day(self, time: str | None) -> Source:
        return self.snapshot().by_day(time)

    def open(self, opening: Opening) -> list[Part]:
        return self.snapshot().open(opening)


def stored_inputs(store: Store, record: Record, plan: AnyPlan) -> Inputs:
    """If only sums were kept, the plan's tables get sources that say so when they are opened."""
    names = [each.table for each in record.files] or [each.name for each in plan.tables_among(())]
    tables = {name: [StoredSource(store, record, name)] for name in names}
    return Inputs(tables, parsed=ParsedRows(store.parsed_folder(record.id)))


# Loading and committing.

_NOT_HEALTH = (
    "provisional",
    "partial_period",
    "early_verdict",
    "late_rows",
    "plan_changed",
    "plan_explained",
    "verdict_withdrawn",
)
"""These come and go with the clock, or merely repeat a change that has its own entry."""


_VIEWED = SharedMemo(most=6)


def load(store: Store, name: str, cache: Memo | None = None) -> Experiment:
    """Load a saved experiment. The `cache` of an earlier load spares reading its rows again."""
    record, aggregates = store.read(name)
    with doubting(name):
        return _stored(store, record, aggregates, cache or Memo()).analysed()


def load_for_viewer(store: Store, name: str, cache: Memo | None = None) -> Experiment:
    """Load it with a result that is worked out once, for all who view the same state of it."""
    shared = _VIEWED.get((store.path, store.fingerprint(name)), lambda: _with_card(store, name))
    own = _stored(store, shared.record, shared.analysis.aggregates, cache or Memo())
    return own.with_result_of(shared)


def _with_card(store: Store, name: str) -> Experiment:
    experiment = load(store, name)
    with doubting(name):
        _ = experiment.card
    return experiment


def has_earlier_version(store: Store, experiment: Experiment) -> bool:
    with store.transaction() as connection:
        return chunks.has_earlier(connection, experiment.record.id)


def earlier_version(store: Store, experiment: Experiment) -> Experiment | None:
    found = store.read_earlier(experiment.name)
    if not found:
        return None
    record, aggregates = found
    record = replace(record, is_attached=record.is_attached and experiment.record.is_attached)
    return _stored(store, replace(record, **experiment.record.described()), aggregates, Memo())


def _stored(store: Store, record: Record, aggregates: Aggregates, cache: Memo) -> Experiment:
    simulated = tuple(note for note in aggregates.notes if note.code == "simulated")
    inputs = replace(stored_inputs(store, record, aggregates.plan), notes=simulated)
    pipeline = Pipeline(inputs, is_running=True, known=aggregates, cache=cache)
    return Experiment(record=record, plan=aggregates.plan.restated(), pipeline=pipeline)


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
    entries = [replace(each, by=author()) for each in entries]
    told = experiment.with_record(history=(*experiment.record.history, *entries))
    if state := _new_state(told, last, entries):
        entries = [*entries, state]
    aggregates = experiment.analysis.aggregates
    if aggregates.guessed:  # Once they are saved, the guesses are the plan.
        aggregates = replace(aggregates, guessed={})
    record = store.write(
        experiment.record,
        aggregates,
        entries=entries,
        files=files,
        announce=last is not None,
        keep_earlier=keep_earlier,
        joins_plan=joins_plan,
    )
    if parsed := experiment.pipeline.inputs.parsed:
        parsed.keep(store.parsed_folder(record.id))
    committed = _stored(store, record, aggregates, experiment.pipeline.cache)
    _keep_card(store, committed)
    return committed


def _keep_card(store: Store, experiment: Experiment) -> None:
    """Its bands are fresh in memory, so the card costs less now than it would cost the board."""
    with suppress(InputError), doubting(experiment.name):  # It is saved whatever happens here.
        card, stored = experiment.card, store.fingerprint(experiment.name)
        if (stored.id, stored.revision) == (experiment.record.id, experiment.record.revision):
            store.cards.put(stored.id, stored.digest, card)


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


# Every saved experiment's card. One is evaluated again only when it has changed.


@dataclass(frozen=True, kw_only=True)
class Board:
    cards: list[Card]
    """The cards that need action come first."""
    waiting: list[PlannedExperiment]
    faults: dict[str, Message]
    """This says why an experiment could not be loaded, under its name."""

    @property
    def current(self) -> list[Card]:
        return [card for card in self.cards if not card.record.archived]


def load_board(store: Store, progress: Progress = no_progress) -> Board:
    cards, faults = [], {}
    stored = store.fingerprints()
    for done, (id, name, _, fingerprint) in enumerate(stored):
        card = store.cards.get(id, fingerprint, Card)
        if not card:
            progress(done / len(stored), f"Evaluating experiment {done + 1:,} of {len(stored):,}")
            try:
                card = _with_card(store, name).card
            except InputError as error:
                if store.has(name):
                    faults[name] = error.said
                continue
            store.cards.put(id, fingerprint, card)
        cards.append(card)
    cards.sort(key=lambda card: card.rank)
    return Board(cards=cards, waiting=store.waiting(), faults=faults)

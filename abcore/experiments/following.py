"""Keeping an experiment level with its sources: when they change, on a schedule, or on request."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

import duckdb

from abcore.config.documents import merged_settings
from abcore.config.plan import ResolvedPlan
from abcore.core import timeline
from abcore.core.authors import made_by
from abcore.core.messages import EXPLAINED, InputError, refusal
from abcore.core.work import Progress, no_progress
from abcore.experiments import saved, updates, watching
from abcore.experiments.cards import Card
from abcore.experiments.experiment import Experiment
from abcore.experiments.narrowing import in_databases
from abcore.experiments.record import Follow, Record
from abcore.experiments.store.database import StoreError
from abcore.experiments.store.repository import ChangedMeanwhileError, Store
from abcore.experiments.watching import finished_lines, inputs_at
from abcore.ingest.sources.fetching import Round
from abcore.ingest.sources.inputs import Inputs

_NOTE_A_CHECK_EVERY = timedelta(minutes=5)


def is_behind(card: Card) -> bool:
    """Whether a refresh could change an experiment's result. It reads no sums and no rows."""
    record, now = card.record, timeline.now()
    if not record.follow or record.archived:
        return False
    if record.follow.every:
        return watching.is_due(record.follow, now)
    if _needs_reading(record, watching.seen_now(record.follow)):
        return True
    return not record.stale and card.timeline.ended(now) > card.looks


def _needs_reading(record: Record, seen: Follow) -> bool:
    return not record.follow or seen.signature != record.follow.signature


def round_of(store: Store, cards: Sequence[Card], *, full: bool = False) -> Round:
    """Begin a round of refreshes, in which experiments that share a table fetch it once.

    What fails here fails again in that experiment's own refresh, which says so.
    """
    round = Round()
    asking = [card for card in cards if not _follows_files(card.record)]
    for card in asking if len(asking) > 1 else ():
        with suppress(*EXPLAINED):
            experiment = saved.load(store, card.record.name)
            if experiment.plan.is_of_a_log:
                continue
            inputs = watching.read_again(experiment, experiment.plan, round, full=full)
            for source in in_databases(inputs).values():
                source.announce()
            round.announced[_state(experiment)] = inputs
    return round


def refresh(
    store: Store,
    experiment: Experiment,
    progress: Progress = no_progress,
    round: Round | None = None,
) -> Experiment:
    """Read the source again if that is due. If it fails, the last result stays, as stale."""
    record, now = experiment.record, timeline.now()
    if not record.follow or record.archived:
        return experiment
    follow = watching.seen_now(record.follow)
    try:
        if follow.every and not watching.is_due(record.follow, now):
            return experiment
        if follow.every:  # Whoever writes this down first asks the database, and nobody else.
            experiment = saved.commit(store, experiment.with_record(follow=follow))
        elif not _needs_reading(record, follow):
            return experiment if record.stale else _unchanged(store, experiment, now)
        return _read_again(store, experiment, follow, _for(experiment, round), progress)
    except ChangedMeanwhileError:
        return saved.load(store, experiment.name)


def has_a_source(experiment: Experiment) -> bool:
    """Whether it follows a file, or its plan says where its tables are."""
    return bool(experiment.record.follow) or watching.has_sources(experiment.plan)


def on_request(
    store: Store,
    experiment: Experiment,
    progress: Progress,
    *,
    full: bool = False,
    round: Round | None = None,
) -> updates.Update:
    """Its sources as they are now, even if they have shrunk. A failure marks it stale."""
    record, round = experiment.record, _for(experiment, round)
    has_sources = has_a_source(experiment)
    is_detached = experiment.plan.tables and not record.is_attached
    if full and experiment.analysis.aggregates.is_outdated and (is_detached or not has_sources):
        return _copy_read_again(experiment, progress)
    if not has_sources:
        raise refusal("nothing_to_refresh", name=experiment.name)
    if is_detached:
        raise refusal("not_attached", name=experiment.name)
    store.drop_damaged_chunks(record)
    follow = record.follow and watching.seen_now(record.follow)
    try:
        inputs = _taken(experiment, follow, round, full=full)
        pipeline = updates.pipeline_for(experiment, inputs, afresh=full)
        action = ("Read again" if full else "Refreshed") + watching.fetched_in_words(inputs)
        seen = experiment.with_record(follow=follow)
        return updates.taking_in(seen, pipeline, action, progress, taken_at=round.began)
    except InputError as error:
        _mark_stale(store, experiment, error, record.follow)
        raise


def _copy_read_again(experiment: Experiment, progress: Progress) -> updates.Update:
    pipeline = replace(experiment.pipeline, known=None)
    taken_at = experiment.record.checked_at
    return updates.taking_in(experiment, pipeline, "Read again", progress, taken_at=taken_at)


def _state(experiment: Experiment) -> object:
    """This is all that its sources depend on."""
    return experiment.record.id, experiment.record.files, repr(experiment.plan)


def _follows_files(record: Record) -> bool:
    return bool(record.follow and not record.follow.every)


def _for(experiment: Experiment, round: Round | None) -> Round:
    """A round's rows are too old for an experiment that has looked at its sources since.

    So they are for one that follows its files, since it notes their state as it is now.
    """
    record = experiment.record
    if round and round.began >= record.checked_at and not _follows_files(record):
        return round
    return Round()


def _taken(
    experiment: Experiment, follow: Follow | None, round: Round, *, full: bool = False
) -> Inputs:
    if follow and follow.signature == watching.MISSING:
        raise refusal("missing_source")
    if follow and experiment.plan.is_of_a_log:  # Its plan does not say where its files are.
        return finished_lines(inputs_at(follow.paths))
    inputs = round.announced.pop(_state(experiment), None)
    inputs = inputs or watching.read_again(experiment, experiment.plan, round, full=full)
    return finished_lines(inputs) if follow else inputs.snapshot()


def _unchanged(store: Store, experiment: Experiment, now: datetime) -> Experiment:
    """Time passes all the same, and may end a period."""
    analysis = experiment.analysis
    has_ended = analysis.timeline.ended(now) > analysis.ended
    if has_ended or now - experiment.record.checked_at > _NOTE_A_CHECK_EVERY:
        experiment = experiment.with_record(checked_at=now)
        with suppress(StoreError):  # The result is today's, whether or not that can be noted.
            return saved.commit(store, experiment)
    return experiment


def _read_again(
    store: Store, experiment: Experiment, follow: Follow, round: Round, progress: Progress
) -> Experiment:
    seen = experiment.with_record(follow=follow)
    try:
        inputs = _taken(experiment, follow, round)
        pipeline = updates.pipeline_for(experiment, inputs)
        action = "Refreshed" + watching.fetched_in_words(inputs)
        update = updates.taking_in(
            seen, pipeline, action, progress, taken_at=round.began, is_routine=True
        )
        with made_by(""):
            return update.apply(store)
    except InputError as error:
        tried = replace(follow, signature="") if _is_of_the_machine(error) else follow
        return _mark_stale(store, experiment, error, tried)


def _is_of_the_machine(error: BaseException) -> bool:
    """Whether it may pass while the files stay as they are, as a full disk or a lock does."""
    if isinstance(error, OSError | MemoryError | duckdb.OperationalError):
        return True
    return error.__context__ is not None and _is_of_the_machine(error.__context__)


def _mark_stale(
    store: Store, experiment: Experiment, error: InputError, follow: Follow | None
) -> Experiment:
    """`follow` holds the state of the files that failed, so that they are not read again."""
    if error.may_pass:
        raise error
    why, record = watching.without_paths(error.said), experiment.record
    if record.stale == why and follow == record.follow:
        return experiment
    return saved.commit(store, experiment.with_record(stale=why, follow=follow))


def rescheduled(store: Store, experiment: Experiment, every: int | None) -> Experiment:
    """`every` is in seconds: 0 for never, and None for whenever its files change."""
    if not watching.has_sources(experiment.plan):
        raise refusal("schedule_without_tables")
    if not experiment.record.is_attached:
        raise refusal("not_attached", name=experiment.name)
    follow = None if every == 0 else watching.of_tables(experiment.plan, every)
    follow = follow and replace(follow, signature="", asked_at=experiment.record.checked_at)
    return saved.commit(store, experiment.with_record(follow=follow))


def attached(experiment: Experiment, progress: Progress) -> updates.Update:
    """An imported experiment, read from the sources that its plan names."""
    if not watching.has_sources(experiment.plan):
        raise refusal("nothing_to_refresh", name=experiment.name)
    aggregates, now = experiment.analysis.aggregates, timeline.now()
    settings = merged_settings(aggregates.plan.document(), {})  # Its paths start from here.
    allowed = experiment.with_sums(replace(aggregates, plan=ResolvedPlan.parse(settings)))
    allowed = allowed.with_record(is_attached=True)
    inputs = _taken(allowed, None, Round(), full=True)
    action = "Attached to its sources" + watching.fetched_in_words(inputs)
    pipeline = updates.pipeline_for(allowed, inputs)
    return updates.taking_in(allowed, pipeline, action, progress, taken_at=now)

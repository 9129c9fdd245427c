"""Keeping a followed experiment level with its source."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from abcore.base import timeline
from abcore.base.progress import Progress, no_progress
from abcore.experiments import saved, updates
from abcore.experiments.experiment import Experiment
from abcore.experiments.snapshots import finished_lines, inputs_at
from abcore.messages import InputError, Message, refusal
from abcore.sources.inputs import Inputs
from abcore.store.record import Follow
from abcore.store.repository import ChangedMeanwhileError, Store

_NOTE_A_CHECK_EVERY = timedelta(minutes=5)
_MISSING = "missing"
_QUOTED_PATH = re.compile(r"'(/|[A-Z]:\\)[^']*'")


def take(
    paths: Sequence[str], assignments: str | None, *, follow: bool
) -> tuple[Inputs, Follow | None]:
    """A still copy of the data at some paths, and what following them needs."""
    if not follow:
        return inputs_at(paths, assignments).snapshot(), None
    paths = tuple(map(_absolute, paths))
    assignments = assignments and _absolute(assignments)
    # The signature comes before the copy, so rows that arrive in between are picked up next time.
    signature = _signature(paths, assignments)
    copy = finished_lines(inputs_at(paths, assignments))
    return copy, Follow(paths=paths, assignments=assignments, signature=signature)


def refresh(store: Store, experiment: Experiment, progress: Progress = no_progress) -> Experiment:
    """Read the source again if it has changed. If that fails, the last result stays, as stale."""
    record = experiment.record
    if not record.follow or record.archived:
        return experiment
    now = timeline.now()
    signature = _signature(record.follow.paths, record.follow.assignments)
    try:
        if signature == record.follow.signature and not record.stale:
            return _unchanged(store, experiment, now)
        return _read_again(
            store, experiment, replace(record.follow, signature=signature), now, progress
        )
    except ChangedMeanwhileError:
        return saved.load(store, experiment.name)


def accepting(store: Store, experiment: Experiment, progress: Progress) -> updates.Update:
    """The followed source as it is now, although it has shrunk."""
    followed = experiment.record.follow
    assert followed
    inputs, follow = take(followed.paths, followed.assignments, follow=True)
    return updates.replacement(store, experiment, inputs, follow=follow, progress=progress)


def _unchanged(store: Store, experiment: Experiment, now: datetime) -> Experiment:
    """Time passes all the same, and may end a period."""
    analysis = experiment.analysis
    has_ended = analysis.timeline.ended(now) > analysis.ended
    if has_ended or now - experiment.record.checked_at > _NOTE_A_CHECK_EVERY:
        return saved.commit(store, experiment.with_record(checked_at=now))
    return experiment


def _read_again(
    store: Store, experiment: Experiment, follow: Follow, now: datetime, progress: Progress
) -> Experiment:
    seen = experiment.with_record(follow=follow)
    try:
        if follow.signature == _MISSING:
            raise refusal("missing_source")
        inputs = finished_lines(inputs_at(follow.paths, follow.assignments))
        pipeline = updates.pipeline_for(experiment, inputs)
        update = updates.taking_in(seen, pipeline, "Refreshed", progress, followed_at=now)
        return update.apply(store)
    except InputError as error:
        if error.may_pass:
            raise
        why = _without_paths(error.said)
        if str(why) == str(experiment.record.stale):
            return experiment
        return saved.commit(store, seen.with_record(stale=why))


def _without_paths(message: Message) -> Message:
    """Viewers read it, and need no path of the server's."""
    facts = dict(message.facts)
    for name, fact in facts.items():
        if isinstance(fact, str):
            facts[name] = (
                Path(fact).name if name == "path" else _QUOTED_PATH.sub("the source", fact)
            )
    return replace(message, facts=facts)


def _signature(paths: Sequence[str], assignments: str | None) -> str:
    try:
        versions = [file.version() for file, _ in inputs_at(paths, assignments).files()]
    except (InputError, OSError):
        return _MISSING
    return hashlib.sha256(ascii(versions).encode()).hexdigest()


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())

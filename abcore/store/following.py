"""Keeping a followed experiment level with its source."""

import re
from dataclasses import replace
from datetime import timedelta

from abcore.arrays import Progress, no_progress
from abcore.errors import InputError
from abcore.store import actions, sources, updates
from abcore.store.database import StoreError
from abcore.store.experiment import Experiment, Follow
from abcore.store.repository import ChangedMeanwhileError, Store
from abcore.store.sources import Data

_NOTE_A_CHECK_EVERY = timedelta(minutes=5)


def start(paths: list[str], assignments: str | None) -> tuple[Data, Follow]:
    """The signature is taken before the copy, so that rows which arrive in between are picked up next time."""
    whole, assigned = tuple(map(sources.absolute, paths)), assignments and sources.absolute(assignments)
    follow = Follow(whole, assigned, sources.signature(whole, assigned))
    return sources.snapshot(whole, assigned, is_followed=True), follow


def refresh(store: Store, experiment: Experiment, progress: Progress = no_progress) -> Experiment:
    """Read the source again if it has changed. If it cannot be read, the last good result stays, marked stale."""
    if not experiment.follow or experiment.archived:
        return experiment
    try:
        return _refreshed(store, experiment, experiment.follow, progress)
    except ChangedMeanwhileError:
        return store.load(experiment.name)


def _refreshed(store: Store, experiment: Experiment, follow: Follow, progress: Progress) -> Experiment:
    moment, signature = actions.now(), sources.signature(follow.paths, follow.assignments)
    if signature == follow.signature and not experiment.stale:
        has_ended = experiment.measured.timeline.ended(moment) > experiment.analysis.ended
        is_due = has_ended or moment - experiment.checked_at > _NOTE_A_CHECK_EVERY
        return actions.commit(store, replace(experiment, checked_at=moment)) if is_due else experiment
    seen = replace(experiment, follow=replace(follow, signature=signature))
    try:
        if signature == "missing":
            raise InputError(
                "The followed file or folder is missing or empty. Put it back, or give the experiment new data."
            )
        data = sources.snapshot(follow.paths, follow.assignments, is_followed=True)
        return updates.with_data(store, seen, data, "Refreshed", progress, taken_at=moment, may_shrink=False)
    except (StoreError, ChangedMeanwhileError):
        raise
    except InputError as error:
        reason = re.sub(r"'(/|[A-Z]:\\)[^']*'", "the source", str(error))  # Viewers read this, and need no server path.
        return experiment if reason == experiment.stale else actions.commit(store, replace(seen, stale=reason))

"""Keeping an open page level with the store, and followed experiments level with their sources."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence

import streamlit as st

from abcore.errors import EXPLAINED, explanation
from abcore.store import actions, following
from abcore.store.experiment import Experiment
from abcore.store.repository import Store
from abcore.ui import parts

_POLL_SECONDS = 3
_REST_FACTOR = 5
"""A refresh is followed by this many times its length of rest, so that a large, busy file cannot hold the server."""
_refreshing: dict[int, threading.Lock] = defaultdict(threading.Lock)
_resting_until: dict[int, float] = defaultdict(float)
_failures: dict[int, str] = {}


def _refresh(experiment: Experiment) -> None:
    """In the background, and once for all viewers."""
    lock = _refreshing[experiment.id]
    if not experiment.follow or time.monotonic() < _resting_until[experiment.id] or not lock.acquire(blocking=False):
        return

    def work() -> None:
        started = time.monotonic()
        try:
            following.refresh(Store(), Store().load(experiment.name))
            _failures.pop(experiment.id, None)
        except EXPLAINED as error:
            _failures[experiment.id] = explanation(error)
        finally:
            _resting_until[experiment.id] = time.monotonic() + _REST_FACTOR * (time.monotonic() - started)
            lock.release()

    threading.Thread(target=work, daemon=True).start()


def freshness(experiment: Experiment) -> str:
    minutes = (actions.now() - experiment.updated_at).total_seconds() / 60
    age = next(
        f"{minutes / size:.0f} {unit} ago"
        for limit, size, unit in ((90, 1, "min"), (2880, 60, "hours"), (1e99, 1440, "days"))
        if minutes < limit
    )
    state = (
        "Archived"
        if experiment.archived
        else "Stale"
        if experiment.stale
        else "Following its source"
        if experiment.follow
        else "Saved"
    )
    return f"{state} · data from {age if minutes >= 1 else 'just now'}"


def keep_live(experiments: Sequence[Experiment]) -> None:
    """Run the page again when any of these changes, whoever changed it."""

    @st.fragment(run_every=_POLL_SECONDS)
    def poll() -> None:
        with parts.explained():
            revisions = Store().revisions()
            if any(revisions.get(each.id) != each.revision for each in experiments):
                st.rerun()
        for each in experiments:
            _refresh(each)
        for failure in {_failures.get(each.id) for each in experiments} - {None}:
            parts.problem(f"New data could not be taken in. {failure}")

    poll()

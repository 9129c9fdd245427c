"""Keeping an open page level with the store, and followed experiments with their sources."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import streamlit as st

from abcore.app.ui import elements
from abcore.core.messages import EXPLAINED, Message, explanation, say
from abcore.experiments import following, saved
from abcore.experiments.cards import Card
from abcore.experiments.store.repository import Store

_POLL_SECONDS = 3
_REST_FACTOR = 5
"""A refresh is followed by this many times its length of rest, so no file can hold the server."""


@dataclass
class _Refresher:
    """Refreshes one experiment in the background, once for all viewers."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    resting_until: float = 0.0
    failure: Message | None = None

    def start(self, name: str) -> None:
        if time.monotonic() >= self.resting_until and self.lock.acquire(blocking=False):
            threading.Thread(target=self._work, args=[name], daemon=True).start()

    def _work(self, name: str) -> None:
        started = time.monotonic()
        try:
            following.refresh(Store(), saved.load(Store(), name))
            self.failure = None
        except EXPLAINED as error:
            self.failure = explanation(error)
        finally:
            self.resting_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - started)
            self.lock.release()


_refreshers: dict[int, _Refresher] = defaultdict(_Refresher)


def keep_live(cards: Sequence[Card], has_changed: Callable[[], bool]) -> None:
    """Refresh those that are behind their source, and run the page again when it is out of date."""

    @st.fragment(run_every=_POLL_SECONDS)
    def poll() -> None:
        with elements.explained():
            if has_changed():
                st.rerun()
        failures = []
        for card in filter(following.is_behind, cards):
            refresher = _refreshers[card.record.id]
            refresher.start(card.record.name)
            if (failure := refresher.failure) and failure not in failures:
                failures.append(failure)
                elements.problem(say("refresh_failed", why=failure))

    poll()

"""Keeping an open page level with the store, and followed experiments with their sources."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import streamlit as st

from abcore.app.ui import elements
from abcore.core.messages import EXPLAINED, Message, explanation, say
from abcore.experiments import following, saved
from abcore.experiments.cards import Card
from abcore.experiments.store.repository import Store
from abcore.ingest.sources.fetching import Round

_POLL_SECONDS = 3
_REST_FACTOR = 5
"""A refresh is followed by this many times its length of rest, so no file can hold the server."""


@dataclass
class _Refresher:
    """Refreshes one experiment in the background, once for all viewers."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    resting_until: float = 0.0
    failure: Message | None = None

    def claim(self) -> bool:
        return time.monotonic() >= self.resting_until and self.lock.acquire(blocking=False)

    def work(self, name: str, round: Callable[[], Round]) -> None:
        started = time.monotonic()
        try:
            following.refresh(Store(), saved.load(Store(), name), round=round())
            self.failure = None
        except EXPLAINED as error:
            self.failure = explanation(error)
        finally:
            self.resting_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - started)
            self.lock.release()


_refreshers: dict[int, _Refresher] = defaultdict(_Refresher)


def _refresh_in_turn(cards: Sequence[Card]) -> None:
    round = cache(partial(following.round_of, Store(), cards))
    for card in cards:
        _refreshers[card.record.id].work(card.record.name, round)


def _start_refreshing(cards: Sequence[Card]) -> None:
    """Those on a schedule may share tables. One that follows a file waits for no database."""
    scheduled = [card for card in cards if card.record.follow and card.record.follow.every]
    others = ([card] for card in cards if all(card is not each for each in scheduled))
    for together in filter(None, [scheduled, *others]):
        threading.Thread(target=_refresh_in_turn, args=[together], daemon=True).start()


def keep_live(cards: Sequence[Card], has_changed: Callable[[], bool]) -> None:
    """Refresh those that are behind their source, and run the page again when it is out of date."""

    @st.fragment(run_every=_POLL_SECONDS)
    def poll() -> None:
        with elements.explained():
            if has_changed():
                st.rerun()
        failures, behind = [], list(filter(following.is_behind, cards))
        _start_refreshing([card for card in behind if _refreshers[card.record.id].claim()])
        for card in behind:
            if (failure := _refreshers[card.record.id].failure) and failure not in failures:
                failures.append(failure)
                elements.problem(say("refresh_failed", why=failure))

    poll()

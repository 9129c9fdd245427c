"""`abcore watch`."""

import os
import time
from argparse import Namespace

import httpx

from abcore.base.figures import printable
from abcore.cli.output import tell
from abcore.experiments import alerts, following, saved
from abcore.experiments.board import load_board
from abcore.messages import InputError, refusal
from abcore.messages.errors import EXPLAINED, explanation
from abcore.store.repository import Store


def watch(arguments: Namespace) -> int:
    address = arguments.webhook or os.environ.get("ABCORE_WEBHOOK")
    webhook = alerts.checked_webhook(address) if address else None
    if not 1 <= arguments.interval <= 86_400:
        raise refusal("bad_interval")
    if not webhook:
        tell("No webhook is set (--webhook, or ABCORE_WEBHOOK), so changes are only printed.")
    store = Store()
    is_sound = _round(store, webhook)
    while not arguments.once:
        time.sleep(arguments.interval)
        try:
            _round(store, webhook)
        except InputError as error:  # A store that is busy or full may not be at the next round.
            tell(error)
    return 0 if is_sound else 2


def _round(store: Store, webhook: httpx.URL | None) -> bool:
    """Refresh and alert once. Returns whether every experiment and every alert went through."""
    board = load_board(store)
    faults = board.faults
    for name in (card.record.name for card in board.current if following.is_behind(card)):
        try:
            experiment = saved.load(store, name)
            history = following.refresh(store, experiment).record.history
        except EXPLAINED as error:
            faults[name] = explanation(error)
            continue
        for entry in history[len(experiment.record.history) :]:
            print(
                printable(f"{entry.at:%Y-%m-%d %H:%M} {experiment.name}: {entry.text}"), flush=True
            )
    for fault in faults.values():
        tell(fault)
    is_delivered = not webhook or _deliver(store, webhook)
    return is_delivered and not faults


def _deliver(store: Store, webhook: httpx.URL) -> bool:
    """Post the waiting alerts, and return whether all of them were told."""
    is_all_told = True
    try:
        for message, was_told in alerts.deliver(store, webhook):
            tell(message)
            is_all_told &= was_told
    except InputError as error:
        tell(error)
        return False
    return is_all_told

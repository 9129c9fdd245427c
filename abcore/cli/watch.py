"""`abcore watch`."""

import os
import time
from argparse import Namespace

from abcore.cli.output import tell
from abcore.errors import EXPLAINED, InputError, explanation, quoted
from abcore.store import alerts, following
from abcore.store.repository import Store
from abcore.views.text import printable


def _round(store: Store, webhook: str | None) -> bool:
    """Returns whether everything was refreshed and told."""
    experiments, faults = store.load_all(archived=False)
    for experiment in experiments:
        try:
            refreshed = following.refresh(store, experiment)
        except EXPLAINED as error:
            faults[experiment.name] = explanation(error)
            continue
        for entry in refreshed.history[len(experiment.history) :]:
            print(printable(f"{entry.at:%Y-%m-%d %H:%M} {experiment.name}: {entry.detail['text']}"), flush=True)
    tell("\n".join(faults.values()))
    try:
        for name in alerts.deliver(store, webhook) if webhook else ():
            tell(f"Told the webhook about {quoted(name)}.")
    except alerts.DeliveryError as error:
        tell(f"The webhook was not told: {error}. The alert is kept, and will be tried again.")
    return not faults


def watch(arguments: Namespace) -> int:
    url = arguments.webhook or os.environ.get("ABCORE_WEBHOOK")
    webhook, store = url and alerts.checked_webhook(url), Store()
    if not 1 <= arguments.interval <= 86_400:
        raise InputError("--interval must be from 1 to 86,400 seconds.")
    if not webhook:
        tell("No webhook is set (--webhook, or ABCORE_WEBHOOK), so changes are only printed.")
    is_sound = _round(store, webhook)
    while not arguments.once:
        time.sleep(arguments.interval)
        try:
            _round(store, webhook)
        except InputError as error:  # A store that is busy or full now may not be at the next round.
            tell(str(error))
    return 0 if is_sound else 2

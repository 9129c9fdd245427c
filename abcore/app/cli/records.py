"""The commands that look after saved experiments, from `watch` to `delete`."""

import os
import shutil
import sys
import time
from argparse import Namespace
from datetime import date
from pathlib import Path

import httpx

from abcore.app.cli.output import confirms, tell
from abcore.app.cli.parser import description
from abcore.core.formatting import printable, quoted
from abcore.core.messages import EXPLAINED, InputError, explanation, refusal
from abcore.experiments import actions, alerts, following, saved, transfer
from abcore.experiments.posting import configured_webhook
from abcore.experiments.saved import load_board
from abcore.experiments.store.repository import Store
from abcore.ingest.sources.files import files_at

# `abcore decide`, `edit`, `archive`, `delete`, `export` and `import`.


def decide(arguments: Namespace) -> None:
    try:
        day = arguments.on and date.fromisoformat(arguments.on)
    except ValueError:
        raise refusal("bad_day", given=arguments.on) from None
    store = Store()
    experiment = saved.load(store, arguments.name)
    if arguments.undo:
        actions.take_back_decision(store, experiment)
        tell("Taken back.")
        return
    shipped = arguments.shipped or actions.arm_said_shipped(experiment, arguments.text)
    said = arguments.text or (f"Shipped {shipped}" if shipped else "")
    actions.record_decision(store, experiment, said, day, shipped=shipped)
    tell(f"Recorded, with {quoted(shipped)} as shipped." if shipped else "Recorded.")


def edit(arguments: Namespace) -> None:
    changes = description(arguments)
    if arguments.new_name is not None:
        changes["name"] = arguments.new_name
    if not changes:
        raise refusal("nothing_to_edit")
    tell(f"Changed {quoted(actions.describe(Store(), arguments.name, changes))}.")


def archive(arguments: Namespace) -> None:
    store = Store()
    actions.set_archived(store, saved.load(store, arguments.name), archived=not arguments.undo)
    tell("Restored." if arguments.undo else "Archived.")


def delete(arguments: Namespace) -> None:
    if arguments.yes or _is_confirmed(arguments.name):
        Store().delete(arguments.name)
        tell("Deleted.")
    else:
        tell("Kept.")


def _is_confirmed(name: str) -> bool:
    if not sys.stdin.isatty():
        raise refusal("unconfirmed")
    return confirms(f"Delete {quoted(name)}, its history and its copy of the data?")


def export(arguments: Namespace) -> None:
    store, target = Store(), Path(arguments.out).expanduser()
    if os.path.lexists(target):
        raise refusal("already_exists", path=arguments.out)
    experiment = saved.load(store, arguments.name)
    file, holds = transfer.exported(store, experiment, all_data=arguments.all_data)
    try:
        shutil.move(file.path, target)
    except OSError as error:
        target.unlink(missing_ok=True)
        raise refusal("cannot_write", path=arguments.out, reason=error.strerror) from None
    tell(f"Wrote {arguments.out}")
    tell(holds)


def import_file(arguments: Namespace) -> None:
    record = transfer.import_experiment(Store(), files_at(arguments.file)[0], arguments.name)
    tell(f"Imported {quoted(record.name)}.")


# `abcore watch`.


def watch(arguments: Namespace) -> int:
    webhook = configured_webhook(arguments.webhook)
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
    behind = list(filter(following.is_behind, board.current))
    round = following.round_of(store, behind)
    for name in (card.record.name for card in behind):
        try:
            experiment = saved.load(store, name)
            history = following.refresh(store, experiment, round=round).record.history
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

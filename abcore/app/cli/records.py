"""The commands that look after saved experiments, from `list` and `watch` to `delete`."""

import os
import shutil
import sys
import time
from argparse import Namespace
from datetime import date
from pathlib import Path
from typing import Any

import httpx

from abcore.app import board
from abcore.app.cli.output import about, confirms, print_json, progress_line, tell
from abcore.app.cli.parser import description
from abcore.app.cli.saved import current
from abcore.core.formatting import level, printable, quoted
from abcore.core.messages import EXPLAINED, InputError, explanation, refusal, say
from abcore.experiments import actions, alerts, following, saved, transfer
from abcore.experiments.cards import Card
from abcore.experiments.following import is_behind
from abcore.experiments.saved import load_board
from abcore.experiments.store.repository import PlannedExperiment, Store
from abcore.ingest.sources.files import files_at
from abcore.report import text
from abcore.report.data import SCHEMA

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


# `abcore list`.

_FIGURES = ("group", "reason", "metric", "arm", "users", "lift", "lift_low", "lift_high")


def list_all(arguments: Namespace) -> None:
    with progress_line() as progress:
        found = load_board(Store(), progress)
    for fault in found.faults.values():
        tell(fault)
    every = sorted(map(_current, found.cards), key=lambda card: card.rank)
    matching = [card for card in every if board.matches(card.record, arguments.search, card.metric)]
    cards = [card for card in matching if arguments.archived or not card.record.archived]
    waiting = [each for each in found.waiting if board.matches(each, arguments.search)]
    if arguments.json:
        print_json(_listed(cards, waiting, board.typical_lift(every)))
    elif cards or waiting:
        print(text.blocks(_table(cards), _waiting(waiting), *_summary(matching, every)))
    elif arguments.search:
        print("No experiment matches.")
    else:
        print("No saved experiments. Save one with: abcore save NAME FILE")


def _current(card: Card) -> Card:
    if not is_behind(card):
        return card
    return current(saved.load(Store(), card.record.name)).card


def _listed(
    cards: list[Card], waiting: list[PlannedExperiment], typical: float | None
) -> dict[str, Any]:
    experiments = [
        about(card.record)
        | {name: getattr(card, name) for name in _FIGURES}
        | {"last_data": card.last_day, "verdict": card.verdict.to_dict()}
        for card in cards
    ]
    return {
        "schema": SCHEMA,
        "experiments": experiments,
        "waiting": [each.described() | {"plan": each.settings} for each in waiting],
        "typical_lift": typical,
    }


def _table(cards: list[Card]) -> str:
    return text.table([board.terminal_row(card) for card in cards]) if cards else ""


def _waiting(waiting: list[PlannedExperiment]) -> str:
    return "\n".join(f"{each.name}: {board.WAITING.lower()}." for each in waiting)


def _summary(matching: list[Card], every: list[Card]) -> list[str]:
    said = ["\n".join(text.paragraph(str(figure), "  ") for figure in board.tally(matching))]
    if typical := board.typical_lift(every):
        said.append(text.paragraph(str(say("typical_lift_offer", lift=level(typical)))))
    return said


# `abcore watch`.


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

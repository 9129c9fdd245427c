"""`abcore list`."""

from argparse import Namespace
from typing import Any

from abcore.base.figures import level
from abcore.cli.output import about, print_json, progress_line, tell
from abcore.cli.saved import current
from abcore.experiments import saved
from abcore.experiments.board import load_board
from abcore.experiments.following import is_behind
from abcore.messages import say
from abcore.store.repository import Store
from abcore.store.waiting import Waiting
from abcore.views import board, text
from abcore.views.cards import Card
from abcore.views.payload import SCHEMA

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


def _listed(cards: list[Card], waiting: list[Waiting], typical: float | None) -> dict[str, Any]:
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


def _waiting(waiting: list[Waiting]) -> str:
    return "\n".join(f"{each.name}: {board.WAITING.lower()}." for each in waiting)


def _summary(matching: list[Card], every: list[Card]) -> list[str]:
    said = ["\n".join(text.paragraph(str(figure), "  ") for figure in board.tally(matching))]
    if typical := board.typical_lift(every):
        said.append(text.paragraph(str(say("typical_lift_offer", lift=level(typical)))))
    return said

"""The commands on all saved experiments at once: `list`, `digest` and `update --all`."""

import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

from abcore.app import board
from abcore.app.cli.output import about, print_json, progress_line, tell, write_file
from abcore.app.cli.parser import build_parser
from abcore.app.cli.saved import current, update_one, with_new_data
from abcore.core.formatting import counted, level, quoted
from abcore.core.messages import EXPLAINED, explanation, refusal, say
from abcore.experiments import alerts, saved
from abcore.experiments.cards import Card
from abcore.experiments.following import has_a_source, is_behind, round_of
from abcore.experiments.posting import configured_webhook
from abcore.experiments.saved import Board, load_board
from abcore.experiments.store.repository import PlannedExperiment, Store
from abcore.report import text
from abcore.report.data import SCHEMA

_FIGURES = ("group", "reason", "metric", "arm", "users", "lift", "lift_low", "lift_high")


def _stored_board() -> Board:
    with progress_line() as progress:
        found = load_board(Store(), progress)
    for fault in found.faults.values():
        tell(fault)
    return found


def _current_board() -> Board:
    store, found = Store(), _stored_board()
    cards = {card.record.name: card for card in found.cards}
    behind = list(filter(is_behind, found.cards))
    round = round_of(store, behind)
    for name in (card.record.name for card in behind):
        cards[name] = current(saved.load(store, name), round).card
    return replace(found, cards=sorted(cards.values(), key=lambda card: card.rank))


def list_all(arguments: Namespace) -> None:
    if arguments.json and arguments.csv == "-":
        raise refusal("json_or_csv")
    found = _current_board()
    every = found.cards
    matching = [card for card in every if board.matches(card.record, arguments.search, card.metric)]
    cards = [card for card in matching if arguments.archived or not card.record.archived]
    waiting = [each for each in found.waiting if board.matches(each, arguments.search)]
    if arguments.csv and arguments.csv != "-":
        write_file(arguments, arguments.csv, board.as_csv(cards, waiting))
    if arguments.csv == "-":
        sys.stdout.write(board.as_csv(cards, waiting).decode("utf-8-sig").replace("\r\n", "\n"))
    elif arguments.json:
        print_json(_listed(cards, waiting, board.typical_lift(every)))
    elif cards or waiting:
        print(text.blocks(_table(cards), _waiting(waiting), *_summary(matching, every)))
    elif arguments.search:
        print("No experiment matches.")
    else:
        print("No saved experiments. Save one with: abcore save NAME FILE")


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
    return "\n".join(map(board.waiting_line, waiting))


def _summary(matching: list[Card], every: list[Card]) -> list[str]:
    said = ["\n".join(text.paragraph(str(figure), "  ") for figure in board.tally(matching))]
    if typical := board.typical_lift(every):
        said.append(text.paragraph(str(say("typical_lift_offer", lift=level(typical)))))
    return said


def digest(arguments: Namespace) -> int:
    is_posted = arguments.post or arguments.webhook
    webhook = configured_webhook(arguments.webhook) if is_posted else None
    if is_posted and not webhook:
        raise refusal("no_webhook")
    found = _current_board()
    lines = board.digest(found)
    print(lines, flush=True)
    if webhook:
        alerts.post_digest(webhook, lines)
        tell("Posted.")
    return 2 if found.faults else 0


_WITH_ALL = ("all", "full", "yes", "json")


def update(arguments: Namespace) -> int | None:
    if arguments.all:
        return _update_all(arguments)
    if arguments.name is None:
        raise refusal("name_or_all")
    update_one(arguments)
    return None


def _update_all(arguments: Namespace) -> int:
    """One that fails does not keep the others from their refresh."""
    defaults = vars(build_parser().parse_args(["update"]))
    given = {name for name, default in defaults.items() if getattr(arguments, name) != default}
    if given.difference(_WITH_ALL):
        raise refusal("all_alone")
    store, refreshed, without_source = Store(), 0, 0
    before = _stored_board()
    failed, round = len(before.faults), round_of(store, before.current, full=arguments.full)
    for name in (card.record.name for card in before.current):
        try:
            experiment = saved.load(store, name)
            if has_a_source(experiment):
                tell(f"Refreshing {quoted(name)}.")
                refreshed += with_new_data(arguments, store, experiment, round) is not experiment
            else:
                without_source += 1
        except EXPLAINED as error:
            tell(f"{quoted(name)} was not refreshed. {explanation(error).revealed()}")
            failed += 1
    after = load_board(store)
    if arguments.json:
        print_json(_listed(after.current, after.waiting, board.typical_lift(after.cards)))
    else:
        print(_table(after.current), flush=True)
    tell(
        f"Refreshed {counted(refreshed, 'experiment')}. Failed: {failed:,}. "
        f"With no source to read again: {without_source:,}."
    )
    return 2 if failed else 0

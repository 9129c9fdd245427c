"""Every saved experiment's card. One is judged again only when it has changed."""

from dataclasses import dataclass

from abcore.base.progress import Progress, no_progress
from abcore.experiments import saved
from abcore.messages import InputError, Message
from abcore.store.repository import Store
from abcore.store.waiting import Waiting
from abcore.views.cards import Card


@dataclass(frozen=True, kw_only=True)
class Board:
    cards: list[Card]
    """The cards that need action come first."""
    waiting: list[Waiting]
    faults: dict[str, Message]
    """This says why an experiment could not be loaded, under its name."""

    @property
    def current(self) -> list[Card]:
        return [card for card in self.cards if not card.record.archived]


def load_board(store: Store, progress: Progress = no_progress) -> Board:
    cards, faults = [], {}
    stored = store.fingerprints()
    for done, (id, name, fingerprint) in enumerate(stored):
        card = store.judged.get(id, fingerprint, Card)
        if not card:
            progress(done / len(stored), f"Judging experiment {done + 1:,} of {len(stored):,}")
            try:
                card = saved.load(store, name).card
            except InputError as error:
                if store.has(name):
                    faults[name] = error.said
                continue
            store.judged.put(id, fingerprint, card)
        cards.append(card)
    cards.sort(key=lambda card: card.rank)
    return Board(cards=cards, waiting=store.waiting(), faults=faults)

"""The board's experiments, as cards in groups or as one table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

from abcore.app import board
from abcore.app.ui import elements, session
from abcore.experiments.cards import Card, Group
from abcore.experiments.record import About
from abcore.experiments.store.repository import PlannedExperiment
from abcore.experiments.wording import state_of
from abcore.report import markup
from abcore.report.verdict import label_of, tone_of

_OPEN = "Open"
_FIRST_SHOWN = 6
_MORE_SHOWN = 24


class _Pill(NamedTuple):
    words: str
    tone: str


def groups(cards: Sequence[Card], waiting: Sequence[PlannedExperiment]) -> None:
    for group, title in board.TITLES.items():
        own: list[Card | PlannedExperiment] = [card for card in cards if card.group is group]
        if group is Group.RUNNING:
            own = [*waiting, *own]
        if own:
            st.subheader(f"{title} :gray[({len(own):,})]", anchor=False)
            grid(own, group)


def grid(cards: Sequence[Card | PlannedExperiment], key: str) -> None:
    """The first few, and more on request."""
    shown = session.kept(f"cards-shown:{key}", {"count": _FIRST_SHOWN})
    with st.grid(3, min_column_width=290):
        for card in cards[: shown["count"]]:
            with st.container(border=True, height="stretch", gap="xsmall"):
                _card(card)
    if (hidden := len(cards) - shown["count"]) > 0:
        more = {"count": shown["count"] + _MORE_SHOWN}
        label = f"Show {min(hidden, _MORE_SHOWN)} more"
        st.button(
            label,
            key=f"more:{key}",
            on_click=shown.update,
            args=[more],
            icon=":material/expand_more:",
        )


def _card(card: Card | PlannedExperiment) -> None:
    if isinstance(card, PlannedExperiment):
        elements.html(markup.render("card_waiting.html", about=card, reason=board.WAITING))
        _foot(card, board.planned_line(card.settings))
    else:
        elements.html(markup.render("card.html", card=card, statuses=_statuses(card)))
        _foot(card.record, card.last_data)


def _statuses(card: Card) -> list[_Pill]:
    statuses = [_Pill(label_of(card.verdict), tone_of(card.verdict))]
    if state := state_of(card.record):
        statuses.append(_Pill(state, "bad" if card.record.stale else "neutral"))
    if card.is_simulated:
        statuses.append(_Pill("Simulated", "neutral"))
    return statuses


def _foot(about: About, text: str) -> None:
    st.space("stretch")
    with st.container(
        horizontal=True, vertical_alignment="center", horizontal_alignment="distribute", wrap=False
    ):
        elements.soft(text)
        st.page_link(
            elements.MONITOR,
            label="Open",
            icon=":material/arrow_forward:",
            icon_position="right",
            query_params={"experiment": about.name},
        )


def table(cards: Sequence[Card], waiting: Sequence[PlannedExperiment]) -> None:
    rows = list(map(board.table_row, cards))
    running = sum(not (card.group is Group.DECIDED or card.record.archived) for card in cards)
    rows[running:running] = map(board.planned_row, waiting)
    st.caption("Click a heading to sort.")
    as_lift = st.column_config.NumberColumn(format="%+.2f%%")
    formats: dict[str, Any] = dict.fromkeys(board.LIFTS, as_lift)
    formats["Users"] = st.column_config.NumberColumn(format="localized")
    formats["Name"] = st.column_config.TextColumn(pinned=True)
    formats["Group"] = st.column_config.TextColumn(width=175)
    formats["Why"] = st.column_config.TextColumn(width=250)
    frame = pd.DataFrame(rows, columns=list(rows[0 if running or not cards else -1]))
    frame.insert(0, _OPEN, _OPEN)
    wanted = session.while_here("opened row", list[str]())

    def clicked() -> None:
        wanted[:] = [str(rows[session.widget("open-row")["row"]]["Name"])]

    formats[_OPEN] = st.column_config.ButtonColumn(
        "", width=70, pinned=True, on_click=clicked, key="open-row"
    )
    height = min(35 * len(rows) + 38, 700)
    st.dataframe(frame, hide_index=True, column_config=formats, placeholder="–", height=height)
    if wanted:
        st.switch_page(elements.MONITOR, query_params={"experiment": wanted.pop()})

"""The board's experiments, as cards in groups or as one table."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
import streamlit as st

from abcore.store.record import About
from abcore.store.waiting import Waiting
from abcore.ui import parts, session
from abcore.views import board, markup
from abcore.views.cards import Card, Group
from abcore.views.record import state_of
from abcore.views.verdict import label_of, tone_of

_FIRST_SHOWN = 6
_MORE_SHOWN = 24
_LIFTS = ("Lift", "Band from", "Band to")


class _Pill(NamedTuple):
    words: str
    tone: str


def groups(cards: Sequence[Card], waiting: Sequence[Waiting]) -> None:
    for group, title in board.TITLES.items():
        own: list[Card | Waiting] = [card for card in cards if card.group is group]
        if group is Group.RUNNING:
            own = [*waiting, *own]
        if own:
            st.subheader(f"{title} :gray[({len(own):,})]", anchor=False)
            grid(own, group)


def grid(cards: Sequence[Card | Waiting], key: str) -> None:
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


def _card(card: Card | Waiting) -> None:
    if isinstance(card, Waiting):
        parts.html(markup.render("card_waiting.html", about=card, reason=board.WAITING))
        _foot(card, board.planned_line(card.settings))
    else:
        parts.html(markup.render("card.html", card=card, statuses=_statuses(card)))
        _foot(card.record, card.last_data)


def _statuses(card: Card) -> list[_Pill]:
    statuses = [_Pill(label_of(card.verdict), tone_of(card.verdict))]
    if state := state_of(card.record):
        statuses.append(_Pill(state.capitalize(), "bad" if state == "stale" else "neutral"))
    if card.is_simulated:
        statuses.append(_Pill("Simulated", "neutral"))
    return statuses


def _foot(about: About, text: str) -> None:
    st.space("stretch")
    with st.container(
        horizontal=True, vertical_alignment="center", horizontal_alignment="distribute", wrap=False
    ):
        parts.soft(text)
        st.page_link(
            parts.MONITOR,
            label="Open",
            icon=":material/arrow_forward:",
            icon_position="right",
            query_params={"experiment": about.name},
        )


def table(cards: Sequence[Card], waiting: Sequence[Waiting]) -> None:
    rows = list(map(board.table_row, cards))
    running = sum(not (card.group is Group.DECIDED or card.record.archived) for card in cards)
    rows[running:running] = map(board.waiting_row, waiting)
    st.caption("Click a row to open its experiment, or a heading to sort.")
    as_lift = st.column_config.NumberColumn(format="%+.2f%%")
    formats = dict.fromkeys(_LIFTS, as_lift)
    formats["Users"] = st.column_config.NumberColumn(format="localized")
    formats["Name"] = st.column_config.TextColumn(pinned=True)
    formats["Group"] = st.column_config.TextColumn(width=175)
    formats["Why"] = st.column_config.TextColumn(width=250)
    picked = st.dataframe(
        pd.DataFrame(rows, columns=list(rows[0 if running or not cards else -1])),
        hide_index=True,
        column_config=formats,
        placeholder="–",
        height=min(35 * len(rows) + 38, 700),
        on_select="rerun",
        selection_mode="single-cell",
    )
    for row, _ in picked["selection"]["cells"]:
        st.switch_page(parts.MONITOR, query_params={"experiment": str(rows[row]["Name"])})

"""A slider and a play button that go through an experiment look by look."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from abcore.app.ui import elements, keeping, session
from abcore.core.timeline import Timeline

Draw = Callable[[int, Callable[[], None]], None]
"""Given the look to show, and a function that puts the controls where they are wanted."""
_SECONDS_A_FRAME = 0.5
_MOST_FRAMES = 40


@dataclass
class _Player:
    look: int | None = None
    """This is the look shown. With None, it stays at the latest as new ones arrive."""
    is_playing: bool = False
    is_due_to_switch: bool = False
    """To start or stop the timer, or to share another look, takes a run of the whole page."""

    def shown(self, count: int) -> int:
        return min(self.look or count, count)

    def toggle(self) -> None:
        self.is_playing = not self.is_playing
        self.is_due_to_switch = True
        self.look = self.look or 0

    def advance(self, count: int) -> None:
        self.look = (self.look or 0) + math.ceil(count / _MOST_FRAMES)
        if self.look >= count:
            self.look = None
            self.is_playing = False
            self.is_due_to_switch = True


def _player_of(key: str) -> _Player:
    """A replay that has not been drawn yet rests at the latest look."""
    player: _Player = session.current().of_the_page.get(f"replay:{key}") or _Player()
    return player


def replayed_look(key: str) -> int | None:
    """The earlier look at which a replay is resting, if it is."""
    player = _player_of(key)
    return None if player.is_playing else player.look


def is_playing(key: str) -> bool:
    return _player_of(key).is_playing


def open_at_address(key: str) -> None:
    """A link to a replayed day opens at that day."""
    named = st.query_params.get("look", "")
    if named.isdecimal() and len(named) < 9 and int(named):
        session.while_here(f"replay:{key}", _Player(look=int(named)))


def put_in_address(key: str) -> None:
    look = replayed_look(key)
    elements.put_in_address("look", {"look": [look] if look else []})


def replay(timeline: Timeline, key: str, draw: Draw, *, autoplay: bool = False) -> None:
    count = timeline.count
    first = _Player(look=0, is_playing=True) if autoplay and count > 1 else _Player()
    player = session.while_here(f"replay:{key}", first)
    player.is_due_to_switch = False

    @st.fragment(run_every=_SECONDS_A_FRAME if player.is_playing else None)
    def frame() -> None:
        if player.is_playing and not player.is_due_to_switch:
            player.advance(count)
        if player.is_due_to_switch:
            st.rerun()
        keeping.desk().write()
        draw(player.shown(count), partial(_controls, player, timeline, key))

    frame()


def _controls(player: _Player, timeline: Timeline, key: str) -> None:
    if timeline.count < 2:
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        label, icon = ("Pause", "pause") if player.is_playing else ("Play", "play_arrow")
        st.button(
            label, key=f"play:{key}", icon=f":material/{icon}:", on_click=player.toggle, width=100
        )
        _slider(player, timeline, f"look:{key}")
        with st.container(width=150):
            period = timeline.spoken(player.shown(timeline.count))
            elements.soft(period if timeline.is_dated else period.capitalize())


def _slider(player: _Player, timeline: Timeline, key: str) -> None:
    count = timeline.count

    def dragged() -> None:
        player.look = None if session.widget(key) >= count else session.widget(key)
        player.is_due_to_switch = True

    session.set_widget(key, player.shown(count))
    behaviour: dict[str, Any] = {"key": key, "on_change": dragged}
    if player.is_playing:  # The browser reports positions a frame old, which are no drags.
        behaviour = {"value": player.shown(count), "disabled": True}
    shown = f"{timeline.noun.capitalize()} %d" if timeline.step == 1 else " "
    st.slider("Replay", 1, count, format=shown, label_visibility="collapsed", **behaviour)

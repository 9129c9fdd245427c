"""A slider and a play button that go through an experiment look by look."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from abcore.timeline import Timeline
from abcore.ui import parts

_SECONDS_A_FRAME = 0.5
_MOST_FRAMES = 40


@dataclass
class _State:
    look: int | None = None
    """None stays at the latest look as new ones arrive."""
    is_playing: bool = False
    is_due_to_switch: bool = False


def replay(
    timeline: Timeline, key: str, draw: Callable[[int, Callable[[], None]], None], *, autoplay: bool = False
) -> None:
    """`draw` gets the look to show, and a function that puts the controls where it wants them."""
    count = timeline.count
    state: _State = st.session_state.setdefault(
        f"replay:{key}", _State(0, True) if autoplay and count > 1 else _State()
    )
    state.is_due_to_switch = False
    slider = f"look:{key}"

    def toggled() -> None:
        state.is_playing, state.is_due_to_switch = not state.is_playing, True
        state.look = state.look or 0

    def dragged() -> None:
        state.look = None if st.session_state[slider] >= count else st.session_state[slider]

    def controls() -> None:
        if count < 2:
            return
        look = st.session_state[slider] = min(state.look or count, count)
        with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
            label, icon = ("Pause", "pause") if state.is_playing else ("Play", "play_arrow")
            st.button(label, key=f"play:{key}", icon=f":material/{icon}:", on_click=toggled, width=100)
            shown = "Look %d" if timeline.step == 1 else " "
            # While it plays, the browser reports positions that are a frame old, and those must not count as drags.
            live: dict[str, Any] = (
                {"value": look, "disabled": True} if state.is_playing else {"key": slider, "on_change": dragged}
            )
            st.slider("Replay", 1, count, format=shown, label_visibility="collapsed", **live)
            with st.container(width=170):
                parts.soft(timeline.spoken(look).capitalize() if not timeline.is_dated else timeline.spoken(look))

    # The timer belongs to the fragment, so starting or stopping it takes a run of the whole page.
    @st.fragment(run_every=_SECONDS_A_FRAME if state.is_playing else None)
    def frame() -> None:
        if state.is_playing and not state.is_due_to_switch:
            state.look = (state.look or 0) + -(-count // _MOST_FRAMES)
            if state.look >= count:
                state.look, state.is_playing, state.is_due_to_switch = None, False, True
        if state.is_due_to_switch:
            st.rerun()
        draw(min(state.look or count, count), controls)

    frame()

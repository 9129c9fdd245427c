"""The experiment that a visitor has open. Unsaved ones live in that visitor's session, and nowhere else."""

import uuid
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import streamlit as st

from abcore.analysis.judged import Analysis
from abcore.analysis.study import Study
from abcore.errors import InputError
from abcore.ingest.reading import Reading
from abcore.notes import Note
from abcore.options import Options
from abcore.simulation.examples import EXAMPLES
from abcore.store import actions
from abcore.store.experiment import Experiment, Follow
from abcore.store.repository import Store
from abcore.store.sources import Data
from abcore.ui import access, parts


@dataclass
class Draft:
    """An analysis that is not saved. `changes` are edits not yet applied; applied ones also go into `answers`, which
    New analysis shows."""

    title: str
    study: Study
    data: Data | None = None
    follow: Follow | None = None
    example: str | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    answers: dict[str, Any] = field(default_factory=dict)
    first_options: Options | None = None
    """The plan under which a result was first seen."""
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    taken_at: datetime = field(default_factory=actions.now)

    def __post_init__(self) -> None:
        self.first_options = self.first_options or self.study.analysis.options


@dataclass(frozen=True)
class Subject:
    source: Draft | Experiment

    @property
    def title(self) -> str:
        return self.source.title if isinstance(self.source, Draft) else self.source.name

    @property
    def analysis(self) -> Analysis:
        return self.source.study.analysis if isinstance(self.source, Draft) else self.source.analysis

    @property
    def notes(self) -> list[Note]:
        return [] if isinstance(self.source, Draft) else self.source.notes

    @property
    def token(self) -> str:
        """Keeps one experiment's widgets apart from another's."""
        return self.source.token if isinstance(self.source, Draft) else f"saved{self.source.id}"

    @property
    def version(self) -> object:
        """Changes when the data, or how they are read, do."""
        files = () if isinstance(self.source, Draft) else self.source.files
        return self.token, files, self.analysis.options.part("columns", "reading")

    @property
    def is_simulated(self) -> bool:
        return any(note.code == "simulated" for note in self.analysis.measured.notes)

    @property
    def link(self) -> dict[str, str]:
        if isinstance(self.source, Experiment):
            return {"experiment": self.source.name}
        return {"example": self.source.example} if self.source.example else {}

    def reading(self) -> Reading:
        """The users' own rows. A saved experiment's are read from its copy, once."""
        if isinstance(self.source, Draft):
            return self.source.study.reading
        if st.session_state.get("reread", [None])[0] != self.version:
            with parts.progress() as progress:
                data = actions.stored_data(Store(), self.source)
                st.session_state["reread"] = (self.version, actions.reread(data, self.analysis.options, progress), data)
        reading: Reading = st.session_state["reread"][1]
        return reading


def open_draft(draft: Draft) -> None:
    st.session_state["open"] = draft


def opened() -> Subject | None:
    """The one named in the address, or else the one last opened. Raises InputError if a saved one cannot be had."""
    held, query = st.session_state.get("open"), st.query_params
    if name := query.get("experiment"):
        held = name
    elif (key := query.get("example")) and getattr(held, "example", None) != key:
        if key not in EXAMPLES:
            raise InputError(f"There is no such example. Choose from {', '.join(EXAMPLES)}.")
        with st.spinner("Simulating the example"):
            held = Draft(EXAMPLES[key].title, EXAMPLES[key].study(), example=key)
    st.session_state["open"] = None
    if held is None:
        return None
    subject = Subject(Store().load(held) if isinstance(held, str) else held)
    st.session_state["open"] = held
    if subject.link and subject.link != query.to_dict():
        query.from_dict(subject.link)
    return subject


def offer_examples(page: str = parts.MONITOR) -> None:
    st.subheader("Try a simulated example", anchor=False)
    with st.grid(3, min_column_width=240):
        for key, example in EXAMPLES.items():
            with st.container(border=True, height="stretch"):
                st.markdown(f"**{example.title}** &nbsp; :violet-badge[Simulated]")
                st.caption(example.story)
                if st.button("Open", key=f"example-{key}", icon=":material/play_arrow:"):
                    st.switch_page(page, query_params={"example": key})


def require_subject(heading: str, purpose: str, page: str) -> Subject:
    """With nothing open, the page offers what could be opened, and ends."""
    with parts.explained():
        if subject := opened():
            return subject
    parts.title(heading, purpose)
    with parts.explained():
        names = Store().names(archived=False)
        if names and (name := st.selectbox("Open a saved experiment", names, index=None, width=420)):
            st.switch_page(page, query_params={"experiment": name})
    if access.may_edit():
        st.page_link(parts.NEW_ANALYSIS, label="Upload an event log", icon=":material/upload:")
    offer_examples(page)
    return st.stop()

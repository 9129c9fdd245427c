"""The experiment that a visitor has open. An unsaved one lives in that visitor's session alone."""

import uuid
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from abcore.experiments import saved
from abcore.experiments.experiment import Experiment
from abcore.messages import refusal
from abcore.plans.plan import Plan
from abcore.simulation.examples import EXAMPLES
from abcore.store.repository import Store
from abcore.ui import access, parts, session


@dataclass(kw_only=True)
class Subject:
    """An experiment, with what this visitor is doing to it."""

    experiment: Experiment
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Keeps its widgets apart from another experiment's."""
    link: dict[str, str] = field(default_factory=dict)
    """The query that opens it again, if one does."""
    first_plan: Plan | None = None
    """The plan under which a draft's result was first seen."""
    answers: dict[str, Any] = field(default_factory=dict)
    """What New analysis shows of its plan."""

    @property
    def edits(self) -> dict[str, Any]:
        """Changes to the plan that are not applied yet."""
        return session.kept(f"edits:{self.token}", {})


def opened() -> Subject | None:
    """The one that the address names, or else the one last opened."""
    visitor, query = session.current(), st.query_params
    held, visitor.subject = visitor.subject, None
    link = held.link if held else {}
    if name := query.get("experiment"):
        held = _saved(name, held)
    elif (key := query.get("example")) and key != link.get("example"):
        held = _example(key)
    elif name := link.get("experiment"):
        held = _saved(name, held)
    visitor.subject = held
    if held and held.link and held.link != query.to_dict():
        query.from_dict(held.link)
    return held


def _saved(name: str, held: Subject | None) -> Subject:
    """It is loaded afresh, since anyone may have changed it. Rows already read are kept."""
    was_saved = held and held.experiment.is_saved
    cache = held.experiment.pipeline.cache if held and was_saved else None
    experiment = saved.load(Store(), name, cache)
    token, link = f"saved{experiment.record.id}", {"experiment": experiment.name}
    return Subject(experiment=experiment, token=token, link=link)


def _example(key: str) -> Subject:
    if key not in EXAMPLES:
        raise refusal("no_such_example", known=EXAMPLES)
    with st.spinner("Simulating the example"):
        log = EXAMPLES[key].log()
        draft = Experiment.draft(EXAMPLES[key].title, log.inputs(), log.plan)
        return Subject(experiment=draft, link={"example": key}, first_plan=draft.analysis.plan)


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
        if names and (
            name := st.selectbox("Open a saved experiment", names, index=None, width=420)
        ):
            st.switch_page(page, query_params={"experiment": name})
    if access.may_edit():
        st.page_link(parts.NEW_ANALYSIS, label="Upload an event log", icon=":material/upload:")
    offer_examples(page)
    return st.stop()


def title_for(experiment: Experiment, heading: str, purpose: str) -> None:
    """Of a page that does one thing with an experiment."""
    simulated = "Simulated data. " if experiment.is_simulated else ""
    parts.title(f"{heading}: {experiment.name}", simulated + purpose)

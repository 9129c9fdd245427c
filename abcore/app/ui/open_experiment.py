"""The experiment that a visitor has open: a saved one, a draft, or a simulated example."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from abcore.app.ui import access, elements, session
from abcore.core.messages import InputError, refusal, say
from abcore.experiments import saved
from abcore.experiments.draft import Draft
from abcore.experiments.experiment import Experiment
from abcore.experiments.store.drafts import DAYS_KEPT, DraftRecord, Drafts
from abcore.experiments.store.repository import Store
from abcore.simulation.examples import EXAMPLES


@dataclass(frozen=True, kw_only=True)
class OpenExperiment:
    """It is either saved or a draft."""

    link: dict[str, str]
    """The query that opens it again."""
    saved: Experiment | None = None
    draft: Draft | None = None
    ready: Experiment | None = None
    """What a draft's answers come to."""

    @staticmethod
    def of_draft(draft: Draft) -> "OpenExperiment":
        return OpenExperiment(link={"draft": draft.record.id}, draft=draft)

    @property
    def experiment(self) -> Experiment:
        experiment = self.saved or self.ready
        assert experiment, "A draft is made ready first."
        return experiment

    @property
    def token(self) -> str:
        """Keeps its widgets apart from another experiment's."""
        return self.draft.record.id if self.draft else f"saved{self.experiment.record.id}"

    @property
    def edits(self) -> dict[str, Any]:
        """A draft's answers; or changes to a saved plan that are not applied yet."""
        return self.draft.answers if self.draft else self._own("edits")

    @property
    def choices(self) -> dict[str, Any]:
        """What pages remember of it, beside the plan."""
        return self.draft.record.choices if self.draft else self._own("choices")

    def _own(self, name: str) -> dict[str, Any]:
        return session.lasting(access.visitor_id(), f"{name}:{self.token}", {})

    def made_ready(self) -> "OpenExperiment":
        """Raises what is wrong with a draft, so that no page shows an earlier result instead."""
        if not self.draft:
            return self
        if not self.draft.record.has_data and not self.draft.example:
            raise refusal("draft_without_files")
        if self.draft.has_no_arms:
            raise refusal("draft_without_arms")
        with elements.progress() as progress:
            return replace(self, ready=self.draft.experiment().analysed(progress))

    def as_seen(self) -> "OpenExperiment":
        return replace(self, ready=self.draft.as_seen(self.experiment)) if self.draft else self


@dataclass
class LastOpened:
    """What a visitor's session goes back to when the address names nothing."""

    draft: Draft | None = None
    """New analysis is working on this."""
    opened: OpenExperiment | None = None
    """The pages about one experiment show this."""


def last_opened() -> LastOpened:
    return session.kept("last opened", LastOpened())


def currently_open() -> OpenExperiment | None:
    """The one that the address names, or else the one last opened."""
    last = last_opened()
    held, last.opened = last.opened, None
    query = st.query_params.to_dict()
    is_named = query.keys() & {"experiment", "draft", "example"}
    link = query if is_named else held.link if held else {}
    opened = None
    if name := link.get("experiment"):
        opened = _saved(name, held)
    elif id := link.get("draft"):
        opened = open_by_draft_id(id)
    elif key := link.get("example"):
        opened = held if held and held.link == {"example": key} else _example(key)
    show_as_open(opened)
    return opened


def show_as_open(opened: OpenExperiment | None) -> None:
    """The address then names it. It is changed in place, so that Back still leaves the page."""
    last_opened().opened = opened
    search = json.dumps(f"?{urlencode(opened.link)}" if opened else "")
    is_due = opened and opened.link != st.query_params.to_dict()
    code = f"history.replaceState(history.state, '', location.pathname + {search})"
    elements.script("address", code if is_due else "")


def open_by_draft_id(id: str) -> OpenExperiment:
    """A draft that has been saved since leads to its experiment."""
    last = last_opened()
    draft, last.draft = last.draft, None
    if not draft or draft.record.id != id:
        draft = Draft.load(Drafts(), id)
        if access.is_shared() and draft.record.owner != access.visitor_id():
            raise refusal("no_such_draft", days=DAYS_KEPT)
    draft.sync()
    if draft.record.saved_as:
        return _saved(draft.record.saved_as, None)
    last.draft = draft
    return OpenExperiment.of_draft(draft)


def _saved(name: str, held: OpenExperiment | None) -> OpenExperiment:
    """It is loaded afresh, since anyone may have changed it. Rows already read are kept."""
    cache = held.saved.pipeline.cache if held and held.saved else None
    experiment = saved.load(Store(), Store().name_today(name), cache)
    return OpenExperiment(link={"experiment": experiment.name}, saved=experiment)


def _example(key: str) -> OpenExperiment:
    if key not in EXAMPLES:
        raise refusal("no_such_example", known=EXAMPLES)
    with st.spinner("Simulating the example"):
        log = EXAMPLES[key].log()
    draft = Draft.of_example(Experiment.draft(EXAMPLES[key].title, log.inputs(), log.plan))
    edited = _edited_examples()
    draft.record = edited.setdefault(key, draft.record)
    return OpenExperiment(link={"example": key}, draft=draft)


def _edited_examples() -> dict[str, DraftRecord]:
    return session.lasting(access.visitor_id(), "examples", {})


def offer_examples(page: str = elements.MONITOR) -> None:
    st.subheader("Try a simulated example", anchor=False)
    with st.grid(3, min_column_width=240):
        for key, example in EXAMPLES.items():
            with st.container(border=True, height="stretch"):
                st.markdown(f"**{example.title}** &nbsp; :violet-badge[Simulated]")
                st.caption(example.story)
                if st.button("Open", key=f"example-{key}", icon=":material/play_arrow:"):
                    _edited_examples().pop(key, None)
                    last_opened().opened = None
                    st.switch_page(page, query_params={"example": key})


def require_open(heading: str, purpose: str, page: str) -> OpenExperiment:
    """Give the open experiment. With none open, the page offers what could be opened, and ends."""
    with elements.explained():
        if opened := currently_open():
            return opened
    elements.title(heading, purpose)
    with elements.explained():
        names = Store().names(archived=False)
        if names and (
            name := st.selectbox("Open a saved experiment", names, index=None, width=420)
        ):
            st.switch_page(page, query_params={"experiment": name})
    if access.may_edit():
        st.page_link(elements.NEW_ANALYSIS, label="Upload an event log", icon=":material/upload:")
    offer_examples(page)
    return st.stop()


def require_ready(
    opened: OpenExperiment, mend: Callable[[OpenExperiment], None] | None = None
) -> OpenExperiment:
    """A draft that gives no result says why, and ends the page. `mend` draws a form for that."""
    try:
        with st.container():
            return opened.made_ready()
    except InputError as error:
        assert opened.draft
        elements.title(opened.draft.name, "There is no result until this is settled.")
        elements.problem(
            say("draft_question", asked=error.question) if error.question else error.said
        )
        if not opened.draft.example:
            label, icon = "Go to its files, columns and plan", ":material/edit:"
            st.page_link(elements.NEW_ANALYSIS, label=label, icon=icon, query_params=opened.link)
        if mend:
            mend(opened)
    return st.stop()


def title_for(experiment: Experiment, heading: str, purpose: str) -> None:
    """Draw the title of a page that does one thing with an experiment."""
    simulated = "Simulated data. " if experiment.is_simulated else ""
    elements.title(f"{heading}: {experiment.name}", simulated + purpose)

"""The experiment that a visitor has open: a saved one, a draft, or a simulated example."""

import json
from dataclasses import dataclass, replace
from urllib.parse import urlencode

import streamlit as st

from abcore.app.ui import access, elements, keeping, session
from abcore.app.ui.forms import columns
from abcore.app.ui.keeping import Choices
from abcore.core.messages import InputError, refusal
from abcore.experiments import saved
from abcore.experiments.draft import Draft
from abcore.experiments.experiment import Experiment
from abcore.experiments.store.drafts import DAYS_KEPT, Drafts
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
        return self.draft.record.id if self.draft else token_of(self.experiment)

    @property
    def choices(self) -> Choices:
        return choices_of(self.token)

    @property
    def has_rows(self) -> bool:
        """A saved experiment may hold only its sums."""
        return bool(self.draft or self.experiment.record.files)

    def latest(self) -> Experiment:
        """Give it as it is now, which for a saved one is whatever anyone has made of it since."""
        if not self.saved:
            return self.experiment
        return saved.load(Store(), Store().name_today(self.saved.name), self.saved.pipeline.cache)

    def made_ready(self) -> "OpenExperiment":
        """Raises what is wrong with a draft, so that no page shows an earlier result instead."""
        if not self.draft:
            return self
        if pending := self.draft.record.pending:
            raise refusal("draft_with_pending", files=[each.name for each in pending])
        if not self.draft.record.has_data and not self.draft.example:
            raise refusal("draft_without_files")
        if self.draft.has_no_arms:
            raise refusal("draft_without_arms")
        with elements.progress() as progress:
            return replace(self, ready=self.draft.experiment().analysed(progress))

    def as_seen(self) -> "OpenExperiment":
        return replace(self, ready=self.draft.as_seen(self.experiment)) if self.draft else self


def token_of(saved: Experiment) -> str:
    return f"saved{saved.record.id}"


def choices_of(token: str) -> Choices:
    return keeping.desk().part(f"choices:{token}")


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
    """It is looked up afresh, since anyone may have changed it. Rows already read are kept."""
    cache = held.saved.pipeline.cache if held and held.saved else None
    experiment = saved.load_for_viewer(Store(), Store().name_today(name), cache)
    return OpenExperiment(link={"experiment": experiment.name}, saved=experiment)


def _example(key: str) -> OpenExperiment:
    if key not in EXAMPLES:
        raise refusal("no_such_example", known=EXAMPLES)
    with st.spinner("Simulating the example"):
        log = EXAMPLES[key].log()
        experiment = Experiment.draft(EXAMPLES[key].title, log.inputs(), log.plan)
        draft = Draft.of_example(key, experiment, keeping.desk().part(f"example:{key}"))
    return OpenExperiment(link={"example": key}, draft=draft)


def offer_examples(page: str = elements.MONITOR) -> None:
    st.subheader("Try a simulated example", anchor=False)
    with st.grid(3, min_column_width=240):
        for key, example in EXAMPLES.items():
            with st.container(border=True, height="stretch"):
                st.markdown(f"**{example.title}** &nbsp; :violet-badge[Simulated]")
                st.caption(example.story)
                if st.button("Open", key=f"example-{key}", icon=":material/play_arrow:"):
                    for part in ("example", "choices", "edits:plan"):
                        keeping.desk().part(f"{part}:{key}").clear()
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


def require_ready(opened: OpenExperiment) -> OpenExperiment:
    """A draft that gives no result says why, or asks its question, and ends the page."""
    try:
        with st.container():
            return opened.made_ready()
    except InputError as error:
        assert opened.draft
        elements.title(opened.draft.name, "There is no result until this is settled.")
        if error.question:
            columns.ask(opened.draft.answers, error, opened.token)
        else:
            elements.problem(error.said)
    if opened.draft.example:
        st.button("Start the example again", on_click=_start_again, args=[opened.draft])
    else:
        label, icon = "Go to its files, columns and plan", ":material/edit:"
        st.page_link(elements.NEW_ANALYSIS, label=label, icon=icon, query_params=opened.link)
    return st.stop()


def _start_again(draft: Draft) -> None:
    draft.answers.clear()
    last_opened().opened = None


def title_for(opened: OpenExperiment, heading: str, purpose: str) -> None:
    """Draw the title of a page that does one thing with an experiment, and the way back."""
    experiment, icon = opened.experiment, ":material/arrow_back:"
    simulated = "Simulated data. " if experiment.is_simulated else ""
    elements.title(f"{heading}: {experiment.name}", simulated + purpose)
    st.page_link(elements.MONITOR, label="Back to the verdict", icon=icon, query_params=opened.link)

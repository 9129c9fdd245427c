"""One experiment: the verdict and what it calls for, its band, its scorecard, and the details."""

from functools import partial

import streamlit as st

from abcore.app.ui import access, elements, live, page, replay
from abcore.app.ui.describing import is_due_to_decide, offer_to_decide, offer_to_edit
from abcore.app.ui.doubts import offer_answers
from abcore.app.ui.open_experiment import OpenExperiment, require_open, require_ready
from abcore.app.ui.overview import overview
from abcore.app.ui.saving import named_planned, offer_to_save, planned_page
from abcore.app.ui.settings import offer_settings, settings
from abcore.app.ui.tabs import details
from abcore.experiments.experiment import Experiment
from abcore.experiments.store.repository import Store
from abcore.experiments.wording import freshness
from abcore.report import markup

PURPOSE = "The verdict and the confidence band of one experiment. None is open yet."


def subtitle(experiment: Experiment) -> str:
    record = experiment.record
    about = ["Simulated data" * experiment.is_simulated, record.owner, ", ".join(record.tags)]
    return " · ".join(filter(None, [*about, record.hypothesis]))


def header(opened: OpenExperiment) -> None:
    """The action that the verdict calls for stands under the verdict, and the others here."""
    experiment = opened.experiment
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        elements.html(markup.title(experiment.name, subtitle(experiment), is_brief=True))
        if access.may_edit():
            if opened.draft and experiment.verdict.doubts:
                offer_to_save(opened, is_due=False)
            if opened.saved and not is_due_to_decide(experiment):
                offer_to_decide(opened)
            if opened.saved:
                offer_to_edit(experiment.record, opened.token)
            offer_settings(opened)
        with st.popover("More", key=f"more:{opened.token}"):
            further_pages(opened)


def further_pages(opened: OpenExperiment) -> None:
    link = partial(st.page_link, query_params=opened.link)
    if "draft" in opened.link:
        link(elements.NEW_ANALYSIS, label="Files and columns", icon=":material/edit:")
    if access.may_edit():
        link(elements.CHECK, label="A/A test", icon=":material/shuffle:")
    link(elements.STATIC, label="Static population", icon=":material/groups:")


def act_on(opened: OpenExperiment, doubt: str | None) -> None:
    experiment = opened.experiment
    if doubt:
        offer_answers(opened, doubt)
    elif access.may_edit() and opened.draft:
        offer_to_save(opened, is_due=True)
    elif access.may_edit() and is_due_to_decide(experiment):
        offer_to_decide(opened)
    if experiment.decision and doubt in (None, *list(experiment.analysis.doubts)[:1]):
        elements.html(markup.decision(experiment.decision.text, experiment.decision.shipped))


page.begin()
if waiting := named_planned():
    planned_page(waiting)
    st.stop()
opened = require_ready(require_open("Monitor", PURPOSE, elements.MONITOR)).as_seen()
experiment, record = opened.experiment, opened.experiment.record
how_fresh = freshness(record) if opened.saved else "Not saved"

header(opened)
with st.container(key="settings"):
    if access.may_edit():
        settings(opened)
replay.open_at_address(opened.token)
overview(
    experiment.analysis,
    opened.token,
    opened.choices,
    freshness=how_fresh,
    act_on=partial(act_on, opened),
)
details(opened)
replay.put_in_address(opened.token)
if opened.saved:
    live.keep_live(
        [experiment.card],
        lambda: (
            Store().revisions().get(record.id) != record.revision or freshness(record) != how_fresh
        ),
    )

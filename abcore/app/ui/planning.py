"""The parts of Plan: where its figures come from, its advice, and starting what it shows."""

from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st
import tomli_w

from abcore.analysis.aggregates import Aggregates
from abcore.analysis.past_logs import PastLog
from abcore.analysis.planning import Advice, PowerAnalysis
from abcore.app.ui import access, elements, intake, session
from abcore.app.ui.describing import about_fields
from abcore.app.ui.forms import columns, metric_cards, metrics
from abcore.app.ui.forms.form import Form, faults_of
from abcore.app.ui.forms.offered import Offered
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.config.options import Stage
from abcore.config.plan import OPTIONS, Plan
from abcore.config.tables import EVENTS
from abcore.core.formatting import counted, quoted
from abcore.core.messages import InputError
from abcore.experiments import launching
from abcore.experiments.draft import Draft
from abcore.experiments.experiment import Experiment
from abcore.experiments.record import About
from abcore.experiments.store.drafts import Drafts
from abcore.experiments.store.repository import Store
from abcore.ingest.reading import Reading
from abcore.report import power as view

TYPED, LOG, OPEN = "Typed figures", "A past log", "The open experiment"
_OF_THE_READING = ("user", "arm", "time", "cluster", "two_arm_users")


@dataclass
class Desk:
    """What one visitor has given the planner. Each source of figures has its own answers."""

    source: str = TYPED
    answers: dict[str, dict[str, Any]] = field(
        default_factory=lambda: {
            TYPED: {"baseline": 0.1, "effect": "5%", "users": 5000},
            LOG: {"effect": "5%"},
            OPEN: {"effect": "5%"},
        }
    )
    draft: Draft | None = None
    taken: list[Advice] = field(default_factory=list)
    taken_for: object = None
    """The advice was taken for these data under this plan, and goes when either changes."""


def choose_source(desk: Desk, opened: OpenExperiment | None) -> None:
    sources = [TYPED, *[LOG] * access.may_edit(), *[OPEN] * bool(opened)]
    desk.source = desk.source if desk.source in sources else TYPED

    def chosen() -> None:
        desk.source = session.widget("plan-source")

    session.set_widget("plan-source", desk.source)
    st.radio("Plan from", sources, key="plan-source", on_change=chosen, horizontal=True)


def uploaded_log(desk: Desk) -> Experiment | None:
    """Take a log and ask how to measure it. It gives None until the log can be read."""
    if files := intake.uploaded("A log of past weeks, with or without arms", "plan-log"):
        desk.draft = Draft.new(Drafts(), access.visitor_id())
        desk.draft.take(EVENTS, files, replacing=True)
        st.rerun()
    if not (draft := desk.draft):
        return None
    log = reading = trouble = None
    with st.container(), elements.progress() as progress:
        tables = draft.experiment(Stage.OPEN).tables(progress)
        try:
            reading = draft.experiment(Stage.READ).needing_no_arms().reading(progress)
            log = draft.experiment().needing_no_arms()
            found: Reading | Aggregates | None = log.pipeline.aggregates(log.plan, progress)
        except InputError as error:
            log, found, trouble = None, reading, error
    form = Form(
        OPTIONS,
        f"plan-log:{draft.record.id}",
        draft.answers,
        current=found.plan.to_dict() if found else {},
        guessed=found.guessed if found else (),
        faults=faults_of(trouble, draft.answers),
    )
    with st.container():
        if trouble and not form.has_faults():
            columns.ask(draft.answers, trouble, draft.record.id)
    _log_fields(form, Offered(tables=tables), draft.name)
    return log


def _log_fields(form: Form, offered: Offered, name: str) -> None:
    elements.soft(f"The log is {quoted(name)}.")
    if not form.value("summary"):
        metrics.defining_fields(form, offered, 4)
    with form.section("How the log is read", _OF_THE_READING):
        columns.main_fields(form, offered, 5)
    if not form.value("summary"):
        with form.section("Cap, window and covariates", metrics.REFINEMENTS):
            with st.grid(4, min_column_width=190):
                metrics.refinements(form, offered)
            metrics.trigger_field(form, offered)
        with form.section("Guardrails", ["metrics"]):
            metric_cards.further_cards(form, offered, width=4)


def replayed(desk: Desk, past: Experiment) -> tuple[Plan, PastLog]:
    """Give the next experiment's plan, with the advice that was taken, and the log under it."""
    about = (past.pipeline.inputs.version(), past.plan)
    if desk.taken_for != about:
        desk.taken, desk.taken_for = [], about
    for advice in desk.taken:
        past = replace(past, plan=past.plan.changed(**advice.shortcut.changes))
    with elements.progress() as progress:
        wanted = (about, past.record.id, past.plan)
        log = session.remembered("past log", wanted, lambda: past.as_past_log(progress))
    return launching.next_plan(past.plan) if desk.source == OPEN else past.plan, log


def offer_advice(desk: Desk, planned: PowerAnalysis) -> None:
    taken = desk.taken if planned.log else []
    if not (planned.advice or taken):
        return
    st.subheader("To need fewer days", anchor=False)
    for place, advice in enumerate(taken):
        with st.container(horizontal=True, vertical_alignment="center"):
            elements.reading(view.taken_words(advice))
            rest = {"taken": taken[:place]}  # Later advice was given on top of this.
            st.button("Undo", key=f"undo:{place}", on_click=vars(desk).update, args=(rest,))
    for advice in planned.advice:
        with st.container(horizontal=True, vertical_alignment="center"):
            elements.reading(". ".join(view.advice_words(planned, advice)))
            key, more = (
                f"take:{advice.shortcut.way}:{advice.shortcut.subject}",
                {"taken": [*taken, advice]},
            )
            st.button("Take it into the plan", key=key, on_click=vars(desk).update, args=(more,))


def offer_to_start(planned: PowerAnalysis) -> None:
    """Without a length there is nothing to start."""
    if not planned.length:
        return
    with st.container(horizontal=True):
        if access.may_edit():
            label, icon = "Start an experiment with this plan", ":material/flag:"
            with st.popover(label, icon=icon, type="primary"):
                _start_form(planned)

        def document() -> str:
            return tomli_w.dumps(launching.fixed_settings(planned))

        label = f"Plan file, for {counted(planned.length, 'day')}"
        elements.download(label, document, "plan.toml", "application/toml")


def _start_form(planned: PowerAnalysis) -> None:
    with st.form("start", border=False, width=340):
        about = about_fields(About(name=""))
        elements.soft(
            f"This fixes {view.length_and_power(planned)}. It fixes the goal, alpha and split "
            f"too, and a margin of {planned.margin}."
        )
        if st.form_submit_button("Start it", type="primary"):
            with elements.explained():
                access.require_editing()
                waiting = launching.planned_experiment(about, launching.fixed_settings(planned))
                Store().write_planned(waiting)
                st.switch_page(elements.MONITOR, query_params={"experiment": waiting.name})

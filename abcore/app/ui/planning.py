"""The parts of Plan: where its figures come from, its advice, and starting what it shows."""

import hashlib
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st
import tomli_w

from abcore.analysis.aggregates import Aggregates
from abcore.analysis.past_logs import PastLog
from abcore.analysis.planning import PowerAnalysis
from abcore.app.ui import access, acting, elements, intake, keeping, session
from abcore.app.ui.acting import Done
from abcore.app.ui.describing import about_fields, about_in
from abcore.app.ui.forms import columns, metric_cards, metrics
from abcore.app.ui.forms.form import Form, faults_of
from abcore.app.ui.forms.offered import Offered
from abcore.app.ui.keeping import Choices, chosen
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.app.ui.uploads import uploaded
from abcore.config.options import Stage
from abcore.config.plan import OPTIONS, Plan
from abcore.config.tables import EVENTS
from abcore.core.formatting import counted, quoted
from abcore.core.messages import InputError
from abcore.core.work import Progress
from abcore.experiments import launching
from abcore.experiments.draft import Draft
from abcore.experiments.experiment import Experiment
from abcore.experiments.store.drafts import Drafts
from abcore.experiments.store.repository import Store
from abcore.ingest.reading import Reading
from abcore.report import power as view

TYPED, LOG, OPEN = "Typed figures", "A past log", "The open experiment"
_START = "start"
_OF_THE_READING = ("user", "arm", "time", "cluster", "two_arm_users")


RATE, AMOUNT = "A conversion rate", "An amount per user"
_FIRST_ANSWERS: dict[str, dict[str, Any]] = {
    RATE: {"baseline": "10%", "effect": "5%", "users": 5000},
    AMOUNT: {"effect": "5%", "users": 5000},
}


def answers_for(basis: str, choices: Choices) -> dict[str, Any]:
    """Each kind of typed figures, and each kind of log, has its own answers."""
    first = _FIRST_ANSWERS.get(basis, {"effect": "5%"})
    answers: dict[str, Any] = choices.setdefault(f"answers:{basis}", dict(first))
    return answers


def choose_source(choices: Choices, opened: OpenExperiment | None) -> str:
    sources = [TYPED, *[LOG] * access.may_edit(), *[OPEN] * bool(opened)]
    bound = chosen(choices, "source", "plan", TYPED, sources)
    return str(st.radio("Plan from", sources, horizontal=True, **bound))


def _draft_of_log(choices: Choices) -> Draft | None:
    if files := uploaded("A log of past weeks, with or without variants", "plan-log"):
        draft = intake.new_draft(access.visitor_id())
        draft.take(EVENTS, files, replacing=True)
        choices["draft"] = draft.record.id
        st.rerun()
    if not (id := choices.get("draft")):
        return None
    draft = session.remembered("draft of a past log", id, partial(Draft.load, Drafts(), id))
    draft.sync()
    return draft


def uploaded_log(choices: Choices) -> Experiment | None:
    """Take a log and ask how to measure it. It gives None until the log can be read."""
    if not (draft := _draft_of_log(choices)):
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
        with form.section(
            "Filter, variance reduction (CUPED), cap and window", metrics.REFINEMENTS
        ):
            metrics.refinements(form, offered, 4)
        with form.section("Guardrails", ["metrics"]):
            metric_cards.further_cards(form, offered, width=4)


def replayed(choices: Choices, past: Experiment, *, is_open: bool) -> tuple[Plan, PastLog]:
    """Give the next experiment's plan, with the advice that was taken, and the log under it.

    Advice goes when the experiment or the plan that it was taken for changes.
    """
    about = (past.pipeline.inputs.version(), past.plan)
    digest = hashlib.sha256(ascii([past.record.id, past.name, past.plan]).encode()).hexdigest()
    if choices.get("taken for") != digest:
        choices.update({"taken": [], "taken for": digest})
    for advice in choices["taken"]:
        past = replace(past, plan=past.plan.changed(**advice["changes"]))
    with elements.progress() as progress:
        wanted = (about, past.record.id, past.plan)
        log = session.remembered("past log", wanted, lambda: past.as_past_log(progress))
    return launching.next_plan(past.plan) if is_open else past.plan, log


def offer_advice(choices: Choices, planned: PowerAnalysis) -> None:
    taken = choices["taken"] if planned.log else []
    if not (planned.advice or taken):
        return
    st.subheader("To need fewer days", anchor=False)
    for place, own in enumerate(taken):
        with st.container(horizontal=True, vertical_alignment="center"):
            elements.reading(own["words"])
            rest = {"taken": taken[:place]}  # Later advice was given on top of this.
            st.button("Undo", key=f"undo:{place}", on_click=choices.update, args=(rest,))
    for advice in planned.advice:
        with st.container(horizontal=True, vertical_alignment="center"):
            elements.reading(". ".join(view.advice_words(planned, advice)))
            own = {"words": view.taken_words(advice), "changes": dict(advice.shortcut.changes)}
            key = f"take:{advice.shortcut.way}:{advice.shortcut.subject}"
            take = partial(choices.update, taken=[*taken, own])
            st.button("Take it into the plan", key=key, on_click=take)


def offer_to_start(planned: PowerAnalysis) -> None:
    """Without a length there is nothing to start."""
    if not planned.length:
        return
    with st.container(horizontal=True):
        if access.may_edit():
            label, icon = "Start an experiment with this plan", ":material/flag:"
            with acting.popover(label, _START, icon=icon, type="primary"), st.container(width=380):
                _start_form(planned)

        def document() -> str:
            return tomli_w.dumps(launching.fixed_settings(planned))

        label = f"Plan file, for {counted(planned.length, 'day')}"
        elements.download(label, document, "plan.toml", "application/toml")


def _start_form(planned: PowerAnalysis) -> None:
    answers = keeping.desk().part(_START)

    def start(progress: Progress) -> Done:
        waiting = launching.planned_experiment(about_in(answers), launching.fixed_settings(planned))
        Store().write_planned(waiting)
        answers.clear()
        return Done(page=elements.MONITOR, link={"experiment": waiting.name})

    form = about_fields(_START, answers, {})
    elements.soft(
        f"This fixes {view.length_and_power(planned)}. It fixes the goal, alpha and split too, and "
        f"a margin of {planned.margin}."
    )
    acting.button("Start it", _START, start, fields=form.options, type="primary")

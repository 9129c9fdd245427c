"""Around the planner: its inputs from a log, and an experiment from its plan."""

from typing import Any

import streamlit as st
import tomli_w

from abcore.base.figures import quoted
from abcore.experiments import launching
from abcore.experiments.draft import Draft
from abcore.messages import InputError
from abcore.planning.planner import Planned
from abcore.plans.declare import Stage
from abcore.plans.plan import OPTIONS
from abcore.plans.planning import MAX_DAYS
from abcore.plans.tables import EVENTS
from abcore.store.drafts import Drafts
from abcore.store.record import About
from abcore.store.repository import Store
from abcore.ui import access, intake, parts, session
from abcore.ui.describing import about_fields
from abcore.ui.forms import columns
from abcore.ui.forms.faults import faults_of
from abcore.ui.forms.form import Form
from abcore.ui.forms.offered import Offered


def _held_log() -> dict[str, Any]:
    return session.lasting(access.visitor_id(), "plan-log", {})


def _fixed(planned: Planned, days: int, log: Draft | None) -> dict[str, Any]:
    plan = log.experiment().needing_no_arms().measured_plan() if log else None
    return launching.fixed_settings(planned, days, plan)


def _log_taken() -> Draft | None:
    held = _held_log()
    return held["draft"] if held.get("is_read") else None


def offer_a_log(answers: dict[str, Any]) -> None:
    """Whatever the log says goes into the answers, once for each way of reading it."""
    held: dict[str, Any] = _held_log()
    with st.expander("Take the baseline, spread and traffic from a log"), parts.explained():
        if files := intake.uploaded("A log of past weeks, with or without arms", "plan-log"):
            held.update(draft=Draft.new(Drafts(), access.visitor_id()), taken=None)
            held["draft"].take(EVENTS, files, replacing=True)
            st.rerun()
        if held and st.button("Plan without this log", type="tertiary", icon=":material/close:"):
            held.clear()
        found = _read(held["draft"]) if held else None
        if held:
            held["is_read"] = bool(found)
        if found and found != held["taken"]:
            held["taken"] = found
            answers.update(found)


def _read(draft: Draft) -> dict[str, Any] | None:
    found = reading = trouble = None
    with st.container(), parts.progress() as progress:
        log = draft.experiment(Stage.OPEN).needing_no_arms()
        tables = log.tables(progress)
        try:
            log = draft.experiment().needing_no_arms()
            reading = log.reading(progress)
            found = log.planner_inputs(progress)
        except InputError as error:
            trouble = error
            columns.ask(draft.answers, error, draft.record.id)
    if found:
        traffic = "" if "users" in found else " It has no time, so say how many users come a day."
        parts.reading(f"The fields below are filled in from {quoted(draft.name)}.{traffic}")
    form = Form(
        OPTIONS,
        f"plan-log:{draft.record.id}",
        draft.answers,
        current=reading.plan.to_dict() if reading else {},
        guessed=reading.guessed if reading else (),
        faults=faults_of(trouble, draft.answers),
    )
    columns.main_fields(form, Offered(tables=tables), 5)
    return found


def offer_to_start(planned: Planned, *, is_length_stated: bool) -> None:
    label, icon = "Start an experiment with this plan", ":material/flag:"
    length = launching.length_of(planned, is_stated=is_length_stated)
    with st.container(horizontal=True):
        if access.may_edit():
            with st.popover(label, icon=icon, type="primary"):
                _start_form(planned, length)

        log = _log_taken()

        def document() -> str:
            return tomli_w.dumps(_fixed(planned, length, log))

        parts.download(f"Plan file, for {length} days", document, "plan.toml", "application/toml")


def _start_form(planned: Planned, length: int) -> None:
    with st.form("start", border=False, width=340):
        about = about_fields(About(name=""))
        days = st.number_input("Days that it will run", 1, MAX_DAYS, length)
        st.caption(
            "This fixes the length, alpha and split, with the effect to detect as its margin."
        )
        if st.form_submit_button("Start it", type="primary"):
            with parts.explained():
                access.require_editing()
                settings = _fixed(planned, days, _log_taken())
                waiting = launching.waiting_for_data(about, settings)
                Store().write_waiting(waiting)
                st.switch_page(parts.MONITOR, query_params={"experiment": waiting.name})

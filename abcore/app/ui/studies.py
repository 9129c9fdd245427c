"""The parts of Check and Plan: an A/A test, and starting from a power analysis."""

from typing import Any

import streamlit as st
import tomli_w

from abcore.app.ui import access, elements, intake, session
from abcore.app.ui.describing import about_fields
from abcore.app.ui.forms import columns
from abcore.app.ui.forms.form import Form, faults_of
from abcore.app.ui.forms.offered import Offered
from abcore.config.options import Stage
from abcore.config.plan import OPTIONS
from abcore.config.requests import MAX_DAYS, AATestRequest
from abcore.config.tables import EVENTS
from abcore.core.formatting import quoted
from abcore.core.messages import InputError
from abcore.experiments import actions
from abcore.experiments.draft import Draft
from abcore.experiments.experiment import Experiment
from abcore.experiments.record import About
from abcore.experiments.store.drafts import Drafts
from abcore.experiments.store.repository import Store
from abcore.report import aa_test as view
from abcore.report import markup
from abcore.report.charts.studies import false_winners_chart, found_chart
from abcore.simulation import aa_test
from abcore.simulation.aa_test import AATest
from abcore.stats.power import PowerAnalysis


def _about(experiment: Experiment) -> object:
    return experiment.pipeline.inputs.version(), experiment.plan


def last_aa_test(experiment: Experiment) -> AATest | None:
    """Give the A/A test that this visitor ran on these very data and this very plan, if any."""
    checked: AATest | None = session.current().memo.peek("check", _about(experiment))
    return checked


def offer_aa_test(experiment: Experiment) -> None:
    answers: dict[str, Any] = session.kept("check-request", {"lift": "10%"})
    form = Form(AATestRequest.options(), "check", answers)
    with st.container(horizontal=True, vertical_alignment="top"):
        for name in ("lift", "runs"):
            with st.container(width=220):
                form.show(name)
    is_wanted = st.button("Run the check", type="primary", icon=":material/shuffle:")
    if is_wanted and not form.has_faults():
        with elements.explained(stop=True), elements.progress() as progress:
            request = AATestRequest.parse(answers)
            found = aa_test.run_aa_test(experiment.reading(progress), request, progress)
            session.current().memo.put("check", _about(experiment), found)
    if checked := last_aa_test(experiment):
        _show(checked)


def _show(checked: AATest) -> None:
    elements.html(markup.banner(*view.aa_test_words(checked)))
    left, right = st.columns(2, gap="large")
    with left:
        elements.table(view.aa_test_rows(checked))
        elements.chart(false_winners_chart(checked), "false-winners")
    with right:
        elements.html(markup.banner(*view.power_words(checked), "open", small=True))
        st.caption("The improvement is injected into one arm of the same splits.")
        elements.chart(found_chart(checked), "found")


def _held_log() -> dict[str, Any]:
    return session.lasting(access.visitor_id(), "plan-log", {})


def _fixed(planned: PowerAnalysis, days: int, log: Draft | None) -> dict[str, Any]:
    plan = log.experiment().needing_no_arms().resolved_plan() if log else None
    return actions.fixed_settings(planned, days, plan)


def _log_taken() -> Draft | None:
    held = _held_log()
    return held["draft"] if held.get("is_read") else None


def offer_a_log(answers: dict[str, Any]) -> None:
    """Whatever the log says goes into the answers, once for each way of reading it."""
    held: dict[str, Any] = _held_log()
    with st.expander("Take the baseline, spread and traffic from a log"), elements.explained():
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
    with st.container(), elements.progress() as progress:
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
        elements.reading(f"The fields below are filled in from {quoted(draft.name)}.{traffic}")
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


def offer_to_start(planned: PowerAnalysis, *, is_length_stated: bool) -> None:
    label, icon = "Start an experiment with this plan", ":material/flag:"
    length = actions.length_of(planned, is_stated=is_length_stated)
    with st.container(horizontal=True):
        if access.may_edit():
            with st.popover(label, icon=icon, type="primary"):
                _start_form(planned, length)

        log = _log_taken()

        def document() -> str:
            return tomli_w.dumps(_fixed(planned, length, log))

        elements.download(
            f"Plan file, for {length} days", document, "plan.toml", "application/toml"
        )


def _start_form(planned: PowerAnalysis, length: int) -> None:
    with st.form("start", border=False, width=340):
        about = about_fields(About(name=""))
        days = st.number_input("Days that it will run", 1, MAX_DAYS, length)
        st.caption(
            "This fixes the length, alpha and split, with the effect to detect as its margin."
        )
        if st.form_submit_button("Start it", type="primary"):
            with elements.explained():
                access.require_editing()
                settings = _fixed(planned, days, _log_taken())
                waiting = actions.planned_experiment(about, settings)
                Store().write_planned(waiting)
                st.switch_page(elements.MONITOR, query_params={"experiment": waiting.name})

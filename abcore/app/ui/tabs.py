"""Monitor's five tabs. Only the open one is worked out, and it follows the replay."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from abcore.analysis.bridge import Step
from abcore.analysis.evaluation import Analysis
from abcore.analysis.paper import next_allocation
from abcore.app.ui import access, elements, studies
from abcore.app.ui.diagnostics import diagnostics, steps_of
from abcore.app.ui.explore import EXPLORE, explore
from abcore.app.ui.keeping import chosen
from abcore.app.ui.new_data import new_data
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.app.ui.overview import choose_arm
from abcore.app.ui.replay import replayed_look
from abcore.app.ui.saving import housekeeping
from abcore.core.limits import MAX_LOOKS
from abcore.core.messages import InputError
from abcore.core.work import no_progress
from abcore.experiments.wording import history_rows
from abcore.report import markup, tables
from abcore.report.charts import details as charts
from abcore.report.data import flat_rows, looks_csv, payload
from abcore.report.options import plan_rows, plan_toml, reading_sentence
from abcore.report.text import chat_summary
from abcore.simulation.runner import EXPLORATIONS

_MOST_ENTRIES_SHOWN = 200
_PERIOD_COLUMNS = {"arm": "variant", "n_arm": "n_variant", "mean_arm": "mean_variant", "look": "#"}


def details(opened: OpenExperiment) -> None:
    views: dict[str, Callable[[OpenExperiment, Analysis], None]] = {
        EXPLORE: explore,
        "Diagnostics": diagnostics,
        "Methods": _methods,
        "Share": _share,
        "Data and history": _data_and_history,
    }
    then = opened.experiment.analysis.at(replayed_look(opened.token) or MAX_LOOKS)
    for label, tab in elements.tabs(list(views), f"details:{opened.token}", opened.choices):
        with tab, st.spinner("Working it out"):
            if then is not opened.experiment.analysis:
                elements.reading(
                    f"Replay: this is as it stood on {then.timeline.spoken(then.current)}."
                )
            views[label](opened, then)


def _methods(opened: OpenExperiment, then: Analysis) -> None:
    st.caption(
        "Every method that applies to these data. Keep to the one planned: picking the first to "
        "stop voids its guarantee."
    )
    key = f"methods:{opened.token}"
    arm, by_method = choose_arm(then, key, opened.choices), then.under_each_method()
    elements.table([tables.method_row(each, arm) for each in by_method])
    elements.shared_chart(then, key, partial(charts.methods_chart, by_method, arm), arm)
    has_policy = len(then.arms) == 2 and not then.primary.kind.is_ranked
    if has_policy and not then.settings.is_single_look:
        st.subheader("Bandit advice", anchor=False)
        _bandit_advice(opened, then)


def _bandit_advice(opened: OpenExperiment, analysis: Analysis) -> None:
    factor = st.select_slider(
        "Exploration factor",
        [1.0, *EXPLORATIONS],
        format_func="{:g}".format,
        width=360,
        **chosen(opened.choices, "exploration", opened.token, 2.0),
    )
    with elements.explained():
        found = next_allocation(analysis, factor)
        headline = f"{found.policy} would give the next user to {analysis.arms[found.arm]}"
        reason = (
            "It picks the variant whose mean, moved the good way by the factor times its radius, "
            "is best. Take care: the verdict above allows for shares that change by plan, but is "
            "not proved for shares that follow the results."
        )
        elements.html(markup.banner(headline, reason, "neutral", small=True))
        elements.table(tables.allocation_rows(analysis, found))


def _share(opened: OpenExperiment, then: Analysis) -> None:
    experiment, name = opened.experiment, opened.experiment.name
    look = None if then is experiment.analysis else then.timeline.count
    if look:
        name += f", replayed to {then.timeline.spoken(then.current)}"
    if access.is_shared():
        then = replace(then, aggregates=replace(then.aggregates, plan=then.plan.without_folders()))
    named, aa_test = partial(elements.file_name, name), studies.last_aa_test(opened)
    wants_bridge = opened.choices.get("bridge") and not look

    def bridge() -> list[Step]:
        with suppress(InputError):  # Diagnostics says why there is none.
            return steps_of(opened) if wants_bridge else []
        return []

    def report() -> str:
        return experiment.report(aa_test(no_progress), look, bridge())

    def result_json() -> str:
        return json.dumps(payload(then, bridge()), indent=1)

    with st.container(horizontal=True):
        elements.download("Report", report, named(".html"), "text/html")
        elements.download(
            "Every period as CSV", partial(looks_csv, then), named("-periods.csv"), "text/csv"
        )
        elements.download("Result as JSON", result_json, named(".json"), "application/json")
        plan = partial(plan_toml, then.plan if access.may_edit() else then.plan.without_queries())
        elements.download("Plan as TOML", plan, named("-plan.toml"), "application/toml")
    caption = "A summary to paste into chat"
    st.caption(f"{caption}. This page's address links straight to it." if opened.saved else caption)
    st.code(chat_summary(then, name), None, wrap_lines=True)


def _data_and_history(opened: OpenExperiment, then: Analysis) -> None:
    experiment = opened.experiment
    elements.reading(reading_sentence(then))
    if opened.saved and access.may_edit():
        with st.container(width=640), elements.explained():
            new_data(opened)
    with st.expander("The plan, and notes on the data"):
        elements.notes([note for note in then.notes if not note.is_warning])
        elements.table(plan_rows(then, with_queries=access.may_edit()))
    periods = st.expander(
        "Every period's figures", key=f"periods:{opened.token}", on_change="rerun"
    )
    with periods:
        if periods.open:
            _every_period(then)
    if opened.saved:
        st.subheader("History", anchor=False)
        elements.table(history_rows(experiment.record.history[-_MOST_ENTRIES_SHOWN:]))
        if access.may_edit():
            housekeeping(opened)


def _every_period(analysis: Analysis) -> None:
    frame = pd.DataFrame(flat_rows(analysis))
    constant = [name for name in ("metric", "arm", "control") if frame[name].nunique() == 1]
    as_percent = st.column_config.NumberColumn(format="percent")
    formats = dict.fromkeys(["lift", "lift_low", "lift_high"], as_percent)
    frame = frame.drop(columns=constant).rename(columns=_PERIOD_COLUMNS)
    st.dataframe(frame, hide_index=True, column_config=formats, placeholder="–")

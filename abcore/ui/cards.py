"""A saved experiment at a glance."""

from collections.abc import Sequence

import streamlit as st

from abcore.base.figures import counted
from abcore.experiments.experiment import Experiment
from abcore.ui import parts
from abcore.views import markup
from abcore.views.charts.sparkline import sparkline
from abcore.views.comparisons import Status, comparisons
from abcore.views.record import freshness
from abcore.views.verdict import label_of, tone_of


def cards(experiments: Sequence[Experiment]) -> None:
    with st.grid(3, min_column_width=290):
        for experiment in experiments:
            with st.container(border=True, height="stretch", gap="xsmall"):
                _face(experiment)
                _foot(experiment)


def _face(experiment: Experiment) -> None:
    analysis = experiment.analysis
    face = markup.render(
        "card.html",
        name=experiment.name,
        statuses=_statuses(experiment),
        headline=experiment.verdict.headline,
        decision=experiment.decision,
        lead=comparisons(analysis)[analysis.primary.place(analysis.leading_arm)],
        sparkline=sparkline(analysis),
        progress=markup.progress(analysis),
    )
    parts.html(face)


def _statuses(experiment: Experiment) -> list[Status]:
    statuses = [Status(label_of(experiment.verdict), tone_of(experiment.verdict))]
    if warnings := experiment.warnings:
        words = "Stale" if experiment.record.stale else counted(len(warnings), "warning")
        statuses.append(Status(words, "bad" if experiment.has_fault else "alert"))
    if experiment.is_simulated:
        statuses.append(Status("Simulated", "neutral"))
    return statuses


def _foot(experiment: Experiment) -> None:
    with st.container(
        horizontal=True, vertical_alignment="center", horizontal_alignment="distribute", wrap=False
    ):
        parts.soft(freshness(experiment.record))
        st.page_link(
            parts.MONITOR,
            label="Open",
            icon=":material/arrow_forward:",
            icon_position="right",
            query_params={"experiment": experiment.name},
        )

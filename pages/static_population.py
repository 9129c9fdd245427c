"""Proposition 19 and Theorem 20 side by side, on a fixed cohort or on one frozen from a log."""

from dataclasses import replace

import streamlit as st

from abcore.analysis import cohort
from abcore.analysis.judged import Analysis
from abcore.base.figures import counted, number
from abcore.ui import parts
from abcore.ui.monitor.overview import choose_arm
from abcore.ui.subject import Subject, require_subject, title_for
from abcore.views import markup
from abcore.views.charts.band import band_chart
from abcore.views.charts.details import radius_chart
from abcore.views.planning import cohort_rows, cohort_sentences
from abcore.views.verdict import guarantee_of

HEADING = "Static population"
PURPOSE = (
    "The paper's two tests for a cohort that is all in from the start: wait for a set day, or look "
    "every day."
)


def as_cohort(subject: Subject) -> Analysis:
    """The analysis itself if the tests apply; or else its per-period values, on a fixed cohort."""
    analysis = subject.experiment.analysis
    if cohort.suits_cohort_tests(analysis):
        return analysis
    if analysis.primary.looks.is_fixed_cohort:
        st.caption(
            "These tests are on each user's value per period, without any window or covariate."
        )
        periods = analysis.plan.design.cohort
    else:
        periods = choose_cohort(analysis, subject.token)
    with parts.progress() as progress:
        changes = cohort.cohort_changes(analysis, periods)
        return subject.experiment.changed(**changes).prepared(progress).analysis


def choose_cohort(analysis: Analysis, key: str) -> int:
    st.info(
        "Users keep arriving in this log, so neither test applies to it whole. Freeze a cohort: "
        "those who entered first, each timed from entry."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        periods = st.number_input(
            f"Entered in the first k {analysis.timeline.noun}s",
            min_value=1,
            max_value=analysis.timeline.count,
            value=cohort.suggested_cohort(analysis),
            width=240,
            key=f"k:{key}",
        )
        if not st.toggle("Freeze this cohort", key=f"freeze:{key}"):
            st.stop()
    return periods


def verdict(heading: str, analysis: Analysis) -> None:
    st.subheader(heading, anchor=False)
    parts.html(markup.verdict_banner(analysis, guarantee_of(analysis), small=True))


def formulas(tests: cohort.CohortTests) -> None:
    st.latex(
        r"\text{Proposition 19: } \sqrt{2\,(\sigma_r^2 + \sigma_\varepsilon^2/T)\,h\,"
        r"\log(2/\alpha)}, \qquad h = 1/n_A + 1/n_B"
    )
    st.latex(
        r"\text{Theorem 20: } \sqrt{2\sigma_r^2\,h\,\log(2/\delta)} + "
        r"\sqrt{2\sigma_\varepsilon^2\,h\,\log(3\log^2\max(t,2)/\delta)/t}"
    )
    between, within = map(number, tests.sigmas)
    origin = "given" if tests.adaptive.settings.sigmas else "estimated"
    st.caption(
        f"σr = {between} between users and σε = {within} within them ({origin}); "
        f"δ = {number(tests.delta)}. “Sure” means whenever the bound holds. Regret is the gap, "
        "times the users in the worse arm, times the periods."
    )


parts.begin()
subject = require_subject(HEADING, PURPOSE, parts.STATIC)
title_for(subject.experiment, HEADING, PURPOSE)
with parts.explained(stop=True):
    analysis = as_cohort(subject)
    arm = choose_arm(analysis, f"static:{subject.token}")
    tests = cohort.cohort_tests(analysis, arm)

noun, horizon = analysis.timeline.noun, analysis.settings.horizon
parts.notes([n for n in tests.adaptive.notes if n.level == "alert" or n.code == "frozen_cohort"])
left, right = st.columns(2, gap="large")
with left:
    verdict(f"Wait for {noun} {horizon}: Proposition 19", tests.fixed)
with right:
    verdict(f"Look every {noun}: Theorem 20", tests.adaptive)
parts.chart(replace(band_chart(tests.adaptive, arm), name="Theorem 20").figure(), "static-band")

st.subheader("What this cohort can show", anchor=False)
basis = "the margin" if analysis.plan.primary.margin else "the current estimate"
parts.soft(
    f"{counted(tests.users, 'user')}, and a gap of {number(tests.gap)} per user and {noun}, which "
    f"is {basis}. {cohort_sentences(tests.sizes, horizon, noun)}"
)
if tests.sizes:
    parts.table(cohort_rows(tests.sizes, horizon, noun))

st.subheader("The two terms of Theorem 20's radius", anchor=False)
floor = number(tests.floor[analysis.current - 1])
parts.soft(
    "It decides when the estimate rises above the bars. They never fall below the floor, now "
    f"{floor}."
)
parts.chart(radius_chart(tests), "radius")
with st.expander("Formulas and constants"):
    formulas(tests)

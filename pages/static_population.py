"""Proposition 19 and Theorem 20 side by side, on a fixed cohort or on one frozen from a growing log."""

from dataclasses import replace

import streamlit as st

from abcore.analysis.cohort import cohort_options, cohort_tests, suggested_cohort
from abcore.analysis.judged import Analysis, judge
from abcore.analysis.measured import measure
from abcore.errors import InputError
from abcore.figures import ABSENT, counted, number
from abcore.ui import parts
from abcore.ui.overview import choose_arm
from abcore.ui.subject import Subject, require_subject
from abcore.views import markup
from abcore.views.band_chart import band_chart
from abcore.views.detail_charts import radius_chart
from abcore.views.planning import cohort_sentences
from abcore.views.verdict import guarantee_of, tone_of, verdict_of

HEADING = "Static population"
PURPOSE = "The paper's two tests for a cohort that is all in from the start: wait for a set day, or look every day."


def as_cohort(subject: Subject) -> Analysis:
    """The analysis itself if the tests apply to it; otherwise its per-period values, on a frozen cohort if need be."""
    analysis = subject.analysis
    looks, timeline, cohort = analysis.primary.looks, analysis.timeline, analysis.options.cohort
    if looks.is_fixed_cohort and looks.within is not None:
        return analysis
    if analysis.options.summary or looks.metric == "ratio":
        raise InputError(
            "These tests need each user's own value in each period, which summaries and ratios do not give."
        )
    if not looks.is_fixed_cohort:
        st.info(
            "Users keep arriving in this log, so neither test applies to it whole. Freeze a cohort: those who "
            "entered first, each timed from entry."
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            first = suggested_cohort(analysis)
            cohort = st.number_input(
                f"Entered in the first k {timeline.noun}s",
                1,
                timeline.count,
                first,
                width=240,
                key=f"k:{subject.token}",
            )
            if not st.toggle("Freeze this cohort", key=f"freeze:{subject.token}"):
                st.stop()
    else:
        st.caption("These tests are on each user's value per period, without any window or covariate.")
    options = cohort_options(analysis.options, cohort)
    if st.session_state.get("frozen", [None])[0] != (subject.version, options):
        st.session_state["frozen"] = ((subject.version, options), measure(subject.reading(), options))
    return judge(st.session_state["frozen"][1], now=analysis.now)


def verdict(analysis: Analysis) -> None:
    said = verdict_of(analysis)
    parts.html(markup.banner(said.headline, said.reason, tone_of(said), guarantee_of(analysis), small=True))


parts.begin()
subject = require_subject(HEADING, PURPOSE, parts.STATIC)
parts.title(f"{HEADING}: {subject.title}", "Simulated data. " * subject.is_simulated + PURPOSE)
with parts.explained(stop=True):
    analysis = as_cohort(subject)
    arm = choose_arm(analysis, f"static:{subject.token}")
    tests = cohort_tests(analysis, arm)

noun, horizon, sizes = analysis.timeline.noun, analysis.settings.horizon, tests.sizes
parts.notes([note for note in tests.adaptive.notes if note.level == "alert" or note.code == "frozen_cohort"])
needs = cohort_sentences(sizes, horizon, noun) if sizes else ("", "")
left, right = st.columns(2, gap="large")
with left:
    st.subheader(f"Wait for {noun} {horizon}: Proposition 19", anchor=False)
    verdict(tests.fixed)
with right:
    st.subheader(f"Look every {noun}: Theorem 20", anchor=False)
    verdict(tests.adaptive)

chart = replace(band_chart(tests.adaptive, arm), name="Theorem 20")
parts.chart(chart.figure(), "static-band")

st.subheader("What this cohort can show", anchor=False)
basis = "the margin" if analysis.options.margin else "the current estimate"
users = analysis.primary.bands[arm].pair.users[:, -1].sum()
parts.soft(
    f"{counted(users, 'user')}, and a gap of {number(tests.gap)} per user and {noun}, "
    f"which is {basis}. {' '.join(needs)}"
)
if sizes:
    rows = {
        "Proposition 19": (sizes.proposition19_users, horizon, sizes.proposition19_regret),
        "Theorem 20": (sizes.theorem20_minimum_users, sizes.theorem20_period, sizes.theorem20_regret),
    }
    parts.table(
        [
            {
                "Test": name,
                "Users needed to be sure": f"{needed:,}",
                f"Decision {noun}": f"{period:,}" if period else "not assured",
                "Regret by then": number(regret) if period else ABSENT,
            }
            for name, (needed, period, regret) in rows.items()
        ]
    )
st.subheader("The two terms of Theorem 20's radius", anchor=False)
parts.soft(
    "It decides when the estimate rises above the bars. They never fall below the floor, now "
    f"{number(tests.floor[analysis.current - 1])}."
)
parts.chart(radius_chart(tests), "radius")

with st.expander("Formulas and constants"):
    st.latex(
        r"\text{Proposition 19: } \sqrt{2\,(\sigma_r^2 + \sigma_\varepsilon^2/T)\,h\,\log(2/\alpha)}, "
        r"\qquad h = 1/n_A + 1/n_B"
    )
    st.latex(
        r"\text{Theorem 20: } \sqrt{2\sigma_r^2\,h\,\log(2/\delta)} + "
        r"\sqrt{2\sigma_\varepsilon^2\,h\,\log(3\log^2\max(t,2)/\delta)/t}"
    )
    origin = "given" if tests.adaptive.settings.sigmas else "estimated"
    st.caption(
        f"σr = {number(tests.sigmas[0])} between users and σε = {number(tests.sigmas[1])} within them "
        f"({origin}); δ = {number(tests.delta)}. "
        "“Sure” means whenever the bound holds. Regret is the gap, times the users in the worse arm, times the periods."
    )

"""Proposition 19 and Theorem 20 side by side, on a fixed cohort or on one frozen from a log."""

from dataclasses import replace

import streamlit as st

from abcore.analysis import paper
from abcore.analysis.evaluation import Analysis
from abcore.app.ui import elements, page
from abcore.app.ui.forms.form import Form
from abcore.app.ui.open_experiment import OpenExperiment, require_open, require_ready, title_for
from abcore.app.ui.overview import choose_arm
from abcore.config.plan import OPTIONS
from abcore.core.messages import note
from abcore.report import cohort as view
from abcore.report import markup
from abcore.report.charts.band import band_chart
from abcore.report.charts.details import radius_chart
from abcore.report.verdict import guarantee_of

HEADING = "Static population"
PURPOSE = (
    "The paper's two tests for a cohort that is all in from the start: wait for a set day, or look "
    "every day."
)


def as_cohort(opened: OpenExperiment) -> tuple[Analysis, Analysis]:
    """Give the plan's own metric on a cohort, and the nearest one that the two tests apply to."""
    analysis, noun = opened.experiment.analysis, opened.experiment.analysis.timeline.noun
    choices = opened.choices.setdefault("static", {})
    for name in [name for name, answer in choices.items() if answer is None]:
        del choices[name]  # A cleared field goes back to its default.
    suits = paper.suits_cohort_tests(analysis)
    periods = analysis.plan.design.cohort
    form = Form(OPTIONS, f"static:{opened.token}", choices)
    if not analysis.primary.statistics.is_fixed_cohort:
        periods = choose_cohort(analysis, form)

    if not analysis.timeline.is_single_look:
        form = replace(form, current={"horizon": paper.cohort_horizon(analysis, periods)})
        with st.container(width=320):
            form.show(
                "horizon", label=f"Length of the test, in {noun}s since exposure", hint="State it"
            )
    if form.has_faults():
        st.stop()
    if not (form.value("horizon") or analysis.timeline.is_single_look):
        st.info(
            "The planned length ends before this cohort is all in. State a length for the test."
        )
        st.stop()
    changes = {} if suits else paper.cohort_changes(analysis, periods)
    is_late = choices.get("horizon") and str(form.value("horizon")) != str(form.current["horizon"])

    def under(changes: dict[str, object]) -> Analysis:
        with elements.progress() as progress:
            changed = opened.experiment.changed(**changes, horizon=form.value("horizon"))
            found = changed.analysed(progress).analysis
        late = [note("plan_changed.length")] if is_late else []
        return replace(found, remarks=(*found.remarks, *late))

    return under(paper.own_changes(periods)), under(changes)


def choose_cohort(analysis: Analysis, form: Form) -> int:
    st.info(
        "Users keep arriving in this log, so neither test applies to it whole. Fix a cohort: "
        "those who entered first, each timed from exposure."
    )
    form = replace(form, current={"cohort": paper.suggested_cohort(analysis)})
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(width=240):
            form.show("cohort", label=f"Exposed in the first k {analysis.timeline.noun}s")
        is_frozen = bool(form.answers.get("frozen"))
        label = "Choose another cohort" if is_frozen else "Fix this cohort"
        st.button(label, on_click=form.answers.update, args=({"frozen": not is_frozen},))
    if not (is_frozen and form.value("cohort")) or form.has_faults(["cohort"]):
        st.stop()
    return int(OPTIONS["cohort"].parse(form.value("cohort")))


def formulas() -> None:
    st.latex(
        r"\text{Proposition 19: } \sqrt{2\,(\sigma_r^2 + \sigma_\varepsilon^2/T)\,h\,"
        r"\log(2/\alpha)}, \qquad h = 1/n_A + 1/n_B"
    )
    st.latex(
        r"\text{Theorem 20: } \sqrt{2\sigma_r^2\,h\,\log(2/\delta)} + "
        r"\sqrt{2\sigma_\varepsilon^2\,h\,\log(3\log^2\max(t,2)/\delta)/t}"
    )
    st.caption(
        "“Sure” means whenever the bound holds. Regret is the gap, times the users in the "
        "variant whose estimate is the worse, times the periods."
    )


def comparison_that_fits(own: Analysis, arm: int) -> None:
    st.subheader("The comparison that fits", anchor=False)
    elements.reading(view.fitting_sentence(own, arm))
    elements.chart(band_chart(own, arm, with_paper=False).figure(as_lift=False), "fitting-band")


def verdicts(tests: paper.CohortTests) -> None:
    timeline, horizon = tests.adaptive.timeline, tests.adaptive.settings.horizon
    once, always = f"Checked once, at {timeline.noun} {horizon}", f"Checked every {timeline.noun}"
    if timeline.is_single_look:
        once, always = "Checked once", "Checked any number of times"
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader(f"{once}: Proposition 19", anchor=False)
        elements.html(
            markup.banner(*view.fixed_words(tests), guarantee_of(tests.fixed), small=True)
        )
    with right:
        st.subheader(f"{always}: Theorem 20", anchor=False)
        words = view.adaptive_words(tests)
        elements.html(markup.banner(*words, guarantee_of(tests.adaptive), small=True))
    chart = replace(band_chart(tests.adaptive, tests.arm), name="Theorem 20")
    elements.chart(chart.figure(as_lift=False), "static-band")


def workings(tests: paper.CohortTests) -> None:
    st.subheader("The radii", anchor=False)
    elements.table(view.radius_rows(tests))
    elements.soft(view.sigmas_sentence(tests))
    st.subheader("What this cohort can show", anchor=False)
    elements.soft(view.sizes_sentences(tests))
    if tests.sizes:
        elements.table(view.promise_rows(tests.sizes, tests.adaptive.timeline.noun))
    if tests.sigmas_at(tests.look):
        st.subheader("The two terms of Theorem 20's radius", anchor=False)
        elements.soft(view.floor_sentence(tests))
        elements.chart(radius_chart(tests), "radius")
    with st.expander("Formulas"):
        formulas()


page.begin()
opened = require_ready(require_open(HEADING, PURPOSE, elements.STATIC)).as_seen()
title_for(opened, HEADING, PURPOSE)
with elements.explained(stop=True):
    own, analysis = as_cohort(opened)
    arm = choose_arm(analysis, f"static:{opened.token}", opened.choices)
    tests = paper.cohort_tests(analysis, arm)

activity = paper.misfit(analysis)
shown = own if activity else tests.adaptive
elements.notes([each for each in shown.notes if each.code in {*shown.doubts, "frozen_cohort"}])
if activity:
    elements.html(markup.banner(*view.misfit_words(analysis, activity)))
    comparison_that_fits(own, arm)
else:
    elements.reading(f"{view.own_units_sentence(own, arm)} {view.tested_sentence(own, analysis)}")
    verdicts(tests)
    workings(tests)

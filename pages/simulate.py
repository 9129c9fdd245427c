"""A simulation spec: one run played live, and many runs summarised."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from abcore.app.ui import elements, keeping, page, session
from abcore.app.ui.forms.spec import choose_spec
from abcore.app.ui.overview import overview
from abcore.app.ui.replay import replay
from abcore.config.plan import ResolvedPlan
from abcore.config.spec import Spec
from abcore.experiments.experiment import Experiment
from abcore.report import markup
from abcore.report import simulation as view
from abcore.report.charts import studies as charts
from abcore.report.options import plan_toml
from abcore.simulation import runner
from abcore.simulation.bandits import Bandit, bandit_run
from abcore.simulation.examples import FILE_NAME, SimulatedLog
from abcore.simulation.runner import contestants
from abcore.simulation.splits import Split

PURPOSE = (
    "Try methods and the paper's policies in a world where the truth is known. Everything here is "
    "simulated."
)


def simulated_runs(name: str, spec: Spec) -> runner.Simulated:
    with elements.progress() as progress:
        simulated = session.remembered(name, spec, lambda: runner.run(spec, progress))
    elements.soft(view.described(spec))
    return simulated


def many_runs(spec: Spec) -> None:
    simulated = simulated_runs("many runs", spec)
    elements.reading(view.which_did_better(simulated))
    elements.table(view.strategy_rows(simulated))
    st.caption(view.footnote(simulated))
    left, right = st.columns(2, gap="large")
    with left:
        heading = "Decided by each period" if spec.world.has_effect else "False winners by period"
        st.subheader(heading, anchor=False)
        elements.chart(charts.winners_chart(simulated), "decided")
    with right:
        st.subheader("Stopping times", anchor=False)
        st.caption("Boxes hold the middle half of runs, and whiskers nine in ten.")
        elements.chart(charts.times_chart(simulated), "times")


def one_split(split: Split, seed: int, key: str) -> None:
    def simulate() -> tuple[SimulatedLog, Experiment]:
        progress(0, "Simulating")
        log = SimulatedLog.of(split, seed)
        return log, Experiment.draft(FILE_NAME, log.inputs(), log.plan).analysed(progress)

    with elements.progress() as progress:
        log, draft = session.remembered("one run", key, simulate)
    overview(draft.analysis, key, choices, freshness="Simulated", autoplay=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        elements.download("This run as an event log", log.csv, FILE_NAME, "text/csv")
        plan = partial(plan_toml, ResolvedPlan.of(log.plan))
        elements.download("Its plan", plan, "simulated-plan.toml", "application/toml")
        st.caption("In New analysis, the log with that plan file gives the same verdict.")


def one_bandit(bandit: Bandit, seed: int, key: str) -> None:
    with st.spinner("Simulating"):
        run = session.remembered("one run", key, lambda: bandit_run(bandit, seed))

    def draw(look: int, controls: Callable[[], None]) -> None:
        elements.html(markup.banner(*view.run_words(run, look)))
        elements.chart(charts.run_chart(run).figure(as_lift=False, upto=look), f"band:{key}")
        controls()

    replay(run.timeline, key, draw, autoplay=True)


def one_run(spec: Spec) -> None:
    found = contestants(spec)
    names = [view.full_name(each) for each in found]
    presses = session.remembered("another run", spec, lambda: {"count": 0})
    with st.container(horizontal=True, vertical_alignment="bottom"):
        place = st.selectbox(
            "Strategy",
            range(len(names)),
            format_func=names.__getitem__,
            width=460,
            **keeping.chosen(choices, "strategy", "simulate", 0, range(len(names))),
        )
        presses["count"] += st.button("Another run", icon=":material/casino:")
    chosen, seed = found[place], spec.seed + presses["count"]
    elements.soft(
        f"Simulated data, seed {seed}. {view.world_words(spec)} {view.how_it_works(chosen)}"
    )
    key = f"run{hash((repr(chosen), seed))}"
    if isinstance(chosen, Split):
        one_split(chosen, seed, key)
    else:
        one_bandit(chosen, seed, key)


def tradeoff(spec: Spec) -> None:
    st.caption(
        "The paper's central trade-off: less exploration loses less on the way, and takes longer "
        "to be sure. Lower and further left is better."
    )
    across = runner.across_explorations(spec)
    simulated = simulated_runs("trade-off", across)
    elements.reading(f"{view.which_did_better(simulated)} {view.cuts(spec, across)}")
    elements.chart(charts.tradeoff_chart(simulated), "tradeoff")
    elements.table(view.strategy_rows(simulated))


def false_winners(spec: Spec) -> None:
    null = runner.without_effect(spec)
    st.caption(
        f"The same world with no effect, so that every winner is false. {view.cuts(spec, null)}"
    )
    simulated = simulated_runs("no effect", null)
    elements.chart(charts.winners_chart(simulated), "false-winners")
    elements.table(view.strategy_rows(simulated))


page.begin(edits=True)
elements.title("Simulate", PURPOSE)
choices = keeping.desk().part("simulate")
with elements.explained(stop=True):
    spec = choose_spec()
    has_bandit = any(isinstance(each, Bandit) for each in contestants(spec))
views = {"One run": one_run, "Many runs": many_runs, "False winners": false_winners}
if has_bandit and spec.world.has_effect:
    views["Regret against time"] = tradeoff
for label, tab in elements.tabs(list(views), "simulate-tabs", choices):
    with tab, elements.explained():
        views[label](spec)

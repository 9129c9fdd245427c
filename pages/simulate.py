"""A simulation spec: one run played live, and many runs summarised."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st
import tomli_w

from abcore.options.spec import Spec
from abcore.simulation import runner, single
from abcore.simulation.bandits import Bandit
from abcore.simulation.checks import contestants
from abcore.simulation.splits import Split
from abcore.ui import parts
from abcore.ui.overview import overview
from abcore.ui.plan_form import plan_toml
from abcore.ui.replay import replay
from abcore.ui.spec_form import choose_spec
from abcore.views import markup
from abcore.views import simulation as view


def remembered(slot: str, about: object, work: Callable[[], Any]) -> Any:
    if st.session_state.get(f"simulated:{slot}", [None])[0] != about:
        st.session_state[f"simulated:{slot}"] = (about, work())
    return st.session_state[f"simulated:{slot}"][1]


def many(slot: str, spec: Spec) -> runner.Simulated:
    with parts.progress() as progress:
        simulated: runner.Simulated = remembered(slot, spec, lambda: runner.run(spec, progress))
    parts.soft(view.described(spec))
    return simulated


def many_runs(spec: Spec) -> None:
    simulated = many("many", spec)
    parts.table(view.strategy_rows(simulated))
    st.caption(view.footnote(simulated))
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Decided by each period" if simulated.has_effect else "False winners by period", anchor=False)
        parts.chart(view.winners_chart(simulated), "decided")
    with right:
        st.subheader("Stopping times", anchor=False)
        st.caption("Boxes hold the middle half of runs, and whiskers nine in ten.")
        parts.chart(view.times_chart(simulated), "times")


def one_split(split: Split, seed: int, key: str) -> None:
    log = remembered("log", (split, seed), lambda: single.event_log(split, seed))
    study = remembered("study", (split, seed), lambda: single.study_of(log, split.options))
    overview(study.analysis, key, [], autoplay=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button(
            "This run as an event log",
            partial(single.log_csv, log),
            single.SIMULATED_LOG,
            icon=":material/download:",
            on_click="ignore",
        )
        st.download_button(
            "Its plan", plan_toml(split.options), "simulated-plan.toml", icon=":material/download:", on_click="ignore"
        )
        st.caption("Uploaded with that plan, the log gives the same verdict.")


def one_bandit(bandit: Bandit, seed: int, key: str) -> None:
    run = remembered("bandit", (bandit, seed), lambda: single.bandit_run(bandit, seed))

    def draw(look: int, controls: Callable[[], None]) -> None:
        parts.html(markup.banner(*view.run_words(bandit, run, look)))
        parts.chart(view.run_chart(bandit, run).figure(as_lift=False, upto=look), f"band:{key}")
        controls()

    replay(run.timeline, key, draw, autoplay=True)


def one_run(spec: Spec) -> None:
    found = contestants(spec)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        place = st.selectbox("Strategy", range(len(found)), format_func=lambda i: found[i].name, width=340)
        st.session_state["another"] = st.session_state.get("another", 0) + st.button(
            "Another run", icon=":material/casino:"
        )
    chosen, seed = found[place], spec.seed + st.session_state["another"]
    parts.soft(f"Simulated data, seed {seed}.")
    key = f"run{hash((chosen, seed))}"
    one_split(chosen, seed, key) if isinstance(chosen, Split) else one_bandit(chosen, seed, key)


def tradeoff(spec: Spec) -> None:
    st.caption(
        "The paper's central trade-off: less exploration loses less on the way, and takes longer to be "
        "sure. Lower and further left is better."
    )
    simulated = many("tradeoff", runner.across_explorations(spec))
    parts.chart(view.tradeoff_chart(simulated), "tradeoff")
    parts.table(view.strategy_rows(simulated))


def false_winners(spec: Spec) -> None:
    st.caption("The same world with no effect, so that every winner is false.")
    compared = (
        spec
        if any(each.policy == "split" for each in spec.strategy)
        else replace(spec, world=replace(spec.world, periods=min(spec.world.periods, 2000)))
    )
    simulated = many("null", runner.without_effect(compared))
    parts.chart(view.winners_chart(simulated), "false-winners")
    parts.table(view.strategy_rows(simulated))


parts.begin(edits=True)
parts.title(
    "Simulate",
    "Try methods and the paper's policies in a world where the truth is known. Everything here is simulated.",
)
with parts.explained(stop=True):
    spec = choose_spec()
    contestants(spec)
views = {"Many runs": many_runs, "One run": one_run, "False winners": false_winners}
if any(each.policy != "split" for each in spec.strategy) and len({mean for _, mean in spec.world.means}) > 1:
    views["Regret against time"] = tradeoff
for tab, show in zip(st.tabs(list(views), key="simulate-tabs", on_change="rerun"), views.values(), strict=True):
    if tab.open:
        with tab, parts.explained():
            show(spec)
st.download_button(
    "This spec as TOML", tomli_w.dumps(spec.document()), "spec.toml", icon=":material/download:", on_click="ignore"
)

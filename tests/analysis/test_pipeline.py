"""Each stage is done again only when its inputs change."""

import pytest

from abcore.analysis import pipeline
from abcore.config.plan import Plan, ResolvedPlan
from abcore.core import timeline
from abcore.experiments import saved
from abcore.experiments.experiment import Experiment
from abcore.experiments.store.repository import Store
from abcore.ingest.sources.inputs import Inputs
from tests.support.logs import EARLY, LOG, SHOP, shop_log, written
from tests.support.results import analysis_of, refused

CHANGES = [
    ({"alpha": 0.01, "method": "mixture", "margin": "2%", "control": "B"}, []),
    ({"metric": "mean"}, ["aggregate"]),
    ({"cap": 50, "window": 3, "cohort": 2}, ["aggregate"]),
    ({"value": "orders"}, ["read", "aggregate"]),
    ({"denominator": "orders"}, ["read", "aggregate"]),
    ({"every": "week"}, ["read", "aggregate"]),
    ({"metrics": [{"name": "Orders", "value": "orders"}]}, ["read", "aggregate"]),
    ({"encoding": "cp1252"}, ["open", "read", "aggregate"]),
]


@pytest.fixture
def done(monkeypatch):
    """The stages that have run, in order."""
    stages = []

    def watch(owner, name):
        work = getattr(owner, name)

        def watched(*arguments, **keywords):
            stages.append(name)
            return work(*arguments, **keywords)

        monkeypatch.setattr(owner, name, watched)

    watch(Inputs, "open")
    watch(pipeline, "read")
    watch(pipeline, "aggregate")
    return stages


@pytest.mark.parametrize(("changes", "redone"), CHANGES, ids=str)
def test_a_change_redoes_only_the_stages_that_it_touches(home, done, changes, redone):
    inputs = Inputs.of_log(written(shop_log(), home / "log.csv"))
    draft = Experiment.draft("Shop", inputs, Plan())
    first_plan = draft.analysis.plan
    done.clear()
    changed = draft.changed(**changes).analysis
    assert done == redone
    afresh = Experiment.draft("Shop", inputs, first_plan.changed(**changes)).analysis
    assert changed.plan == afresh.plan
    assert changed.decision == afresh.decision
    assert changed.primary.statistics.moments.mean == pytest.approx(
        afresh.primary.statistics.moments.mean
    )


def test_a_saved_experiment_opens_its_rows_only_for_a_change_that_needs_them(cli, done):
    cli("save", "Shop", SHOP)
    done.clear()
    shop = saved.load(Store(), "Shop")
    assert shop.changed(alpha=0.2).analysis.error == 0.2
    assert done == []
    assert shop.changed(metric="mean").analysis.primary.kind.name == "mean"
    assert done == ["open", "read", "aggregate"]


def test_a_file_that_changed_is_read_again(home):
    path = written(EARLY, home / "log.csv")
    stages = pipeline.Pipeline(Inputs.of_log(path))
    assert stages.aggregates(Plan()).account.used == len(EARLY)
    written(LOG, path)
    assert stages.aggregates(Plan()).account.used == len(LOG)


def test_a_refusal_is_remembered(done):
    stages, plan = pipeline.Pipeline(Inputs.of_log(SHOP)), Plan.parse({"value": "revenu"})
    for _ in range(2):
        with refused("no_such_column", column="revenu"):
            stages.analysis(plan, timeline.now())
    assert done == ["open", "read"]


def test_an_update_evaluates_once_before_and_once_after(cli, home, done, monkeypatch):
    cli("save", "Shop", written(LOG[:4000], home / "early.csv"))
    evaluate = pipeline.evaluate
    monkeypatch.setattr(pipeline, "evaluate", lambda *a: done.append("evaluate") or evaluate(*a))
    done.clear()
    assert cli("update", "Shop", SHOP)[0] == 0
    assert done == ["evaluate", "open", "read", "aggregate", "evaluate"]


def test_a_resolved_plan_that_is_asked_for_again_resolves_to_itself():
    rows_only = LOG[["user_id", "variant", "timestamp"]]
    resolved = analysis_of(rows_only).plan
    assert resolved.primary.value == ()
    assert analysis_of(LOG, **resolved.restated().to_dict()).plan == resolved
    assert ResolvedPlan.parse(resolved.document()) == resolved


def test_reading_leaves_rows_in_order_of_user_and_period():
    log = pipeline.Pipeline(Inputs.of_log(LOG.sample(frac=1, random_state=0))).reading(Plan()).data
    (events,) = log.shards.map(lambda events: events)
    order = list(
        zip(events.user.tolist(), log.timeline.index_at(events.time).tolist(), strict=True)
    )
    assert len(order) == len(LOG)
    assert order == sorted(order)

"""Every kind of metric, with its steps, ranks and segments, is saved and comes back whole."""

import numpy as np
import pytest
import tomli_w

import abcore
from abcore.experiments import saved
from abcore.experiments.store.repository import Store
from tests.support.logs import journeys, written
from tests.support.results import changes_of_plan, looks_of

pytestmark = pytest.mark.slow

LOG = journeys(users=800)
PLAN = {
    "metric": "retention",
    "delay": "1d",
    "window": 2,
    "by": ["device", "load_ms"],
    "stratify": "entry",
    "metrics": [
        {"name": "Steps", "funnel": "event=cart,address,pay", "covariate": ["device", "load_ms"]},
        {"name": "Speed", "value": "load_ms", "quantile": 0.9, "quantile_of": "rows"},
    ],
}


def test_a_saved_experiment_has_the_same_figures_and_report(cli, shown, home):
    (home / "plan.toml").write_text(tomli_w.dumps(PLAN))
    cli("save", "Shop", written(LOG, home / "log.csv"), "--plan", home / "plan.toml")
    there, here = shown(), abcore.analyze(home / "log.csv", plan=PLAN).to_dict()
    for field in ("comparisons", "metrics", "segments", "heterogeneity", "plan", "reading"):
        assert there[field] == here[field]
    experiment = saved.load(Store(), "Shop")
    for heading in ("Step by step: Steps", "Distribution: Speed", "By device: Speed"):
        assert f"<h2>{heading}</h2>" in experiment.report()
    assert "Distribution: Speed" not in experiment.report(look=5)
    cli("update", "Shop", "--window", "3")
    assert "plan_changed" in shown()["verdict"]["doubts"]
    assert changes_of_plan()[-1] == {"window": 2}


def test_each_upload_without_time_is_a_look_of_a_quantile_and_may_bring_new_labels(
    cli, shown, home
):
    users = LOG.drop_duplicates("user_id").drop(columns=["timestamp", "event"])
    users["device"] = users.device.where(np.arange(len(users)) < 600, "tablet")
    further = {"name": "Mean", "value": "load_ms", "covariate": "device"}
    plan = {"value": "load_ms", "quantile": 0.5, "by": "device", "metrics": [further]}
    (home / "plan.toml").write_text(tomli_w.dumps(plan))
    cli("save", "Shop", written(users[:500], home / "a.csv"), "--plan", home / "plan.toml")
    first = shown()
    assert cli("update", "Shop", written(users, home / "b.csv"))[0] == 0
    second, alone = shown(), abcore.analyze(users, plan=plan)
    for before, after in [(first, second), (first["metrics"][0], second["metrics"][0])]:
        (was,), (still, _) = (each["comparisons"][0]["looks"] for each in (before, after))
        assert still == pytest.approx(was)
    assert second["comparisons"][0]["looks"][1]["estimate"] == looks_of(alone)[0]["estimate"]
    assert [row["segment"] for row in second["segments"]] == ["desktop", "phone", "tablet"]
    cli("update", "Shop", "--quantile-of", "rows")
    assert saved.load(Store(), "Shop").card.users == len(users)

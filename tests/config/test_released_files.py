"""The plans, specs and addresses that users kept from a release mean what they did."""

import json

import pytest

import abcore
from abcore.app.ui.server import PAGES
from abcore.simulation.examples import EXAMPLES
from tests.support.logs import shop_log
from tests.support.results import looks_of

PLAN = {
    "user": ["user_id"],
    "arm": "variant",
    "time": "timestamp",
    "value": ["revenue"],
    "event": ["country", "DE"],
    "denominator": "orders",
    "covariate": "history",
    "by": "country",
    "every": "day",
    "timezone": "Europe/Paris",
    "date_order": "dmy",
    "decimal": ".",
    "start": "2026-03-03",
    "end": "2026-03-14",
    "exclude_arm": ["C"],
    "where": [["country", "DE"], ["country", "FR"]],
    "skip_bad_rows": True,
    "drop_duplicates": True,
    "metric": "ratio",
    "cap": "99%",
    "window": 3,
    "complete_windows": True,
    "cohort": 4,
    "margin": "2%",
    "lower_is_better": True,
    "control": "B",
    "method": "mixture",
    "alpha": 0.1,
    "horizon": 9,
    "min_looks": 2,
    "split": [["A", 1.0], ["B", 1.0]],
    "metrics": [{"value": ["orders"], "metric": "mean", "name": "Orders"}],
}
"""As version 1.0 writes it."""
WORLD = {
    "population": "growing",
    "outcome": "revenue",
    "means": {"A": 2, "B": 3},
    "sigma_user": 1,
    "sigma_noise": 4,
    "users": 60,
    "periods": 10,
    "split": {"A": 2, "B": 1},
    "weekday": 0.5,
    "novelty": 20,
}
STRATEGIES = [
    {"policy": "split", "method": "spending", "horizon": 8},
    {"policy": "split", "method": "iid", "delta": 0.3, "estimate_sigmas": True},
    {"policy": "split", "method": "growing", "sigma_user": 0.1, "sigma_noise": 1},
]


def test_the_pages_addresses():
    addresses = {"monitor", "new-analysis", "check", "static-population", "simulate", "plan"}
    assert addresses <= {page.address for page in PAGES}
    assert PAGES[0].address == "experiments"
    assert {"cohort", "shop", "null"} <= EXAMPLES.keys()


@pytest.mark.usefixtures("released_slopes")
def test_a_plan_means_what_it_did_as_a_file_and_as_keywords(home):
    log = shop_log(users=3000, arms="ABC")
    (home / "plan.json").write_text(json.dumps(PLAN))
    for result in (abcore.analyze(log, plan=home / "plan.json"), abcore.analyze(log, **PLAN)):
        declined = [each | {"covariate": "none"} for each in PLAN["metrics"]]
        assert result.to_dict()["plan"] == PLAN | {"metrics": declined}
        assert looks_of(result)[-1]["low"] == pytest.approx(
            -18.062675255810266
        )  # From version 1.0.


def test_a_spec_gives_the_runs_that_it_did():
    spec = {"seed": 7, "runs": 50, "alpha": 0.1, "world": WORLD, "strategy": STRATEGIES}
    assert abcore.simulate(spec).to_frame().mean_time.tolist() == pytest.approx([4.38, 4.84, 3.56])

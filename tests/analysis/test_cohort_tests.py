"""What Static population says of the paper's two tests."""

import math

import numpy as np
import pytest

import abcore
from abcore.analysis import paper
from abcore.report import cohort
from tests.support.logs import shop_log
from tests.support.results import analysis_of, codes
from tests.support.shops import Shop


def figure(cell):
    return float(cell.rpartition(" ")[2].replace(",", ""))


def by_hand(row):
    """Work a radius out from its printed row, by the page's two formulas."""
    (users,) = (cell for title, cell in row.items() if title.startswith("Users"))
    h = sum(1 / figure(each) for each in users.split(" / "))
    day, constant = int(row["At"].split()[1].rstrip(",")), figure(row["Constant"])
    between, within = figure(row["σr"]) ** 2, figure(row["σε"]) ** 2
    if row["Test"] == "Proposition 19":
        return math.sqrt(2 * (between + within / day) * h * math.log(2 / constant))
    noise = 2 * within * h * math.log(3 * math.log(max(day, 2)) ** 2 / constant) / day
    return math.sqrt(2 * between * h * math.log(2 / constant)) + math.sqrt(noise)


@pytest.mark.parametrize("arms", ["AB", "ABC"])
@pytest.mark.parametrize("horizon", [7, 30])
@pytest.mark.parametrize("metric", ["total", "per-period"])
def test_each_printed_radius_follows_from_its_own_row(arms, horizon, metric):
    log = shop_log(arms=arms, fixed=True, days=20, users=1500)
    tests = paper.cohort_tests(analysis_of(log, value="revenue", metric=metric, horizon=horizon), 1)
    rows = cohort.radius_rows(tests)
    assert len(rows) == (3 if horizon == 7 else 2)
    for row in rows:
        assert figure(row["Radius per day"]) == pytest.approx(by_hand(row), rel=0.005)
    assert figure(rows[0]["Constant"]) == 0.05 / (len(arms) - 1)
    assert tests.look == min(horizon, 20)


@pytest.mark.parametrize("falls", [False, True])
def test_regret_counts_the_worse_arm(falls):
    log = shop_log(fixed=True, users=4000, lift=1)
    log = log[(log.variant == "B") | (log.user_id.str[-1] < "3")]
    plan = {"value": "revenue", "horizon": 14, "lower_is_better": falls}
    tests = paper.cohort_tests(analysis_of(log, **plan), 1)
    worse = log[log.variant == ("B" if falls else "A")].user_id.nunique()
    assert tests.sizes.proposition19_regret == pytest.approx(tests.gap * worse * 14)


def test_users_who_act_once_do_not_fit_the_papers_model():
    log = Shop(users=100, who="once").draw(np.random.default_rng(0), 30).log()
    frozen = {"value": "revenue", "cohort": 10}
    earlier, later = paper.misfit(analysis_of(log, **frozen))
    assert (earlier, later) == (pytest.approx(0.4 / 10, rel=0.15), 0)
    assert "method_unproved" in codes(abcore.analyze(log, method="static", **frozen))


@pytest.mark.parametrize(
    "shop", [Shop(users=100), Shop(users=2000, who="pool"), Shop(users=8, buying=0.03)], ids=str
)
def test_users_who_go_on_fit_it(shop):
    for seed in range(3):
        log = shop.draw(np.random.default_rng(seed), 30).log()
        assert not paper.misfit(analysis_of(log, value="revenue", cohort=10))

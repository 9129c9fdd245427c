"""The verdict in words."""

import pytest

import abcore
from tests.support.logs import scripted, shop_log, written
from tests.support.results import codes


@pytest.mark.parametrize(
    ("paths", "plan", "words"),
    [
        ([[0, 0.2, 0]], {}, "B was ahead at period 2; no longer clear"),
        ([[0.2]], {"margin": 0.5}, "inside the margin"),
        ([[0.2], [0]], {}, "It also beats C"),
        ([[0, 0.3]], {"margin": 0.1}, "is withdrawn"),
        ([[0, 0]], {"horizon": 2}, "does not show that there is no effect"),
    ],
)
def test_the_verdict_says_what_it_does_not_mean(paths, plan, words):
    assert words in str(abcore.analyze(scripted(*paths), counts="cumulative", **plan).verdict)


def test_continue_says_how_much_longer():
    growing = abcore.analyze(scripted([0.03] * 5, users=0, growth=2000), counts="cumulative")
    assert growing.to_dict()["outlook"]["status"] == "reached"
    assert "the size of the current estimate would probably show within" in growing.verdict.reason
    small = abcore.analyze(shop_log(fixed=True, users=100), value="revenue", margin="1%")
    assert "too small" in small.verdict.reason
    assert small.verdict.headline == "Continue: more users are needed"


def test_buyers_only_is_said_in_the_verdict(home):
    log = shop_log(lift=1.5)
    buyers = log[log.revenue > 0]
    assert (
        "among users who appear in this log"
        in abcore.analyze(buyers, value="revenue").verdict.reason
    )
    assignments = written(log[["user_id", "variant"]].drop_duplicates(), home / "assigned.csv")
    assert "buyers_only" not in codes(
        abcore.analyze(buyers, value="revenue", assignments=assignments)
    )

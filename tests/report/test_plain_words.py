"""What a manager reads: one effect, plain words, the scorecard's bars and the brief."""

import re
import shlex
import tomllib

import pytest

import abcore
from abcore.report import text
from abcore.report.comparisons import bars_of, comparisons
from abcore.report.text import chat_summary
from tests.support.logs import shop_log
from tests.support.results import analysis_of
from tests.support.simulated import daily_summaries

LOG = shop_log(lift=0.8)
JARGON = re.compile(r"Hunter|Lan and|spending|\blooks?\b|\balpha\b|ruled out", re.IGNORECASE)
SCORECARD = [
    {"name": "Revenue", "role": "primary", "value": "revenue"},
    {"name": "Orders", "role": "guardrail", "value": "orders", "margin": "1%"},
]


def brief_of(result):
    page = result.to_html().partition('<div class="ab-brief">')[2].partition(">Scorecard<")[0]
    return " ".join(re.sub("<[^>]+>", " ", page).split())


def test_the_lift_of_the_stopping_day_is_not_quoted():
    result = abcore.analyze(daily_summaries([0.5] * 2 + [0.1] * 6), counts="by-period")
    assert result.verdict.reason.startswith(
        "B beat A on 2 March 2026. With all the data so far, the effect is +2.0% (confidence "
    )
    assert "+5.0%" not in result.verdict.reason


@pytest.mark.parametrize(
    "plan",
    [
        {},
        {"method": "spending"},
        {"time": "none"},
        {"horizon": 3, "alpha": 1e-8},
        {"end": "2026-03-04"},
    ],
    ids=str,
)
def test_the_summary_and_the_brief_need_no_statistics(plan):
    plan = {"value": "revenue", **plan}
    analysis, result = analysis_of(LOG, **plan), abcore.analyze(LOG, **plan)
    assert not JARGON.findall(chat_summary(analysis, "Shop"))
    assert not JARGON.findall(brief_of(result))
    assert "rror spending" in result.to_html()


def test_the_brief_has_the_decision_its_worth_the_risks_and_the_plan():
    brief = brief_of(abcore.analyze(LOG, metrics=SCORECARD, horizon=28, split="A=1,B=1"))
    assert "B is ahead, but the guardrail Orders is not shown safe" in brief
    assert re.search(r"Measured effect of B \+\d.* In Revenue", brief)
    assert re.search(r"Worth over the test \+[\d,]+ in revenue From \+[\d,]+ at worst", brief)
    assert "Guardrails, not shown safe: &#39;Orders&#39;" in brief
    assert "To run for 28 days. To split users 50/50" in brief
    assert "no record that this plan was made before the data" in brief


def test_the_primary_metric_has_its_given_name_for_people_and_its_label_for_programs():
    result = abcore.analyze(LOG, metrics=SCORECARD)
    assert "Revenue (primary)" in str(result)
    assert '<td data-name="Metric" class=""><b>Revenue</b>' in result.to_html()
    assert result.to_dict()["name"] == "Revenue"
    assert result.to_frame().metric[0] == "revenue per user"
    assert abcore.analyze(LOG, plan=result.to_dict()["plan"]).to_dict()["name"] == "Revenue"


def test_bars_share_a_zero_and_a_scale():
    found = comparisons(analysis_of(LOG, value="revenue", metrics=SCORECARD[1:]))
    revenue, orders = bars_of(found)
    assert revenue.high == 100
    assert 50 < revenue.low < revenue.estimate
    assert orders.low < 50 < orders.high
    assert (orders.high - 50) / 50 == pytest.approx(
        found[1].lift_ends.high / found[0].lift_ends.high, abs=1e-3
    )


def test_a_huge_band_is_cut_and_keeps_its_side():
    data = LOG.assign(huge=LOG.orders * (1 + 30 * (LOG.variant == "B")))
    metrics = [{"name": name, "value": name} for name in ("history", "huge")]
    analysis = analysis_of(data, value="orders", metrics=metrics, stratify="none")
    *_, huge = bars_of(comparisons(analysis))
    assert huge.is_cut_high
    assert 50 < huge.low < 100


def test_guesses_can_be_pasted_into_a_command_and_a_plan():
    guessed = {"value": "net sum", "tables.a b.c.user": 'the "id"', "tables.x.arm": "side"}
    flags, _, as_a_plan = text.guesses(guessed).split("\n", 2)
    assert shlex.split(flags) == ["Guessed:", "--value", "net sum"]
    assert tomllib.loads(as_a_plan) == {
        "tables": {"a b.c": {"user": 'the "id"'}, "x": {"arm": "side"}}
    }


def test_strategies_that_chance_cannot_tell_apart_share_the_lead():
    world = {"population": "iid", "users": 200, "means": {"A": 0, "B": 0.15}}
    strategies = [{"policy": "split", "method": each} for each in ("joint", "spending")]
    said = " ".join(
        str(abcore.simulate({"runs": 100, "world": world, "strategy": strategies})).split()
    )
    assert "Joint error spending and Error spending decided soonest, too close to tell" in said
    assert "Bounds" not in said

"""Guardrails."""

import numpy as np
import pytest

import abcore
from tests.support.logs import shop_log
from tests.support.results import codes, is_within
from tests.support.simulated import fresh_experiments


def guarded(harm, margin):
    log = shop_log(users=4000, lift=0.5)
    log["errors"] = np.random.default_rng(0).normal(10, 1, len(log)) + harm * (log.variant == "B")
    guardrail = {
        "name": "Errors",
        "role": "guardrail",
        "value": "errors",
        "metric": "mean",
        "margin": margin,
        "lower_is_better": True,
    }
    return abcore.analyze(
        log, value="revenue", metrics=[guardrail, {"name": "Orders", "value": "orders"}]
    )


@pytest.mark.parametrize(
    ("harm", "margin", "outcome", "status"),
    [
        (0, "3%", "ship", "safe"),
        (0, "0.1%", "continue", "not_shown_safe"),
        (1, 0.3, "keep_control", "broken"),
        (-1, 0.3, "ship", "safe"),
    ],
)
def test_a_guardrail_must_be_shown_safe(harm, margin, outcome, status):
    result = guarded(harm, margin)
    assert result.verdict.outcome == outcome
    assert result.to_dict()["metrics"][0]["comparisons"][0]["status"] == status
    assert outcome == "ship" or "Errors" in result.verdict.reason


def test_a_guardrail_broken_after_shipping_raises_an_alert():
    log = shop_log(users=4000, lift=2, fixed=True)
    log["errors"] = (
        5 + np.arange(len(log)) % 3 + 20 * ((log.variant == "B") & (log.timestamp > "2026-03-11"))
    )
    guardrail = {
        "name": "Errors",
        "role": "guardrail",
        "value": "errors",
        "metric": "mean",
        "margin": "10%",
        "lower_is_better": True,
    }
    result = abcore.analyze(log, value="revenue", metrics=[guardrail])
    assert result.verdict.outcome == "ship"
    assert result.verdict.still_supported is False
    assert "guardrail_broken" in codes(result)
    assert result.verdict.still_supported is False
    assert "guardrail_broken" in result.verdict.doubts


@pytest.mark.slow
@pytest.mark.parametrize("margin", [0.5, "5%"])
def test_a_guardrail_harmed_by_exactly_its_margin_ships_within_alpha(margin):
    plan = {
        "metrics": [
            {
                "name": "Speed",
                "role": "guardrail",
                "value": "speed",
                "metric": "mean",
                "margin": margin,
            }
        ]
    }
    harmed, unharmed = (
        np.mean([a.decision.outcome == "ship" for a in fresh_experiments(n, harm, **plan)])
        for n, harm in ((600, 0.5), (40, 0))
    )
    assert is_within(harmed, 600)
    assert unharmed > 0.9

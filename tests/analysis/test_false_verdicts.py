"""Under default settings, experiments with no effect get no more false verdicts than alpha allows.

Each case is simulated beside the treatment that fails it, and with an effect that must be found.
"""

from dataclasses import replace

import numpy as np
import pytest

from abcore.analysis.metric_results import Evaluator
from abcore.config.metric import Quantity
from abcore.config.plan import Plan
from abcore.config.spec import Spec
from abcore.core.timeline import DAY, Timeline
from abcore.ingest.rows.membership import Groups
from abcore.ingest.rows.scan import BLANK
from abcore.ingest.rows.users import EntryRules, resolve_users
from abcore.simulation.runner import contestants
from abcore.simulation.splits import simulate_looks, typical_looks
from tests.support.designs import Drawn, analysed, draw, names_a_winner
from tests.support.paired import Crowd
from tests.support.results import is_within

pytestmark = pytest.mark.slow

RUNS = 300
REVENUE = Quantity(("revenue",))


def dealt_again(seed, lift=0.0, *, users=20_000, days=7):
    """A split of 90/10, in which a row now and then draws its user's arm again.

    The more rows a user has, the likelier that is, so those seen in two arms are the heavy ones.
    """
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), 1 + rng.poisson(rng.lognormal(0, 1, users)))
    is_first, entry = np.diff(user, prepend=-1) > 0, rng.integers(DAY, size=users)
    time = entry[user] + ~is_first * rng.integers(1, (days - 1) * DAY, len(user))
    arm = (rng.random(users) < 0.1)[user]
    arm = np.where(~is_first & (rng.random(len(user)) < 0.03), rng.random(len(user)) < 0.1, arm)
    return {
        "key": user.astype(np.uint64),
        "row_hash": np.arange(len(user), dtype=np.uint64),
        "place": np.arange(len(user)),
        "arm": arm.astype(np.int16),
        "time": time,
        "m0": rng.exponential(1, len(user)) * (1 + lift * arm),
    }


def resolved(rows, **rules):
    """The users as reading finds them."""
    events, _ = resolve_users(
        EntryRules(
            arms=Groups(("A", "B"), np.array([0, 1, BLANK], np.int16)),
            labels={},
            slots={REVENUE: ("m0",)},
            grain="day",
            began=0,
            timezone="UTC",
            start=0,
            drop_duplicates={0: None},
            stacked=(),
            shared_keys=(),
            date_only=(),
            **rules,
        ),
        rows,
    )
    unused = dict.fromkeys(["cluster", "level", "shown_arm", "orders"])
    by_row = {"user": events.user, "time": events.time, "revenue": events.values[REVENUE]}
    return Drawn(arms=2, days=7, arm=events.arm, entry=events.entry, **by_row, **unused)


def test_users_who_are_dealt_again_name_no_false_winner():
    def rate(runs, lift=0.0, **rules):
        drawn = (resolved(dealt_again(seed, lift), **rules) for seed in range(runs))
        return np.mean([names_a_winner(analysed(each)) for each in drawn])

    assert is_within(rate(RUNS), RUNS)
    assert not is_within(rate(30, keeps_first_arm=False), 30)
    assert rate(30, lift=0.25) > 0.9


def test_a_ramp_too_small_to_be_seen_names_no_false_winner():
    def rate(runs, lift=0.0, **plan):
        ramp = {0: (54, 46), 6: (46, 54)}
        drawn = (draw(seed, ramp, users_a_day=150, lift=lift) for seed in range(runs))
        analyses = [analysed(each, **plan) for each in drawn]
        assert np.mean([bool(each.assignment.changed) for each in analyses]) < 0.35
        return np.mean(list(map(names_a_winner, analyses)))

    assert is_within(rate(RUNS), RUNS)
    assert not is_within(rate(RUNS, stratify="none"), RUNS)
    assert rate(30, lift=0.3) > 0.9


def test_periods_with_few_users_are_joined_and_lose_nobody():
    def compared(seed, **plan):
        return analysed(draw(seed, {0: (4, 1)}, users_a_day=8, days=28), **plan).primary.bands[1]

    joined, apart = ([compared(s, stratify=how) for s in range(RUNS)] for how in ("auto", "entry"))
    assert is_within(np.mean([(b.low > 0).any() or (b.high < 0).any() for b in joined]), RUNS)
    assert np.mean([band.contrast.users[:, -1].sum() for band in joined]) > 0.99 * 8 * 28
    assert np.mean([band.contrast.users[:, -1].sum() for band in apart]) < 0.9 * 8 * 28


def standings_of_ten(role, effect, *, listed=10, runs=2000):
    """Of ten independent metrics over 14 days, in a plan that has `listed` of them."""
    world = {"population": "iid", "users": 200, "periods": 14, "means": {"A": 1, "B": 1 + effect}}
    (split,) = contestants(Spec.read({"runs": 1, "world": world}))
    metric = {"value": "revenue", "metric": "mean", "role": role, "margin": 0.05}
    metrics = [metric | {"name": str(place)} for place in range(listed)]
    plan = Plan.parse({"horizon": 14, "metric": "mean", "metrics": metrics})
    evaluator = Evaluator.of(plan.further[0], plan, Timeline("period", 1, 14), 2)
    rng = np.random.default_rng(0)
    typical = typical_looks(split.sampler, rng, by_entry=False)
    for _ in range(10):
        looks = simulate_looks(split.sampler, rng, runs, with_within=False, by_entry=False)
        yield evaluator.evaluate(replace(looks, typical=typical), 0).standing


def share_with_any(flags):
    """Of the runs, those in which any metric has the flag on any day."""
    return np.any(list(flags), axis=(0, 1, 3)).mean()


def test_ten_further_metrics_share_alpha():
    def rate(effect, **more):
        return share_with_any(s.better | s.worse for s in standings_of_ten("info", effect, **more))

    assert is_within(rate(0), 2000)
    assert rate(0, listed=1, runs=200) > 0.25
    assert rate(0.15, runs=200) > 0.99


def test_ten_guardrails_share_the_chance_of_a_false_alarm_and_not_that_of_safety():
    def rate(effect, **more):
        return share_with_any(each.broken for each in standings_of_ten("guardrail", effect, **more))

    assert is_within(rate(-0.05), 2000, 0.025)
    assert rate(-0.05, listed=1, runs=200) > 0.12
    assert rate(-0.2, runs=200) > 0.99
    alone, among_ten = (next(standings_of_ten("guardrail", 0, listed=n, runs=200)) for n in (1, 10))
    assert alone.safe.any()
    assert (alone.safe == among_ten.safe).all()


@pytest.mark.parametrize("scale", [1, 0.1])
def test_the_band_of_a_median_that_moves_from_3_to_4_covers_that_move(scale):
    """Each arm's median is at the very edge of its tie, so both are often off by a whole step."""
    crowd = Crowd.of(400, 2000, lambda rng, users: np.ones(users, int))
    at_or_below_3 = np.where(crowd.is_treated, 0.499, 0.501)
    rating = scale * np.where(crowd.rng.random(len(crowd.user)) < at_or_below_3, 3.0, 4.0)
    bands = list(crowd.bands({"value": rating}, value="x", quantile=0.5))

    def missed(ends, truth):
        return np.mean(
            [(low > truth + 1e-9).any() or (high < truth - 1e-9).any() for low, high in ends]
        )

    assert is_within(missed([(band.low, band.high) for band in bands], scale), 400)
    assert is_within(missed([band.lift_band for band in bands], 1 / 3), 400)
    by_mover = [replace(band, width=replace(band.width, has_ties=False)) for band in bands]
    assert missed([(band.low, band.high) for band in by_mover], scale) > 0.3
    assert max(band.high[-1] - band.low[-1] for band in bands) <= 2 * scale + 1e-9


def test_values_without_ties_keep_the_narrower_band():
    crowd = Crowd.of(50, 300, lambda rng, users: np.ones(users, int))
    bands = crowd.bands({"value": crowd.rng.random(len(crowd.user))}, value="x", quantile=0.5)
    assert not any((band.width.has_ties & (band.closed == 0)).any() for band in bands)

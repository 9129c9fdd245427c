"""Simulated logs for tests. tests/data/shop.csv is simulated too."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

SHOP = Path(__file__).parent / "data" / "shop.csv"


def shop_log(seed=0, *, users=600, days=14, lift=0.0, arms="AB", fixed=False, start="2026-03-02"):
    """Users arrive over time and come back to buy skewed amounts. The last arm's amounts are higher by `lift`."""
    rng = np.random.default_rng(seed)
    entry = np.zeros(users, int) if fixed else rng.integers(days, size=users)
    arm, level = rng.integers(len(arms), size=users), rng.lognormal(0, 0.7, users)
    age = np.arange(days) - entry[:, None]
    user, day = np.nonzero((age == 0) | ((age > 0) & (rng.random((users, days)) < 0.4)))
    orders = rng.poisson(0.6, len(user))
    revenue = orders * level[user] * rng.lognormal(3, 0.6, len(user)) * (1 + lift * (arm[user] == len(arms) - 1))
    columns = {
        "user_id": [f"u{number}" for number in user],
        "variant": np.array(list(arms))[arm[user]],
        "timestamp": pd.Timestamp(start) + pd.to_timedelta(day * 86_400 + rng.integers(86_400, size=len(user)), "s"),
        "revenue": revenue.round(2),
        "orders": orders,
        "history": (level * rng.lognormal(0, 0.3, users))[user].round(3),
        "country": rng.choice(["DE", "FR", "US"], users)[user],
    }
    return pd.DataFrame(columns).sort_values("timestamp", ignore_index=True)


def written(log, path):
    log.to_csv(path, index=False)
    return path


def scripted(*paths, users=10_000, growth=0):
    """Cumulative summaries in which arms B, C, ... differ from a control at 10 by the given amounts; the sd is 1."""
    rows = [
        {"period": look, "arm": "ABCD"[arm], "count": users + growth * look, "mean": 10 + gap, "variance": 1.0}
        for arm, path in enumerate([[0] * len(paths[0]), *paths])
        for look, gap in enumerate(path, 1)
    ]
    return pd.DataFrame(rows)


def looks_of(result, arm=0):
    return result.to_dict()["comparisons"][arm]["looks"]


def codes(result):
    return {note.code for note in result.notes}


def assert_same_looks(left, right, count=None):
    a, b = (
        each.to_frame().drop(columns="metric").query(f"look <= {count or 9999}").reset_index(drop=True)
        for each in (left, right)
    )
    pd.testing.assert_frame_equal(a, b, rtol=1e-7, atol=1e-9, check_dtype=False)


def is_within(rate, runs, alpha=0.05):
    """False unless the count is one that an error of alpha gives at least one time in a hundred."""
    return binomtest(round(rate * runs), runs, alpha, alternative="greater").pvalue > 0.01

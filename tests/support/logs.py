"""Simulated logs for tests. The files in tests/data are simulated too."""

from pathlib import Path

import numpy as np
import pandas as pd

from abcore.config.spec import Spec
from abcore.simulation.examples import SimulatedLog
from abcore.simulation.runner import contestants

ROOT = Path(__file__).parent.parent.parent
SHOP = ROOT / "tests" / "data" / "shop.csv"
LOG = pd.read_csv(SHOP).sort_values("timestamp")
EARLY = LOG[LOG.timestamp < "2026-03-10"]
LATER = LOG[LOG.timestamp >= "2026-03-10"]
HOSTILE = (
    "=1+1 <img src=x onerror=alert(1)></script> **b** [x](http://127.0.0.1:9) <!channel> @here ```"
)


def shop_log(seed=0, *, users=600, days=14, lift=0.0, arms="AB", fixed=False, start="2026-03-02"):
    """Users arrive over time and come back to buy skewed amounts. The last arm has the `lift`."""
    rng = np.random.default_rng(seed)
    entry = np.zeros(users, int) if fixed else rng.integers(days, size=users)
    arm, level = rng.integers(len(arms), size=users), rng.lognormal(0, 0.7, users)
    age = np.arange(days) - entry[:, None]
    user, day = np.nonzero((age == 0) | ((age > 0) & (rng.random((users, days)) < 0.4)))
    orders = rng.poisson(0.6, len(user))
    factor = 1 + lift * (arm[user] == len(arms) - 1)
    revenue = orders * level[user] * rng.lognormal(3, 0.6, len(user)) * factor
    seconds = day * 86_400 + rng.integers(86_400, size=len(user))
    columns = {
        "user_id": [f"u{number}" for number in user],
        "variant": np.array(list(arms))[arm[user]],
        "timestamp": pd.Timestamp(start) + pd.to_timedelta(seconds, "s"),
        "revenue": revenue.round(2),
        "orders": orders,
        "history": (level * rng.lognormal(0, 0.3, users))[user].round(3),
        "country": rng.choice(["DE", "FR", "US"], users)[user],
    }
    return pd.DataFrame(columns).sort_values("timestamp", ignore_index=True)


WEEK = shop_log(users=300, days=8, start="2026-03-09").loc[:, "user_id":"revenue"]


def journeys(seed=0, *, users=300, days=8):
    """Each user views a page, and then does a few more things at random. Some share a moment."""
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), rng.integers(1, 12, users))
    is_first = np.diff(user, prepend=-1) > 0
    hours = rng.integers(24 * days, size=users)[user] + ~is_first * rng.geometric(0.02, len(user))
    columns = {
        "user_id": [f"u{number}" for number in user],
        "variant": np.array(["A", "B"])[rng.integers(2, size=users)][user],
        "event": np.where(is_first, "view", rng.choice(["cart", "address", "pay"], len(user))),
        "timestamp": pd.Timestamp("2026-03-02") + pd.to_timedelta(hours, "h"),
        "load_ms": rng.lognormal(6, 0.5, len(user)).round(),
        "device": rng.choice(["phone", "desktop"], users)[user],
    }
    return pd.DataFrame(columns)[hours < 24 * days].sort_values("timestamp", ignore_index=True)


def written(log, path):
    log.to_csv(path, index=False)
    return path


def one_row_each(control, arm):
    labels = ["A"] * len(control) + ["B"] * len(arm)
    return pd.DataFrame({"variant": labels, "value": np.r_[control, arm]})


def scripted(*paths, users=10_000, growth=0):
    """Cumulative summaries in which arms B, C, ... differ so from a control at 10. The sd is 1."""
    rows = []
    for arm, path in zip("ABCD", [[0] * len(paths[0]), *paths], strict=False):
        for look, gap in enumerate(path, 1):
            count = users + growth * look
            rows.append({"period": look, "arm": arm, "count": count, "mean": 10 + gap})
    return pd.DataFrame(rows).assign(variance=1.0)


def simulated_log(**world):
    (split,) = contestants(Spec.read({"runs": 1, "world": world}))
    return SimulatedLog.of(split, 0).table.to_pandas()

"""A simulated company's tables: exposures, orders, sessions and customers."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-03-02")
METRICS = [
    {"name": "Revenue", "role": "primary", "table": "orders", "value": "amount"},
    {
        "name": "Refunds",
        "role": "guardrail",
        "table": "orders",
        "event": "status=refunded",
        "margin": "50%",
    },
    {"name": "Gifts", "table": "orders", "event": "is_gift=true", "metric": "total"},
    {
        "name": "Orders a session",
        "table": "orders",
        "value": "none",
        "denominator_table": "sessions",
    },
]
ROLES = {
    "exposures": {"role": "assignments"},
    "orders": {},
    "sessions": {},
    "customers": {"role": "attributes"},
}


def company(seed=0, *, users=800, days=14, lift=0.4):
    """Times are UTC. A fifth of the customers are not in the checkout test, and some in another."""
    rng = np.random.default_rng(seed)
    ids = 1000 + np.arange(users)
    is_in, arm = rng.random(users) < 0.8, rng.integers(2, size=users)
    entry, appetite = rng.integers(days * 86_400, size=users), rng.gamma(3, 1 / 3, users)

    def moments(seconds):
        return START + pd.to_timedelta(seconds, "s")

    def exposures(name, who, arms):
        labels = np.array(["control", "new"])[arms[who]]
        columns = {"experiment": name, "variant": labels, "exposed_at": moments(entry[who])}
        return pd.DataFrame({"user_id": ids[who], **columns})

    visitor = np.repeat(np.arange(users), rng.poisson(days * 0.6 * appetite))
    seen = rng.integers(days * 86_400, size=len(visitor))
    is_treated = is_in[visitor] & (arm[visitor] == 1) & (seen >= entry[visitor])
    buys = rng.random(len(visitor)) < 0.35 * (1 + lift * is_treated)
    tables = {
        "exposures": pd.concat(
            [
                exposures("checkout", is_in, arm),
                exposures("search", rng.random(users) < 0.3, rng.integers(2, size=users)),
            ]
        ),
        "orders": pd.DataFrame(
            {
                "id": np.arange(buys.sum()),
                "user_id": ids[visitor[buys]],
                "created_at": moments(seen[buys]),
                "amount": rng.lognormal(3, 0.5, buys.sum()).round(2),
                "status": rng.choice(["paid", "refunded"], buys.sum(), p=[0.9, 0.1]),
                "is_gift": rng.random(buys.sum()) < 0.2,
            }
        ),
        "sessions": pd.DataFrame({"visitor_id": ids[visitor], "started_at": moments(seen)}),
        "customers": pd.DataFrame(
            {
                "id": ids,
                "country": rng.choice(["DE", "FR", "US"], users),
                "past_spend": (100 * appetite * rng.lognormal(0, 0.3, users)).round(2),
            }
        ),
    }
    return {name: frame.reset_index(drop=True) for name, frame in tables.items()}


def scorecard(source=lambda name: {}, **more):
    """The plan, with `source` giving each table's place."""
    tables = {name: own | source(name) for name, own in ROLES.items()}
    return {
        "horizon": 14,
        "where": "experiment=checkout",
        "tables": tables,
        "metrics": METRICS,
        **more,
    }


def as_sqlite(tables, path, if_exists="replace"):
    with closing(sqlite3.connect(path)) as connection:
        for name, frame in tables.items():
            flags = frame.select_dtypes(bool).columns
            spelt = frame.assign(**{flag: np.where(frame[flag], "true", "false") for flag in flags})
            spelt.to_sql(name, connection, index=False, if_exists=if_exists)
    return path


def until(tables, moment):
    """The tables as they stood then."""
    moment = pd.Timestamp(moment)
    times = {name: frame.select_dtypes("datetime") for name, frame in tables.items()}
    return {name: frame[(times[name] < moment).all(axis=1)] for name, frame in tables.items()}


def busy_company(seed=0, *, users=4000, experiments=3, share=0.06):
    """Its orders go back three months, and each of its experiments takes in few of its users.

    An experiment called "test 1" begins a day after "test 0".
    """
    rng = np.random.default_rng(seed)
    buyer = np.repeat(np.arange(users), rng.poisson(8 * rng.gamma(3, 1 / 3, users)))
    bought = rng.integers(-90 * 86_400, 14 * 86_400, len(buyer))
    orders = pd.DataFrame(
        {
            "user_id": 1000 + buyer,
            "created_at": START + pd.to_timedelta(bought, "s"),
            "amount": rng.lognormal(3, 0.5, len(buyer)).round(2),
        }
    )

    def exposures(number):
        who = rng.choice(users, int(share * users), replace=False)
        seconds = number * 86_400 + rng.integers(5 * 86_400, size=len(who))
        return pd.DataFrame(
            {
                "user_id": 1000 + who,
                "experiment": f"test {number}",
                "variant": rng.choice(["control", "new"], len(who)),
                "exposed_at": START + pd.to_timedelta(seconds, "s"),
            }
        )

    return {
        "orders": orders.sort_values("created_at", ignore_index=True),
        "exposures": pd.concat(map(exposures, range(experiments)), ignore_index=True),
    }


def busy_plan(number=0, orders=None, exposures=None, **source):
    tables = {
        "orders": source | (orders or {}),
        "exposures": {"role": "assignments", **source, **(exposures or {})},
    }
    return {"tables": tables, "table": "orders", "where": f"experiment=test {number}"}


def with_a_months_history(tables, number=0):
    """These are the days that a database is asked for."""
    orders = tables["orders"]
    return tables | {"orders": orders[orders.created_at >= START + pd.Timedelta(days=number - 30)]}

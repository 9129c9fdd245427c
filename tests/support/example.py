"""The simulated shop that the package ships as its example.

`python -m tests.support.example` writes its database.
"""

import tomllib

import numpy as np
import pandas as pd
import pytest

from tests.support.company import START, as_sqlite
from tests.support.logs import ROOT

FOLDER = ROOT / "abcore" / "example"
DAYS, DOLLARS_A_EURO = 14, 1.08


def shop(seed=0, *, visitors=2200, lift=0.4):
    """Visitors browse under an anonymous id, and must log in to buy. The new checkout sells more.

    Staff place many test orders, bots browse all day, and a few orders are sent twice.
    """
    rng = np.random.default_rng(seed)
    anonymous = np.array([f"v-{each:06x}" for each in rng.choice(2**24, visitors, replace=False)])
    customer = 5000 + rng.permutation(visitors)
    is_staff, is_bot = np.arange(visitors) < 12, np.arange(visitors) >= visitors - 6
    is_in, arm = rng.random(visitors) < 0.9, rng.integers(2, size=visitors)
    entry = rng.integers((DAYS - 2) * 86_400, size=visitors)
    appetite = np.select([is_bot, is_staff], [12, 6], rng.gamma(3, 1 / 3, visitors))
    country = rng.choice(["US", "DE", "FR"], visitors, p=[0.6, 0.25, 0.15])

    def moments(seconds):
        return START + pd.to_timedelta(seconds, "s")

    def exposures(name, who, arms):
        labels = np.array(["control", "new"])[arms[who]]
        columns = {"experiment": name, "variant": labels, "exposed_at": moments(entry[who])}
        return pd.DataFrame({"anonymous_id": anonymous[who], **columns})

    left = DAYS * 86_400 - entry
    again = np.repeat(np.arange(visitors), rng.poisson(0.5 * appetite * left / 86_400))
    who = np.concatenate([np.arange(visitors), again])
    seen = entry[who] + np.append(np.ones(visitors, int), rng.integers(1, left[again]))
    is_treated = is_in[who] & (arm[who] == 1)
    carts = ~is_bot[who] & (rng.random(len(who)) < 0.35 * (1 + lift / 2 * is_treated))
    carts &= seen < DAYS * 86_400 - 600
    buys = carts & (rng.random(len(who)) < 0.55 * (1 + lift / 2 * is_treated))
    device = rng.choice(["mobile", "desktop"], visitors, p=[0.6, 0.4])
    browser = np.where(is_bot, "HeadlessChrome", rng.choice(["Chrome", "Safari"], visitors))

    def activity(event, rows, delay):
        count, own = rows.sum(), who[rows]
        columns = {
            "anonymous_id": anonymous[own],
            "timestamp": moments(seen[rows] + delay),
            "event": event,
            "device": device[own],
            "browser": browser[own],
            "load_ms": rng.lognormal(5.8, 0.45, count).round().astype(int),
            "status": rng.choice([200, 404, 500, 503], count, p=[0.97, 0.01, 0.015, 0.005]),
        }
        return pd.DataFrame(columns)

    buyer, bought = who[buys], seen[buys] + 120
    price = rng.lognormal(3.4, 0.5, len(buyer)).round(2)
    orders = pd.DataFrame(
        {
            "order_id": 70_000 + np.argsort(np.argsort(bought)),
            "user_id": customer[buyer],
            "created_at": moments(bought),
            "amount": price,
        }
    )
    resent = orders[rng.random(len(orders)) < 0.02]
    in_euros = country[buyer] != "US"
    charges = pd.DataFrame(
        {
            "user_id": customer[buyer],
            "paid_at": moments(bought),
            "type": "charge",
            "amount": (price / np.where(in_euros, DOLLARS_A_EURO, 1)).round(2),
            "currency": np.where(in_euros, "EUR", "USD"),
        }
    )
    refunds = charges.assign(
        type="refund", paid_at=moments(bought + rng.integers(3600, 3 * 86_400, len(buyer)))
    )
    refunds = refunds[(rng.random(len(buyer)) < 0.1) & (refunds.paid_at < moments(DAYS * 86_400))]
    login = pd.Series(bought - 30).groupby(buyer).min()
    known = login.index.to_numpy()
    tables = {
        "exposures": pd.concat(
            [
                exposures("checkout", is_in, arm),
                exposures("search", rng.random(visitors) < 0.3, rng.integers(2, size=visitors)),
            ]
        ),
        "identities": pd.DataFrame(
            {
                "anonymous_id": anonymous[known],
                "user_id": customer[known],
                "logged_in_at": moments(login.to_numpy()),
            }
        ),
        "customers": pd.DataFrame(
            {
                "user_id": customer[known],
                "email": [
                    f"{customer[each]}@{'staff.' * int(is_staff[each])}example.com"
                    for each in known
                ],
            }
        ),
        "activity": pd.concat(
            [activity("view", np.ones(len(who), bool), 0), activity("add_to_cart", carts, 45)]
        ),
        "orders": pd.concat(
            [orders, resent.assign(created_at=resent.created_at + pd.Timedelta(seconds=4))]
        ),
        "payments": pd.concat([charges, refunds]),
    }
    return {name: _in_order(frame) for name, frame in tables.items()}


def library(source):
    """The shipped library for the checkout test, with `source` giving each table's place."""
    plan = tomllib.loads((FOLDER / "library.toml").read_text())
    for name, table in plan["tables"].items():
        del table["file"]
        table |= source(name)
    return plan | {"where": "experiment=checkout", "horizon": DAYS}


def by_pandas(tables):
    """Work out each of the library's metrics in each arm, without abcore."""
    anonymous_of = tables["identities"].set_index("user_id").anonymous_id
    customers, activity = tables["customers"], tables["activity"]
    staff = anonymous_of[customers.user_id[customers.email.str.contains("@staff.")]]
    bots = activity.anonymous_id[activity.browser == "HeadlessChrome"]
    users = tables["exposures"].query("experiment == 'checkout'").set_index("anonymous_id")
    users = users[~users.index.isin([*staff, *bots])]
    times = [
        frame.select_dtypes("datetime").max(axis=None) for frame in (activity, tables["payments"])
    ]
    followed = max(times) - users.exposed_at

    def since_entry(rows, time):
        if "anonymous_id" not in rows:
            rows = rows.assign(anonymous_id=rows.user_id.map(anonymous_of))
        rows = rows.join(users, on="anonymous_id", how="inner")
        return rows.assign(age=rows[time] - rows.exposed_at)[rows[time] >= rows.exposed_at]

    def per_user(values, who=True, otherwise=0):
        every = values.reindex(users.index).fillna(otherwise).astype(float)
        return every[who & every.notna()].groupby(users.variant).mean()

    activity = since_entry(activity, "timestamp")
    orders = since_entry(tables["orders"].drop_duplicates("order_id"), "created_at")
    payments = since_entry(tables["payments"], "paid_at")
    signed = payments.amount.where(payments.type == "charge", -payments.amount)
    dollars = signed * payments.currency.map({"USD": 1, "EUR": DOLLARS_A_EURO})
    first = orders.groupby("anonymous_id").age.min()
    day, hour = pd.Timedelta(days=1), pd.Timedelta(hours=1)
    mobile = activity[activity.device == "mobile"].groupby("variant").event.value_counts()
    returns = activity[(activity.age >= 7 * day) & (activity.age < 8 * day)]
    return {
        "Net revenue": per_user(dollars.groupby(payments.anonymous_id).sum()),
        "Conversion within 7 days": per_user(first < 7 * day, followed >= 7 * day),
        "Three or more orders": per_user(orders.groupby("anonymous_id").size() >= 3),
        "Active days": per_user(
            activity.timestamp.dt.date.groupby(activity.anonymous_id).nunique()
        ),
        "Add-to-cart rate on mobile": mobile[:, "add_to_cart"] / mobile[:, "view"],
        "Order value": orders.groupby("variant").amount.mean(),
        "Latency, 95th percentile": activity.groupby("variant").load_ms.agg(
            lambda each: np.quantile(each, 0.95, method="inverted_cdf")
        ),
        "Time to first purchase": per_user((first / hour).clip(upper=72), followed >= 3 * day, 72),
        "Error rate": (activity.status >= 500).groupby(activity.variant).mean(),
        "Day-7 retention": per_user(
            returns.groupby("anonymous_id").size() > 0, followed >= 8 * day
        ),
    }


def assert_equals_pandas(result, tables):
    found = result.to_dict()
    last = {
        each["name"]: each["comparisons"][0]["looks"][-1] for each in (found, *found["metrics"])
    }
    observed = {
        name: [look["observed_control"], look["observed_arm"]] for name, look in last.items()
    }
    expected = {
        name: by_arm[["control", "new"]].tolist() for name, by_arm in by_pandas(tables).items()
    }
    assert len(expected) == 10
    assert observed == {name: pytest.approx(both, rel=1e-9) for name, both in expected.items()}


def _in_order(frame):
    times = list(frame.select_dtypes("datetime")) or ["user_id"]
    return frame.sort_values(times, kind="stable", ignore_index=True)


if __name__ == "__main__":
    path = FOLDER / "simulated_shop.sqlite"
    path.unlink(missing_ok=True)
    as_sqlite(shop(), path)

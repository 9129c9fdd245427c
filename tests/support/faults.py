"""A simulated shop, healthy in several shapes and broken in several ways.

Each broken log knows the right levels, which are worked out from the shop before it was broken.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-03-02")
MINUTE, HOUR, DAY = (pd.Timedelta(1, unit) for unit in ("min", "h", "D"))


@dataclass
class Shop:
    users: pd.DataFrame
    orders: pd.DataFrame
    rng: np.random.Generator

    @property
    def assignments(self):
        return self.users[["user_id", "variant", "exposed_at"]]

    @property
    def sales(self):
        return self.orders[["user_id", "timestamp", "revenue"]]

    @property
    def log(self):
        """One table, with a row for each user's exposure and for each order."""
        visits = self.users.rename(columns={"exposed_at": "timestamp"}).assign(revenue=0.0)
        orders = self.sales.merge(self.users.drop(columns="exposed_at"))
        return pd.concat([visits, orders]).sort_values("timestamp", ignore_index=True)

    @property
    def one_row_each(self):
        users = self.users.rename(columns={"exposed_at": "timestamp"})
        return users.assign(revenue=self.totals().to_numpy())

    def totals(self):
        by_user = self.orders.groupby("user_id").revenue.sum()
        return by_user.reindex(self.users.user_id, fill_value=0.0)

    def levels(self, among=None):
        users = self.one_row_each
        return by_arm(users if among is None else users[np.asarray(among)], "revenue")

    def is_treated(self, rows):
        return rows.user_id.isin(self.users.user_id[self.users.variant == "treatment"]).to_numpy()

    def some(self, rows, share):
        return self.rng.random(len(rows)) < share


def by_arm(rows, column):
    return tuple(rows.groupby("variant")[column].mean()[["control", "treatment"]])


def _moments(days):
    return (START + pd.to_timedelta(days, "D")).floor("s")


def shop(seed=0, *, users=3000, days=14, lift=0.0, share=lambda day: 0.5):
    rng = np.random.default_rng(seed)
    entry = np.sort(rng.uniform(0, days - 0.1, users))
    is_treated = rng.random(users) < share(entry)
    people = pd.DataFrame(
        {
            "user_id": [f"u{each}" for each in rng.permutation(users)],
            "variant": np.where(is_treated, "treatment", "control"),
            "exposed_at": _moments(entry),
            "platform": rng.choice(["web", "ios", "android"], users, p=[0.5, 0.3, 0.2]),
            "country": rng.choice(["US", "DE", "FR", "CA", "BR"], users),
        }
    )
    buyer = np.repeat(
        np.arange(users), rng.poisson(rng.gamma(1, 0.6, users) * (1 + lift * is_treated))
    )
    soon = rng.random(len(buyer)) < 0.6
    wait = np.where(
        soon, rng.exponential(0.01, len(buyer)), rng.random(len(buyer)) * (days - entry[buyer])
    )
    orders = pd.DataFrame(
        {
            "user_id": people.user_id.to_numpy()[buyer],
            "timestamp": _moments(np.minimum(entry[buyer] + wait + 2e-5, days - 1e-4)),
            "revenue": rng.lognormal(3.5, 0.6, len(buyer)).round(2),
            "order_id": [f"o{each}" for each in range(len(buyer))],
            "category": rng.choice(["books", "toys", "food"], len(buyer), p=[0.5, 0.3, 0.2]),
        }
    )
    return Shop(people, orders.sort_values("timestamp", ignore_index=True), rng)


@dataclass
class Data:
    events: pd.DataFrame
    assignments: pd.DataFrame | None = None
    settings: dict = field(default_factory=dict)
    right: tuple | None = None
    """These are the control's and the treatment's levels, once the fault is mended."""
    answer: int = 0
    """This is the place of the mend that gives them."""

    def unnamed(self):
        """The same with c1, c2 and so on for each column that has no part in the plan."""
        known = {"user_id", "variant", "timestamp", "exposed_at", "revenue"}
        known |= {each for each in self.settings.values() if isinstance(each, str)}
        tables = [each for each in (self.events, self.assignments) if each is not None]
        others = dict.fromkeys(name for each in tables for name in each if name not in known)
        names = {name: f"c{place}" for place, name in enumerate(others, 1)}
        events, *assignments = (each.rename(columns=names) for each in tables)
        return Data(events, next(iter(assignments), None), self.settings, self.right, self.answer)

    def until(self, moment):
        assignments = self.assignments
        if assignments is not None:
            assignments = assignments[assignments.exposed_at < moment]
        return Data(self.events[self.events.timestamp < moment], assignments, self.settings)


# Logs that have two readings.


def long_table(own):
    rows = own.one_row_each[["user_id", "variant", "timestamp"]]
    figures = {"spend": own.totals().to_numpy(), "views": 1 + own.rng.poisson(4, len(rows))}
    long = pd.concat(rows.assign(measure=name, figure=each) for name, each in figures.items())
    return Data(long, settings={"value": "figure"}, right=own.levels())


def repeated_key(own):
    lines = own.orders.loc[own.orders.index.repeat(1 + own.rng.poisson(1, len(own.orders)))]
    lines = lines.assign(category=own.rng.integers(0, 10**6, len(lines)))
    return Data(lines, own.assignments, right=own.levels())


def users_total(own):
    users = own.one_row_each
    rows = users.loc[users.index.repeat(1 + own.rng.poisson(1, len(users)))]
    later = rows.groupby("user_id").cumcount() * MINUTE
    return Data(rows.assign(timestamp=rows.timestamp + later), right=own.levels())


def running_total(own):
    log = own.log
    return Data(log.assign(revenue=log.groupby("user_id").revenue.cumsum()), right=own.levels())


def total_or_mean(own):
    users = own.users.rename(columns={"exposed_at": "timestamp"})
    rows = users.loc[users.index.repeat(1 + own.rng.poisson(2 + own.is_treated(users)))]
    figure = own.rng.gamma(9, 90 - 9 * own.is_treated(rows)).round()
    rows = rows.assign(
        timestamp=rows.timestamp + rows.groupby("user_id").cumcount() * MINUTE, figure=figure
    )
    means = rows.groupby(["user_id", "variant"]).figure.mean().reset_index()
    return Data(rows, settings={"value": "figure"}, right=by_arm(means, "figure"))


def refunds(own):
    orders = own.sales.assign(kind="sale")
    back = orders[own.some(orders, 0.1)].assign(kind="refund")
    events = pd.concat([orders, back.assign(timestamp=back.timestamp + MINUTE)])
    net = Shop(own.users, orders.drop(back.index), own.rng).levels()
    return Data(events, own.assignments, right=net, answer=1)


def failed_orders(own):
    orders = own.sales.assign(status="paid")
    failed = orders[own.some(orders, 0.02 + 0.6 * own.is_treated(orders))]
    failed = failed.assign(status="failed", revenue=failed.revenue + 1)
    return Data(pd.concat([orders, failed]), own.assignments, right=own.levels())


def a_kind_of_its_own(own):
    orders = own.orders.drop(columns="order_id")
    extra = orders[own.is_treated(orders) & own.some(orders, 0.7)]
    extra = extra.assign(category="trial", revenue=extra.revenue + 1)
    return Data(pd.concat([orders, extra]), own.assignments, right=own.levels())


def two_times(own):
    earlier = own.sales[own.some(own.sales, 0.5)]
    both = Shop(
        own.users,
        pd.concat([own.sales, earlier.assign(timestamp=earlier.timestamp - 15 * DAY)]),
        own.rng,
    )
    log = both.log.merge(own.users[["user_id", "exposed_at"]]).rename(
        columns={"exposed_at": "joined"}
    )
    return Data(log, right=own.levels())


def restart(own):
    second = own.one_row_each.assign(phase=2)
    first = second[own.some(second, 0.3)].assign(phase=1, revenue=0.0)
    again = own.rng.choice(["control", "treatment"], len(first))
    first = first.assign(variant=again, timestamp=first.timestamp - 14 * DAY)
    return Data(pd.concat([first, second]), right=own.levels(), answer=1)


def totals_by_arm(own):
    users = own.one_row_each
    days = users.groupby([users.timestamp.dt.floor("D"), "variant"]).revenue
    return Data(days.agg(visitors="size", revenue="sum").reset_index(), right=own.levels())


# Logs whose comparison is unfair.


def bots(own):
    users = own.one_row_each.assign(is_bot=False)
    robots = users[:300].assign(
        user_id=lambda rows: "b" + rows.user_id, variant="control", is_bot=True
    )
    robots = robots.assign(timestamp=own.rng.choice(users.timestamp, 300), revenue=0.0)
    return Data(pd.concat([users, robots]), right=own.levels())


def lost_exposures(own):
    users = own.users
    is_hit = (users.platform == "android") & (users.exposed_at >= START + 5 * DAY)
    kept = users[~(is_hit & own.is_treated(users) & own.some(users, 0.9))]
    return Data(own.sales, kept, right=own.levels(users.platform != "android"))


def rolled_out(own):
    users = own.one_row_each
    moved = users.assign(variant=users.variant.where(users.country != "CA", "treatment"))
    return Data(moved, right=own.levels(users.country != "CA"))


def late_exposure(own):
    users = own.assignments
    late = users.assign(exposed_at=users.exposed_at + MINUTE * (9 * own.is_treated(users)))
    return Data(own.sales, late, right=own.levels())


def shifted_clock(own):
    zoned = own.assignments.assign(
        exposed_at=own.users.exposed_at.dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    )
    return Data(
        own.sales.assign(timestamp=own.sales.timestamp - 5 * HOUR), zoned, right=own.levels()
    )


def exposures_on_indian_time(own):
    local = own.assignments.assign(exposed_at=own.users.exposed_at + 5.5 * HOUR)
    zoned = own.sales.assign(timestamp=own.sales.timestamp.dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    return Data(zoned, local, right=own.levels())


def outage(own):
    users = own.one_row_each
    is_hit = users.timestamp.between(START + 6 * DAY, START + 8 * DAY, inclusive="left")
    lost = users.assign(revenue=users.revenue.mask(is_hit & own.is_treated(users), 0))
    return Data(lost, right=own.levels(~is_hit))


def other_unit(own):
    log = own.log
    is_hit = own.is_treated(log) & (log.platform == "ios")
    return Data(log.assign(revenue=log.revenue * np.where(is_hit, 100, 1)), right=own.levels())


def other_unit_without_the_arm(own):
    """No expression can tell these rows, but who bought at all is the same in any unit."""
    cents = own.sales.revenue * np.where(own.is_treated(own.sales), 100, 1)
    buyers = own.users.assign(bought=own.totals().to_numpy() > 0)
    return Data(own.sales.assign(revenue=cents), own.assignments, right=by_arm(buyers, "bought"))


def smaller_unit(own):
    log = own.log
    is_hit = own.is_treated(log) & (log.platform == "ios")
    return Data(log.assign(revenue=log.revenue / np.where(is_hit, 100, 1)), right=own.levels())


def outages_that_end_within_days(own):
    users = own.one_row_each
    hours = (users.timestamp - START) / HOUR
    is_hit = (hours.between(50, 94) | hours.between(222, 260)) & own.is_treated(users)
    kept = ~(hours // 24).isin([2, 3, 9, 10])
    return Data(users.assign(revenue=users.revenue.mask(is_hit, 0)), right=own.levels(kept))


def blanks_in_one_arm(own):
    is_hit = own.is_treated(own.sales) & own.some(own.sales, 0.2)
    return Data(own.sales.assign(revenue=own.sales.revenue.mask(is_hit)), own.assignments)


def uneven_losses(own):
    is_hit = own.is_treated(own.sales) & own.some(own.sales, 0.2)
    spoilt = own.sales.assign(revenue=own.sales.revenue.astype(str).mask(is_hit, "ERR"))
    return Data(spoilt, own.assignments, {"skip_bad_rows": True})


def switchback(own):
    users = own.one_row_each
    is_on = own.some(range(14 * 48), 0.5)[(users.timestamp - START) // (30 * MINUTE)]
    return Data(users.assign(variant=np.where(is_on, "treatment", "control")))


def small_orders(own):
    treated = own.users[own.is_treated(own.users) & own.some(own.users, 0.25)]
    small = pd.DataFrame(
        {"user_id": treated.user_id, "timestamp": treated.exposed_at, "revenue": 9.0}
    )
    more = Shop(own.users, pd.concat([own.sales, small]), own.rng)
    return Data(more.sales, own.assignments, {"metric": "mean"}, more.levels())


QUESTIONS = [
    ("long_table", long_table),
    ("repeated_key", repeated_key),
    ("users_total", users_total),
    ("running_total", running_total),
    ("total_or_mean", total_or_mean),
    ("mixed_rows", refunds),
    ("mixed_rows", failed_orders),
    ("mixed_rows", a_kind_of_its_own),
    ("two_times", two_times),
    ("restart", restart),
    ("totals_by_arm", totals_by_arm),
]
STOPS = [
    ("uneven_segment", bots),
    ("uneven_segment", lost_exposures),
    ("uneven_segment", rolled_out),
    ("late_exposure", late_exposure),
    ("shifted_clock", shifted_clock),
    ("outage", outage),
    ("other_unit", other_unit),
    ("uneven_losses", uneven_losses),
    ("other_unit", smaller_unit),
    ("outage", outages_that_end_within_days),
    ("uneven_losses", blanks_in_one_arm),
    ("switchback", switchback),
    ("shifted_clock", exposures_on_indian_time),
    ("other_unit", other_unit_without_the_arm),
]


# Healthy logs, each of which looks somewhat like a broken one.


def orders_beside_attributes(**world):
    own = shop(**world)
    return Data(own.orders, own.users)


def event_log(**world):
    log = shop(**world).log
    received = log.timestamp + MINUTE
    return Data(
        log.assign(page=np.where(log.revenue > 0, "checkout", "home"), received_at=received)
    )


def outcome_beside_the_metric(**world):
    own = shop(**world)
    users = own.one_row_each
    used_widget = own.is_treated(users) & own.some(users, 0.3)
    users = users.assign(receipt=np.where(users.revenue > 0, "sent", "none"), widget=used_widget)
    return Data(users.assign(layout=np.where(own.is_treated(users), "new", "old")))


def ramp_with_app_versions(**world):
    own = shop(**world, share=lambda day: np.select([day < 7, day < 14], [0.1, 0.25], 0.5))
    week = (own.users.exposed_at - START) // (7 * DAY) + own.some(own.users, 0.3)
    return Data(own.orders, own.users.assign(app_version="v" + week.astype(str)))


def history_and_wholesale(**world):
    own = shop(**world)
    past = own.orders[own.some(own.orders, 0.7)]
    past = past.assign(timestamp=past.timestamp - own.rng.integers(60, 40_000, len(past)) * MINUTE)
    orders = pd.concat([own.orders, past.assign(revenue=past.revenue[::-1].to_numpy())])
    orders = orders.drop(columns="order_id")
    return Data(
        orders.assign(revenue=orders.revenue * np.where(own.some(orders, 0.01), 50, 1)), own.users
    )


def one_price_closed_on_sundays(**world):
    own = shop(**world, share=lambda day: 0.1)
    orders = own.orders[own.orders.timestamp.dt.day_of_week != 6]
    session = orders.user_id + orders.timestamp.dt.strftime("-%j")
    settings = {"split": "control=9,treatment=1"}
    return Data(orders.assign(revenue=9.99, session=session), own.users, settings)


def mean_load_time(**world):
    own = shop(**world | {"lift": 0})
    rows = own.log.drop(columns="revenue")
    load = own.rng.gamma(4, 200 / (1 + world["lift"] * own.is_treated(rows))).round()
    return Data(rows.assign(load_ms=load), settings={"value": "load_ms", "metric": "mean"})


def order_value(**world):
    own = shop(**world | {"lift": 0})
    revenue = own.orders.revenue * (1 + world["lift"] * own.is_treated(own.orders))
    settings = {"value": "revenue", "denominator": "order_id=*"}
    return Data(own.orders.assign(revenue=revenue), own.users, settings)


HEALTHY = [
    orders_beside_attributes,
    event_log,
    outcome_beside_the_metric,
    ramp_with_app_versions,
    history_and_wholesale,
    one_price_closed_on_sundays,
    mean_load_time,
    order_value,
]

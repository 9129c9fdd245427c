"""When the clocks change, events are still ordered, and windows measured, by instants."""

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore.core.timeline import clock_of
from abcore.ingest import times
from abcore.ingest.cells import Cell, literal
from abcore.ingest.sources.workspace import Workspace
from tests.support.results import left_out, looks_of

CHANGES = {
    "America/New_York": "2025-11-02 06:00",
    "Europe/London": "2025-10-26 01:00",
    "Atlantic/Azores": "2025-10-26 01:00",
    "America/Santiago": "2025-09-07 04:00",
}
SPELLINGS = {
    "offsets": lambda times, zone: times.dt.tz_convert(zone).map(pd.Timestamp.isoformat),
    "epoch": lambda times, zone: times.dt.as_unit("s").astype(int),
    "typed": lambda times, zone: times,
}


def around(change):
    """Users enter within two hours of the change, and order just before, after or a day after."""
    rng = np.random.default_rng(0)
    entry = pd.Timestamp(change, tz="UTC") + pd.to_timedelta(rng.integers(-7200, 7200, 600), "s")
    users = pd.DataFrame({"user_id": range(600), "variant": list("AB") * 300, "exposed_at": entry})
    wait = rng.integers(-3600, 3600, 600) + 86_400 * rng.integers(2, size=600)
    orders = users[["user_id"]].assign(
        timestamp=entry + pd.to_timedelta(wait, "s"), revenue=rng.integers(1, 99, 600)
    )
    return users, orders, wait


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("zone", CHANGES)
def test_orders_count_from_the_instant_of_exposure_for_exactly_24_hours(zone, spelling):
    users, orders, wait = around(CHANGES[zone])
    result = abcore.analyze(
        orders.assign(timestamp=SPELLINGS[spelling](orders.timestamp, zone)),
        assignments=users.assign(exposed_at=SPELLINGS[spelling](users.exposed_at, zone)),
        timezone=zone,
        window="24h",
    )
    means = orders.revenue.where((wait >= 0) & (wait < 86_400), 0).groupby(users.variant).mean()
    last = looks_of(result)[-1]
    assert [last["observed_control"], last["observed_arm"]] == pytest.approx(means.tolist())
    assert left_out(result) == {"before_exposure": (wait < 0).sum()}
    days = users.exposed_at.dt.tz_convert(zone).dt.date
    first = looks_of(result)[0]
    assert first["period"] == str(days.min())
    assert first["users_control"] + first["users_arm"] == (days == days.min()).sum()


@pytest.mark.parametrize("zone", [*CHANGES, "Australia/Lord_Howe", "Asia/Kathmandu", "UTC"])
def test_the_clock_agrees_with_pandas(zone):
    instants = pd.date_range("2024-01-01", "2025-12-31", freq="25min", tz="UTC", unit="us")
    ticks = clock_of(zone).ticks(instants.asi8)
    assert (ticks == instants.tz_convert(zone).tz_localize(None).asi8).all()
    back = clock_of(zone).instants(ticks)
    assert (clock_of(zone).ticks(back) == ticks).all()
    assert (back <= instants.asi8).all()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("2026-03-02T13:00:00Z", "2026-03-02 14:00:00"),
        ("2026-03-02 13:00:00.25+00", "2026-03-02 14:00:00.25"),
        ("2026-03-02 01:00:00 PM Z", "2026-03-02 14:00:00"),
        ("2026-03-02 14:00:00 CET+00", "2026-03-02 14:00:00"),
        ("2026-03-02 13:00:61Z", None),
    ],
)
def test_an_instant_in_utc_is_told_from_its_look_alikes(written, expected):
    sql = times.ticks(Cell(literal(written)), times.DATES, "Europe/Paris")
    ((ticks,),) = Workspace().cursor().execute(f"SELECT {sql}").fetchall()
    assert ticks == (expected and pd.Timestamp(expected).value // 1000)

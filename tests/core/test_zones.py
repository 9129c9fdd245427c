"""Days fall alike in Python and DuckDB, whatever rules the system has."""

import zoneinfo
from datetime import UTC, datetime
from importlib.resources import files

import pytest

import abcore
from abcore.core import timeline
from tests.support.logs import WEEK
from tests.support.results import assert_same_looks, refused


@pytest.fixture
def odd_rules(home):
    """A system on which Tokyo, and a zone that DuckDB lacks, keep the clock of Los Angeles."""
    rules = files("tzdata.zoneinfo.America").joinpath("Los_Angeles").read_bytes()
    (folder := home / "zones" / "Asia").mkdir(parents=True)
    for name in ("Tokyo", "Nowhere"):
        (folder / name).write_bytes(rules)
    zoneinfo.reset_tzpath([str(folder.parent)])
    zoneinfo.ZoneInfo.clear_cache()
    yield
    zoneinfo.reset_tzpath()
    zoneinfo.ZoneInfo.clear_cache()


def test_an_instant_in_a_plan_falls_where_the_rows_do(odd_rules):
    log = WEEK.assign(timestamp=WEEK.timestamp.dt.tz_localize("UTC"))
    end = log.timestamp.quantile(0.7).floor("h")
    cut = abcore.analyze(log, timezone="Asia/Tokyo", end=end.isoformat())
    assert_same_looks(cut, abcore.analyze(log[log.timestamp <= end], timezone="Asia/Tokyo"))


@pytest.mark.parametrize(
    ("zone", "utc", "local"),
    [
        ("Asia/Tokyo", "2026-03-01 15:00", "2026-03-02 00:00"),
        ("Europe/Paris", "2026-03-29 00:59:59", "2026-03-29 01:59:59"),
        ("Europe/Paris", "2026-03-29 01:00", "2026-03-29 03:00"),
        ("Asia/Almaty", "2026-01-01 19:00", "2026-01-02 00:00"),
    ],
)
def test_the_clock_of_a_zone(odd_rules, zone, utc, local):
    ticks = timeline.ticks_of(datetime.fromisoformat(utc).replace(tzinfo=UTC), zone)
    assert timeline.moment_of(ticks) == datetime.fromisoformat(local)


def test_a_zone_that_only_the_system_knows_is_refused(odd_rules):
    with refused("bad_setting"):
        abcore.analyze(WEEK, timezone="Asia/Nowhere")

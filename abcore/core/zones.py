"""Time zones, by DuckDB's own rules.

DuckDB puts the rows on their days. The system's rules may be older or newer than its own, and would
then end a day, or a plan's window, at another moment.
"""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MINUTE = timedelta(minutes=1)
_DAY = 86_400 * 10**6
_DAYS_OF_CHANGES = 130 * 365
_AHEAD = "epoch_us(timezone($2, timezone('UTC', make_timestamp(utc)))) - utc"


def offset_at(moment: datetime, zone: str) -> timedelta:
    """Give the time by which the zone's clock is ahead of UTC."""
    return timedelta(0) if zone == "UTC" else _offset((moment - _EPOCH) // _MINUTE, zone)


def require_known(zone: str) -> None:
    """Raises ValueError for a zone that DuckDB lacks."""
    offset_at(_EPOCH, zone)


def zone_ahead_by(hours: float, moment: datetime) -> str | None:
    """Name a zone whose clock is then so far ahead of UTC, and keeps so all year if one does."""
    if hours % 1 == 0:
        return f"Etc/GMT{-hours:+.0f}"  # These zones' signs are the reverse of the usual ones.
    ahead, seasons = timedelta(hours=hours), (moment, moment + timedelta(days=182))
    fits = {
        name: [each.astimezone(ZoneInfo(name)).utcoffset() == ahead for each in seasons]
        for name in sorted(available_timezones())
    }
    best = max(fits, key=fits.__getitem__)
    return best if fits[best][0] else None


@lru_cache(maxsize=256)
def _offset(minute: int, zone: str) -> timedelta:
    query = f"SELECT {_AHEAD} FROM (SELECT CAST($1 AS BIGINT) AS utc)"
    ((ahead,),) = _asked(query, minute * 60 * 10**6, zone)
    return timedelta(microseconds=ahead)


def changes_of(zone: str) -> list[tuple[int, int]]:
    """The start of 1970 and each later change of the clocks, with the offset from then on.

    Both are in microseconds. A day whose two ends differ is searched by quarters of an hour, which
    is when clocks are changed.
    """
    query = f"""
        WITH days AS (SELECT utc, {_AHEAD} AS ahead FROM range(0, $1, {_DAY}) AS days(utc)),
        changing AS (
            SELECT utc AS midnight FROM days
            QUALIFY ahead <> lead(ahead) OVER (ORDER BY utc) OR utc = 0),
        quarters AS (
            SELECT midnight + step AS utc
            FROM changing, range(0, {_DAY + 1}, {_DAY // 96}) AS steps(step))
        SELECT utc, {_AHEAD} AS ahead FROM quarters
        QUALIFY ahead IS DISTINCT FROM lag(ahead) OVER (ORDER BY utc) ORDER BY utc"""
    return _asked(query, _DAYS_OF_CHANGES * _DAY, zone)


def _asked(query: str, number: int, zone: str) -> list[Any]:
    import duckdb

    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with duckdb.connect(config={**settings, "threads": 1}) as connection:
            return connection.execute(query, [number, zone]).fetchall()
    except duckdb.Error:
        raise ValueError(zone) from None

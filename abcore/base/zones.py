"""Time zones, by DuckDB's own rules.

DuckDB puts the rows on their days. The system's rules may be older or newer than its own, and would
then end a day, or a plan's window, at another moment.
"""

from datetime import UTC, datetime, timedelta
from functools import lru_cache

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MINUTE = timedelta(minutes=1)


def offset_at(moment: datetime, zone: str) -> timedelta:
    """How far the zone's clock is ahead of UTC."""
    return timedelta(0) if zone == "UTC" else _offset((moment - _EPOCH) // _MINUTE, zone)


def require_known(zone: str) -> None:
    """Raises ValueError for a zone that DuckDB lacks."""
    offset_at(_EPOCH, zone)


@lru_cache(maxsize=256)
def _offset(minute: int, zone: str) -> timedelta:
    import duckdb

    utc = minute * 60 * 10**6
    query = "SELECT epoch_us(timezone($2, timezone('UTC', make_timestamp(CAST($1 AS BIGINT)))))"
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with duckdb.connect(config={**settings, "threads": 1}) as connection:
            ((local,),) = connection.execute(query, [utc, zone]).fetchall()
    except duckdb.Error:
        raise ValueError(zone) from None
    return timedelta(microseconds=local - utc)

"""How people and trackers write times, as SQL for ticks. A new spelling is one more row here."""

import re
from typing import NamedTuple

from abcore.core.timeline import DAY, SECOND
from abcore.ingest.cells import Cell, bound, literal

DATES = "dates"
YEARLESS = "dates without a year"
NUMBERED = "numbered periods"
_EXCEL = "Excel dates"


class _Count(NamedTuple):
    """A number's size tells what it counts."""

    least: float
    most: float
    ticks: float
    is_instant: bool
    """This is true of a count from a moment in UTC, and false of one on the wall clock."""


_COUNTS = {
    NUMBERED: _Count(-2e4, 2e4, SECOND, is_instant=False),
    _EXCEL: _Count(2e4, 8e4, DAY, is_instant=False),
    "epoch seconds": _Count(1e8, 1e10, SECOND, is_instant=True),
    "epoch milliseconds": _Count(1e11, 1e13, 1000, is_instant=True),
    "epoch microseconds": _Count(1e14, 1e16, 1, is_instant=True),
    "epoch nanoseconds": _Count(1e17, 9e18, 0.001, is_instant=True),
}
KINDS = (DATES, *_COUNTS, YEARLESS)
EARLIEST, LATEST = -3 * 10**16, 2 * 10**17
"""About the years 1000 and 8000. A time beyond them is unreadable."""
_EXCEL_EPOCH = 25569

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
SLASHED = r"\d{1,2}[-/]\d{1,2}[-/](\d{2}|\d{4})"
# Separators are spaces by the time the formats apply. Two-digit years come first, as %Y would
# take 26 for the year 26.
_DAY_FIRST = ["%d %m %y", "%d %m %Y"]
_MONTH_FIRST = ["%m %d %y", "%m %d %Y"]
_WITHOUT_YEAR = ["%Y %b %d", "%Y %B %d", "%Y %d %b", "%Y %d %B"]
_DAYS = (
    (r"\d{4}[-/. ]+\d{1,2}[-/. ]+\d{1,2}\.?", ["%Y %m %d"]),
    (r"\d{8}", ["%Y%m%d"]),
    (r"\d{1,2}\. ?\d{1,2}\. ?(\d{2}|\d{4})", _DAY_FIRST),
    (r"\d{4}\W+[a-z]+\W+\d{1,2}", ["%Y %b %d", "%Y %B %d"]),
    (r"\d{1,2}\w*\W+[a-z]+\W+\d+", ["%d %b %y", "%d %b %Y", "%d %B %y", "%d %B %Y"]),
    (r"[a-z]+\W+\d{1,2}\w*\W+\d+", ["%b %d %y", "%b %d %Y", "%B %d %y", "%B %d %Y"]),
)
# Stamps whose clock does not stand apart at the end. A final Z makes one an instant.
_STAMPS = {
    r"\d{14}": "%Y%m%d%H%M%S",
    r"\d{8}T\d{6}Z?": "%Y%m%dT%H%M%S",
    r"[A-Za-z]{3} [A-Za-z]{3} +\d+ [\d:]{8} \d{4}": "%a %b %d %H:%M:%S %Y",
    r"\d\d[A-Za-z]{3}\d{4}:[\d:]{8}": "%d%b%Y:%H:%M:%S",
    r"\d\d[A-Za-z]{3}\d{4}": "%d%b%Y",
}
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_WEEKDAY = rf"^(?:{'|'.join(WEEKDAYS)})[a-z]*\.?,? +"
_CLOCK = (
    r"^(.*?)(?:(?:,? at |[ t,_]+)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?"
    rf" ?({'|'.join(_ZONES)})? ?(?:([+-])(\d{{1,2}}):?(\d\d)?)?(?: \(.*\))?)?$"
)
_CLOCK_PARTS = ["day", "hour", "minute", "second", "half", "zone", "sign", "hours", "minutes"]
_USUAL_CLOCKS = {
    "": "",
    " 00:00": " %H:%M",
    " 00:00:00": " %H:%M:%S",
    "T00:00:00": "T%H:%M:%S",
    "T00:00:00Z": "T%H:%M:%SZ",
    "T00:00:00.000Z": "T%H:%M:%S.%gZ",
}
_ISO = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?"


def ticks(
    cell: Cell,
    kind: str,
    timezone: str,
    *,
    order: str | None = None,
    start: str = "2000-01-01",
    example: str = "",
) -> str:
    """Give SQL for the cell's time, or NULL. Dates without a year fall in the twelve months from
    `start`. Cells that are written like `example` are read soonest.
    """
    if cell.kind == "naive time":
        return f"epoch_us(CAST({cell.sql} AS TIMESTAMP))"
    if cell.kind == "instant":
        return from_utc(f"epoch_us(CAST({cell.sql} AS TIMESTAMPTZ))", timezone)
    if kind == DATES:
        usual = _written_like(example, cell.text, order, timezone)
        return f"epoch_us(coalesce({usual}, {_dated(cell.text, order, timezone)}))"
    if kind == YEARLESS:
        years = f"{int(start[:4]) - 2000} + CAST(y < TIMESTAMP '2000{start[4:]}' AS INTEGER)"
        return f"epoch_us({bound(yearless(cell.text, timezone), 'y', f'y + to_years({years})')})"
    return _counted(cell, kind, timezone)


def is_usable(ticks: str) -> str:
    """Give SQL for whether some ticks are those of a real time."""
    return f"{ticks} BETWEEN {EARLIEST} AND {LATEST}"


def from_utc(utc_ticks: str, timezone: str) -> str:
    return f"epoch_us({_local(f'make_timestamp({utc_ticks})', timezone)})"


def to_utc(ticks: str, timezone: str) -> str:
    """Give SQL that moves ticks from a zone's wall clock to UTC."""
    return f"epoch_us(timezone({literal(timezone)}, make_timestamp({ticks})))"


def is_epoch(kind: str | None) -> bool:
    return kind in _COUNTS and _COUNTS[str(kind)].is_instant


def yearless(text: str, timezone: str = "UTC") -> str:
    """The timestamp of a date that has no year, placed in the leap year 2000."""
    day = f"try_strptime('2000 ' || {_spaced('m.day')}, {_WITHOUT_YEAR})"
    return _with_clock(text, day, timezone)


def _counted(cell: Cell, kind: str, timezone: str) -> str:
    count = _COUNTS[kind]
    number = f"TRY_CAST({cell.sql} AS DOUBLE)"
    if cell.kind == "text":
        prefix = "^(week|day|period|visit|month|wk|w|d|t)[ _]*"
        bare = f"regexp_replace(lower(trim({cell.sql})), '{prefix}', '')"
        number = f"coalesce({number}, TRY_CAST(replace({bare}, ',', '.') AS DOUBLE))"
    if kind == _EXCEL:  # A serial is a float, so a whole second can fall just short of itself.
        time = f"CAST(round(({number} - {_EXCEL_EPOCH}) * 86400) AS BIGINT) * {SECOND}"
    else:
        time = f"CAST(floor({number} * {count.ticks}) AS BIGINT)"
    if count.is_instant and timezone != "UTC":
        time = from_utc(time, timezone)
    return f"CASE WHEN {number} >= {count.least} AND {number} < {count.most} THEN {time} END"


def _dated(text: str, order: str | None, timezone: str) -> str:
    """DuckDB's own cast drops offsets and PM, so it gets only the shapes that have neither."""
    plain = f"TRY_CAST({text} AS TIMESTAMP)"
    instant = _local(f"make_timestamp(epoch_us(TRY_CAST({text} AS TIMESTAMPTZ)))", timezone)
    stamp = f"try_strptime(rtrim({text}, 'Z'), {list(_STAMPS.values())})"
    is_stamp = f"regexp_full_match({text}, '{'|'.join(_STAMPS)}')"
    any_other = f"""CASE
        WHEN regexp_full_match({text}, '{_ISO}') THEN {plain}
        WHEN regexp_full_match({text}, '{_ISO}(Z| UTC|[+-]\\d\\d(:\\d\\d)?)') THEN {instant}
        WHEN {is_stamp} THEN IF(ends_with({text}, 'Z'), {_local(stamp, timezone)}, {stamp})
        WHEN {text} <> '' THEN {_with_clock(text, _day(order), timezone)} END"""
    as_databases_write = f"CASE WHEN {_is_in_utc(text)} THEN {instant} END"
    return f"""CASE
        WHEN {text} LIKE '____-__-_____:__:__' OR {text} LIKE '____-__-__' THEN {plain}
        ELSE coalesce({as_databases_write}, {any_other}) END"""


def _is_in_utc(text: str) -> str:
    """This knows the usual instants in UTC without a regular expression, which costs far more."""
    clock = f"{text} LIKE '____-__-_____:__:__%' AND NOT contains(substr({text}, 12), ' ')"
    return f"(ends_with({text}, 'Z') OR ends_with({text}, '+00')) AND {clock}"


def _written_like(example: str, text: str, order: str | None, timezone: str) -> str:
    """Give SQL for the time of a cell in the example's format, and NULL for any other.

    A column has one format as a rule, and one strict format costs far less than finding which.
    """
    days = {"0000-00-00": "%Y-%m-%d", "00.00.0000": "%d.%m.%Y"}
    if order:
        days["00/00/0000"] = "%d/%m/%Y" if order == "dmy" else "%m/%d/%Y"
    shape = re.sub("[0-9]", "0", example)
    day, clock = days.get(shape[:10]), _USUAL_CLOCKS.get(shape[10:])
    if day is None or clock is None:
        return "CAST(NULL AS TIMESTAMP)"
    time = f"try_strptime({text}, '{day}{clock}')"
    time = _local(time, timezone) if clock.endswith("Z") else time
    # A format allows a short year with spaces beside it, and would read 26 as the year 26.
    has_its_decade = f"substr({text}, 7, 3) = '{example[6:9]}'"
    if day.startswith("%Y"):
        has_its_decade = f"starts_with({text}, '{example[:3]}')"
    return f"CASE WHEN strlen({text}) = {len(shape)} AND {has_its_decade} THEN {time} END"


def _day(order: str | None) -> str:
    """Give SQL for the date in `m.day`.

    With no order, a slashed date is read only if it can mean one thing.
    """
    day_first = f"try_strptime(d, {_DAY_FIRST})"
    month_first = f"try_strptime(d, {_MONTH_FIRST})"
    either = f"coalesce({day_first}, {month_first})"
    unambiguous = f"CASE WHEN {day_first} <> {month_first} THEN NULL ELSE {either} END"
    slashed = {"dmy": day_first, "mdy": month_first, None: unambiguous}[order]
    dates = [(SLASHED, slashed), *((shape, f"try_strptime(d, {forms})") for shape, forms in _DAYS)]
    cases = [f"WHEN regexp_full_match(m.day, '{shape}') THEN {date}" for shape, date in dates]
    return bound(_spaced("m.day"), "d", f"CASE {' '.join(cases)} END")


def _with_clock(text: str, day: str, timezone: str) -> str:
    """`day` reads `m.day`, the text before the clock."""
    spaced = rf"regexp_replace(lower(trim({text})), '[\s\x{{00A0}}\x{{202F}}]+', ' ', 'g')"
    without_weekday = f"regexp_replace({spaced}, '{_WEEKDAY}', '')"
    parts = f"regexp_extract({without_weekday}, '{_CLOCK}', {_CLOCK_PARTS})"
    moment = f"({day} + to_microseconds(CAST({_seconds_of_the_day()} * 1e6 AS BIGINT)))"
    if timezone != "UTC":
        moment = bound(moment, "u", f"IF(m.zone || m.sign = '', u, {_local('u', timezone)})")
    is_valid = (
        f"{_part('hour')} <= IF(m.half = '', 24, 12)"
        f" AND {_part('minute')} < 60 AND {_part('second')} < 61"
    )
    return bound(parts, "m", f"CASE WHEN {is_valid} THEN {moment} END")


def _seconds_of_the_day() -> str:
    """In UTC, where the clock names a zone or an offset."""
    hour = _part("hour")
    hours = f"CASE m.half WHEN '' THEN {hour} WHEN 'a' THEN {hour} % 12 ELSE {hour} % 12 + 12 END"
    zones = " ".join(f"WHEN '{name}' THEN {ahead}" for name, ahead in _ZONES.items())
    stated = f"IF(m.sign = '-', -1, 1) * ({_part('hours')} * 60 + {_part('minutes')})"
    offset = f"CASE m.zone {zones} ELSE 0 END * 60 + {stated}"
    return f"((({hours}) * 60 + {_part('minute')} - ({offset})) * 60 + {_part('second')})"


def _part(name: str) -> str:
    return f"coalesce(TRY_CAST(replace(m.{name}, ',', '.') AS DOUBLE), 0)"


def _local(utc: str, timezone: str) -> str:
    if timezone == "UTC":
        return utc
    return f"timezone({literal(timezone)}, timezone('UTC', {utc}))"


def _spaced(day: str) -> str:
    """A date's words and numbers, with one space between them."""
    without_ordinal = rf"regexp_replace({day}, '(\d)(st|nd|rd|th)\b', '\1')"
    bare = rf"regexp_replace({without_ordinal}, 'sept\b', 'sep')"
    return rf"trim(regexp_replace({bare}, '\W+', ' ', 'g'))"

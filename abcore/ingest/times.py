"""How people and trackers write times, as SQL for the ticks of `abcore.timeline`. A new spelling is one more row."""

from abcore.ingest.numbers import bound
from abcore.ingest.table import Cell, literal
from abcore.timeline import DAY, SECOND

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = rf"^(?:{'|'.join(WEEKDAYS)})[a-z]*\.?,? +"
_DAY_FIRST, _MONTH_FIRST = ["%d %m %y", "%d %m %Y"], ["%m %d %y", "%m %d %Y"]
SLASHED = r"\d{1,2}[-/]\d{1,2}[-/](\d{2}|\d{4})"
# Separators are spaces by the time the formats apply. Two-digit years come first, as %Y would take 26 for the year 26.
_DATES = (
    (r"\d{4}[-/. ]+\d{1,2}[-/. ]+\d{1,2}\.?", ["%Y %m %d"]),
    (r"\d{8}", ["%Y%m%d"]),
    (r"\d{1,2}\. ?\d{1,2}\. ?(\d{2}|\d{4})", _DAY_FIRST),
    (r"\d{4}\W+[a-z]+\W+\d{1,2}", ["%Y %b %d", "%Y %B %d"]),
    (r"\d{1,2}\w*\W+[a-z]+\W+\d+", ["%d %b %y", "%d %b %Y", "%d %B %y", "%d %B %Y"]),
    (r"[a-z]+\W+\d{1,2}\w*\W+\d+", ["%b %d %y", "%b %d %Y", "%B %d %y", "%B %d %Y"]),
)
# Stamps whose clock does not stand apart at the end. A final Z makes one an instant.
_STAMPS = (
    (r"\d{14}", "%Y%m%d%H%M%S"),
    (r"\d{8}T\d{6}Z?", "%Y%m%dT%H%M%S"),
    (r"[A-Za-z]{3} [A-Za-z]{3} +\d+ [\d:]{8} \d{4}", "%a %b %d %H:%M:%S %Y"),
    (r"\d\d[A-Za-z]{3}\d{4}:[\d:]{8}", "%d%b%Y:%H:%M:%S"),
    (r"\d\d[A-Za-z]{3}\d{4}", "%d%b%Y"),
)
_YEARLESS = ["%Y %b %d", "%Y %B %d", "%Y %d %b", "%Y %d %B"]
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = (
    r"^(.*?)(?:(?:,? at |[ t,_]+)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?"
    rf" ?({'|'.join(_ZONES)})? ?(?:([+-])(\d{{1,2}}):?(\d\d)?)?(?: \(.*\))?)?$"
)
_CLOCK_PARTS = "['day', 'hour', 'minute', 'second', 'half', 'zone', 'sign', 'hours', 'minutes']"
_ISO = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?"
# A number's size tells what it counts: (least, most, ticks in one of it, is an instant rather than wall-clock time).
NUMERIC = {
    "numbered periods": (-2e4, 2e4, SECOND, False),
    "Excel dates": (2e4, 8e4, DAY, False),
    "epoch seconds": (1e8, 1e10, SECOND, True),
    "epoch milliseconds": (1e11, 1e13, 1000, True),
    "epoch microseconds": (1e14, 1e16, 1, True),
    "epoch nanoseconds": (1e17, 9e18, 0.001, True),
}
EARLIEST, LATEST = -3 * 10**16, 2 * 10**17
"""About the years 1000 and 8000. A time beyond them is unreadable; one within may still be a stray."""
_EXCEL_EPOCH = 25569
KINDS = ("dates", *NUMERIC, "dates without a year")


def _local(utc: str, timezone: str) -> str:
    return utc if timezone == "UTC" else f"timezone({literal(timezone)}, timezone('UTC', {utc}))"


def _spaced(day: str) -> str:
    bare = rf"regexp_replace(regexp_replace({day}, '(\d)(st|nd|rd|th)\b', '\1'), 'sept\b', 'sep')"
    return rf"trim(regexp_replace({bare}, '\W+', ' ', 'g'))"


def _date(order: str | None) -> str:
    """The date in `m.day`. With no order, a slashed date is read only where it can mean one thing."""
    day_first, month_first = (f"try_strptime(d, {formats})" for formats in (_DAY_FIRST, _MONTH_FIRST))
    either = f"CASE WHEN {day_first} <> {month_first} THEN NULL ELSE coalesce({day_first}, {month_first}) END"
    slashed = {"dmy": day_first, "mdy": month_first, None: either}[order]
    cases = " ".join(
        f"WHEN regexp_full_match(m.day, '{shape}') THEN try_strptime(d, {formats})" for shape, formats in _DATES
    )
    return bound(_spaced("m.day"), "d", f"CASE WHEN regexp_full_match(m.day, '{SLASHED}') THEN {slashed} {cases} END")


def _with_clock(text: str, date: str, timezone: str) -> str:
    def part(name: str) -> str:
        return f"coalesce(TRY_CAST(replace(m.{name}, ',', '.') AS DOUBLE), 0)"

    spaced = rf"regexp_replace(lower(trim({text})), '[\s\x{{00A0}}\x{{202F}}]+', ' ', 'g')"
    parts = f"regexp_extract(regexp_replace({spaced}, '{_WEEKDAY}', ''), '{_CLOCK}', {_CLOCK_PARTS})"
    hour = (
        f"CASE m.half WHEN '' THEN {part('hour')} WHEN 'a' THEN {part('hour')} % 12 ELSE {part('hour')} % 12 + 12 END"
    )
    zones = " ".join(f"WHEN '{name}' THEN {hours}" for name, hours in _ZONES.items())
    offset = (
        f"CASE m.zone {zones} ELSE 0 END * 60 + IF(m.sign = '-', -1, 1) * ({part('hours')} * 60 + {part('minutes')})"
    )
    seconds = f"((({hour}) * 60 + {part('minute')} - ({offset})) * 60 + {part('second')})"
    moment = f"({date} + to_microseconds(CAST({seconds} * 1e6 AS BIGINT)))"
    is_valid = f"{part('hour')} <= IF(m.half = '', 24, 12) AND {part('minute')} < 60 AND {part('second')} < 61"
    zoned = (
        moment if timezone == "UTC" else bound(moment, "u", f"IF(m.zone || m.sign = '', u, {_local('u', timezone)})")
    )
    return bound(parts, "m", f"CASE WHEN {is_valid} THEN {zoned} END")


def _dates(text: str, order: str | None, timezone: str) -> str:
    """DuckDB's own cast drops offsets and PM, so it gets only the shapes that have neither."""
    plain = f"TRY_CAST({text} AS TIMESTAMP)"
    instant = _local(f"make_timestamp(epoch_us(TRY_CAST({text} AS TIMESTAMPTZ)))", timezone)
    stamp = f"try_strptime(rtrim({text}, 'Z'), {[form for _, form in _STAMPS]})"
    is_stamp = f"regexp_full_match({text}, '{'|'.join(shape for shape, _ in _STAMPS)}')"
    return f"""CASE
        WHEN {text} LIKE '____-__-_____:__:__' OR {text} LIKE '____-__-__' THEN {plain}
        WHEN regexp_full_match({text}, '{_ISO}') THEN {plain}
        WHEN regexp_full_match({text}, '{_ISO}(Z| UTC|[+-]\\d\\d:\\d\\d)') THEN {instant}
        WHEN {is_stamp} THEN IF(ends_with({text}, 'Z'), {_local(stamp, timezone)}, {stamp})
        WHEN {text} <> '' THEN {_with_clock(text, _date(order), timezone)} END"""


def yearless(text: str, timezone: str = "UTC") -> str:
    """The timestamp of a date that has no year, placed in the leap year 2000."""
    return _with_clock(text, f"try_strptime('2000 ' || {_spaced('m.day')}, {_YEARLESS})", timezone)


def ticks(cell: Cell, kind: str, timezone: str, *, order: str | None = None, start: str = "2000-01-01") -> str:
    """The cell's time, or NULL. Dates without a year fall in the twelve months from `start`."""
    if cell.kind == "naive time":
        return f"epoch_us(CAST({cell.sql} AS TIMESTAMP))"
    if cell.kind == "instant":
        return f"epoch_us({_local(f'make_timestamp(epoch_us({cell.sql}))', timezone)})"
    if kind == "dates":
        return f"epoch_us({_dates(cell.text, order, timezone)})"
    if kind == "dates without a year":
        years = f"{int(start[:4]) - 2000} + CAST(y < TIMESTAMP '2000{start[4:]}' AS INTEGER)"
        return f"epoch_us({bound(yearless(cell.text, timezone), 'y', f'y + to_years({years})')})"
    least, most, scale, is_instant = NUMERIC[kind]
    number = f"TRY_CAST({cell.sql} AS DOUBLE)"
    if cell.kind == "text":
        bare = rf"regexp_replace(lower(trim({cell.sql})), '^(week|day|period|visit|month|wk|w|d|t)[ _]*', '')"
        number = f"coalesce({number}, TRY_CAST(replace({bare}, ',', '.') AS DOUBLE))"
    if kind == "Excel dates":  # A serial is a float, so a whole second can fall just short of itself.
        count = f"CAST(round(({number} - {_EXCEL_EPOCH}) * 86400) AS BIGINT) * {SECOND}"
    else:
        count = f"CAST(floor({number} * {scale}) AS BIGINT)"
    if is_instant and timezone != "UTC":
        count = f"epoch_us({_local(f'make_timestamp({count})', timezone)})"
    return f"CASE WHEN {number} >= {least} AND {number} < {most} THEN {count} END"

"""What a metric measures, in words: a short name, and a sentence that leaves nothing out."""

import re

from abcore.config.conditions import Condition
from abcore.config.metric import Metric
from abcore.config.notation import Duration, Length
from abcore.config.tables import TablePlan
from abcore.config.values import Match
from abcore.core.formatting import counted, quoted, singular
from abcore.core.messages import InputError
from abcore.ingest.cells import ANY
from abcore.ingest.columns.conditions import as_match, parsed_test
from abcore.ingest.columns.vocabulary import EVENT, ranked
from abcore.ingest.picking import Preview, picks_of
from abcore.metrics.registry import kind_of


def measure_of(metric: Metric, period: str) -> str:
    """Name a metric by what it measures. `period` is such as "day"."""
    return _narrowed(kind_of(metric).label(metric, measured_thing(metric), period), metric, period)


def _narrowed(name: str, metric: Metric, period: str) -> str:
    """Add to a metric's name which times, rows and users count."""
    name += _stretch(metric, period)
    if metric.filter and not _is_named_by_filter(metric):
        name += f" where {condition_in_words(metric.filter)}"
    if trigger := metric.trigger:
        match = _as_match(trigger)
        how = "who reached" if match and _is_one_word(match) else "with a row where"
        name += f", among users {how} {_rows_of(trigger)}"
    return name


def definition_of(metric: Metric, period: str) -> str:
    """Say in a sentence all that a metric measures."""
    kind = kind_of(metric)
    name = _narrowed(kind.description(metric, measured_thing(metric), period), metric, period)
    said = [name]
    if metric.table and singular(metric.table) not in name:
        said.append(f"from {metric.table}")
    if metric.complete_windows:
        said.append("among users whose window has ended")
    if kind.sooner_is_better:
        said.append("with the whole window for a user who has none")
    if metric.once_per:
        said.append(f"counted once for each {metric.once_per}")
    if metric.cap:
        said.append(f"capped at {metric.cap}")
    if metric.exclude_users:
        said.append(
            f"without users for whom {' or '.join(map(condition_in_words, metric.exclude_users))}"
        )
    sentence = ", ".join(said) + "."
    is_a_word = sentence.split()[0].isalpha()  # A name such as load_ms keeps its case.
    return sentence[0].upper() + sentence[1:] if is_a_word else sentence


def rules_in_words(table: TablePlan) -> str:
    """Say which of a table's rows count, and whom it leaves out."""
    said = [f"Only rows where {condition_in_words(each)} are read." for each in table.where]
    said += [f"Users are left out if {condition_in_words(each)}." for each in table.exclude_users]
    if table.once_per:
        said.append(f"A value counts once for each {table.once_per}.")
    return " ".join(said)


def condition_in_words(given: Condition) -> str:
    """Say a condition as the pickers would show it, or else as it was written."""
    picks = picks_of([given], are_alternatives=False)
    if not picks:
        return str(given)
    said = (f"{each.column} {each.operator} {' or '.join(each.values)}" for each in picks)
    return " and ".join(each.strip() for each in said)


def _as_match(given: Condition) -> Match | None:
    try:
        return as_match(parsed_test(given, "filter"))
    except InputError:  # A form names a metric while its condition is still being written.
        return None


def measured_thing(metric: Metric) -> str:
    if len(metric.value) > 1:
        return f"{metric.value[0]} to {metric.value[-1]}"
    if metric.value:
        is_compound = re.search(
            r"\s([-+<>=]|[<>!]=|then|and|or|is|in)\s", metric.value[0], re.IGNORECASE
        )
        return f"({metric.value[0]})" if is_compound else metric.value[0]
    if metric.event:
        return _rows_of(metric.event)
    if metric.filter and _is_named_by_filter(metric):
        return _rows_of(metric.filter)
    return metric.table or "rows"


def _is_named_by_filter(metric: Metric) -> bool:
    """A filter for one event is that event, as "purchase" is in "conversion (purchase)"."""
    match = metric.filter and _as_match(metric.filter)
    is_alone = not (metric.names_outcome or metric.has_denominator)
    return bool(is_alone and match and _is_one_word(match))


def _rows_of(given: Condition) -> str:
    match = _as_match(given)
    if match and _is_one_word(match):
        return match.column if match.label == ANY else match.label
    return condition_in_words(given)


def _is_one_word(match: Match) -> bool:
    """An event is called by its label, and a filled cell by its column."""
    return match.label == ANY or bool(ranked([match.column], EVENT))


def _stretch(metric: Metric, noun: str) -> str:
    """The part of a user's time that counts."""
    delay, window = (_spoken(each, noun) for each in (metric.delay, metric.window))
    if not delay and isinstance(metric.window, int):
        return f" in the first {metric.window} {noun}s"
    if isinstance(metric.delay, int) and isinstance(metric.window, int):
        first, last = metric.delay + 1, metric.delay + metric.window
        return f" in {noun}s {first} to {last}" if last > first else f" in {noun} {first}"
    if delay:
        return (
            f" in the {window} after the first {delay}" if window else f" after the first {delay}"
        )
    return f" in the first {window}" if window else ""


def _spoken(length: Length | None, noun: str) -> str:
    if isinstance(length, Duration):
        return _spoken(length.count, length.noun)
    if not length:
        return ""
    return noun if length == 1 else counted(length, noun)


def preview_in_words(preview: Preview, verb: str, *, names_table: bool) -> str:
    """Say how many rows match or count, which is the `verb`, and what the first of them hold."""
    rows = counted(preview.rows, "row")
    rows = rows if preview.is_whole_table else f"the first {rows}"
    whose = f" of {preview.table}" if names_table else ""
    said = f"{preview.matching:,} of {rows}{whose} {verb}."
    shown = (each if re.fullmatch(r"-?[\d.]+", each) else quoted(each) for each in preview.values)
    return f"{said} First values: {', '.join(shown)}." if preview.values else said

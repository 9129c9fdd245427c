"""A saved experiment's sources: seeing that they have changed, and taking a still copy of them."""

import codecs
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path

from abcore.config.options import Stage
from abcore.config.plan import AnyPlan, Plan
from abcore.config.tables import ASSIGNMENTS, EVENTS, TablePlan
from abcore.core import timeline
from abcore.core.formatting import counted
from abcore.core.limits import MAX_LINE_BYTES
from abcore.core.messages import InputError, Message, Note, note, refusal
from abcore.experiments.experiment import Experiment
from abcore.experiments.inputs import resolve_inputs, sources_for
from abcore.experiments.narrowing import lacks_rows, narrowed
from abcore.experiments.record import Follow
from abcore.experiments.store.database import StoreError
from abcore.ingest.columns.tables import tables_in_use
from abcore.ingest.sources.fetched import Fetched
from abcore.ingest.sources.fetching import DatabaseSource, Refresh, Round
from abcore.ingest.sources.files import Extent, File
from abcore.ingest.sources.formats import TEXT, FileSource, format_of
from abcore.ingest.sources.inputs import Inputs, sources_of
from abcore.ingest.sources.source import Source

# Still copies of files that may be growing, so that what is analysed is what is stored.

_LINE_ENDS = {codecs.BOM_UTF16_LE: (b"\n\0",), codecs.BOM_UTF16_BE: (b"\0\n",)}


def inputs_at(paths: Mapping[str, Sequence[str]]) -> Inputs:
    """Find each table's files. Assignments that lie in a folder of events are not events too."""
    tables = {name: sources_of(own) for name, own in paths.items()}
    assigned = {file.path for file in Inputs(tables).files_of(ASSIGNMENTS)}
    for place, path in enumerate(paths.get(EVENTS, ())):
        if Path(path).expanduser().is_dir():
            files = (file for file in tables[EVENTS][place].files() if file.path not in assigned)
            tables[EVENTS][place] = FileSource(tuple(files))
    return Inputs(tables)


def finished_lines(inputs: Inputs) -> Inputs:
    """A snapshot of files that are being written: a last line waits until it has its line end."""
    notes: list[Note] = []

    def finished(sources: Sequence[Source]) -> list[Source]:
        if not all(isinstance(each, FileSource) for each in sources):
            return [each.snapshot() for each in sources]
        copies = [file.copy() for each in sources for file in each.files()]
        for copy in copies:
            if _size(copy) and _drop_unfinished_line(copy):
                notes.append(note("unfinished_line", level="info", file=copy.name))
        if len(copies) > 1:
            copies = [copy for copy in copies if _size(copy)]
        return [FileSource(tuple(copies))]

    tables = {name: finished(own) for name, own in inputs.tables.items()}
    return Inputs(tables, tuple(notes))


def _size(file: File) -> int:
    return file.path.stat().st_size


def _drop_unfinished_line(file: File) -> bool:
    """Cut off a last line that has no line end, and return whether there was one."""
    if format_of(file) is not TEXT:
        return False
    with file.path.open("r+b") as stream:
        head = stream.read(64)
        is_json_document = head.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"[", b"{\n", b"{\r"))
        if is_json_document:
            return False
        start = stream.seek(max(stream.seek(0, os.SEEK_END) - MAX_LINE_BYTES, 0))
        tail = stream.read()
        marks = _LINE_ENDS.get(head[:2], (b"\n", b"\r"))
        end = max((tail.rfind(mark) + len(mark) for mark in marks if mark in tail), default=0)
        stream.truncate(start + end)
        return bool(tail[end:].strip())


# A saved experiment's tables, read again: all of them, and of a database only the latest days.


def has_sources(plan: AnyPlan) -> bool:
    return any(each.has_source for each in tables_in_use(plan))


def needs_other_rows(experiment: Experiment, plan: Plan) -> bool:
    """Whether a changed plan wants rows that the saved copy may lack."""
    if plan.up_to(Stage.AGGREGATE) == experiment.plan.up_to(Stage.AGGREGATE):
        return False
    if any(each.has_source and not _is_held(experiment, each) for each in tables_in_use(plan)):
        return True
    is_partial = any(each.extent and each.extent.is_partial for each in experiment.record.files)
    return is_partial and has_sources(plan) and lacks_rows(experiment.pipeline, plan)


def _is_held(experiment: Experiment, table: TablePlan) -> bool:
    saved = [each for each in experiment.plan.tables if each.name == table.name]
    files = experiment.record.files_of(table.name)
    return bool(saved and files and saved[0].source == table.source)


def read_again(experiment: Experiment, plan: Plan, round: Round, *, full: bool = False) -> Inputs:
    """Tables are read together, so that they end together. An upload keeps its copy."""
    if not experiment.record.is_attached:
        raise refusal("not_attached", name=experiment.name)
    held = experiment.pipeline.inputs.tables
    uploads = [each.name for each in plan.tables if not each.has_source and each.name in held]
    tables: dict[str, Sequence[Source]] = {name: held[name] for name in uploads}
    extents = {}
    for table in (each for each in tables_in_use(plan) if each.name not in uploads):
        tables[table.name] = sources = sources_for(table, plan, round)
        if not full and isinstance(sources[0], DatabaseSource) and _is_held(experiment, table):
            tables[table.name] = [replace(sources[0], refresh=_refresh(experiment, table))]
            extents[table.name] = experiment.record.files_of(table.name)[0].extent or Extent()
    return narrowed(plan, Inputs(tables), extents)


def _refresh(experiment: Experiment, table: TablePlan) -> Refresh | None:
    timeline = experiment.analysis.timeline
    if isinstance(table.lookback, str) or not timeline.is_dated:
        return None
    try:
        held = experiment.pipeline.inputs.tables[table.name][0].snapshot()
    except StoreError:  # The copy is damaged, and reading everything will mend it.
        return None
    if not isinstance(held, Fetched) or held.extent.time != table.time:
        return None
    last_day = min(_last_day(experiment), experiment.record.checked_at.date())
    return Refresh(held=held, last_day=last_day, lookback=table.lookback)


def _last_day(experiment: Experiment) -> date:
    timeline = experiment.analysis.timeline
    return timeline.start(timeline.count + 1).date()


def fetched_in_words(inputs: Inputs) -> str:
    """Such as ", fetching 1,200 rows"; empty if no database was asked."""
    fetched = [each for own in inputs.tables.values() for each in own if isinstance(each, Fetched)]
    rows = sum(each.rows_fetched for each in fetched)
    return f", fetching {counted(rows, 'row')}" if fetched else ""


# What following a source takes: its paths and their state, or a schedule.

MISSING = "missing"
HOURLY = 3600
_SECONDS = {"m": 60, "h": HOURLY, "d": 24 * HOURLY}
_QUOTED_PATH = re.compile(r"'(/|[A-Z]:\\)[^']*'")


def take(
    paths: Sequence[str], assignments: str | None, *, follow: bool
) -> tuple[Inputs, Follow | None]:
    """Take a still copy of a log and its assignments, with what following them needs."""
    given = {EVENTS: paths, ASSIGNMENTS: [assignments] if assignments else []}
    if not follow:
        return inputs_at({name: own for name, own in given.items() if own}).snapshot(), None
    absolute = {name: tuple(map(_absolute, own)) for name, own in given.items() if own}
    # The signature comes before the copy, so rows that arrive in between are picked up next time.
    followed = seen_now(Follow(paths=absolute, signature=""))
    return finished_lines(inputs_at(followed.paths)), followed


def take_with_plan(
    plan: Plan, paths: Sequence[str], assignments: str | None, *, follow: bool, every: int | None
) -> tuple[Plan, Inputs, Follow | None]:
    """Take a still copy of a log or of the plan's tables. `every` is a schedule, in seconds."""
    plan, inputs = resolve_inputs(plan, list(paths), assignments)
    if every and not has_sources(plan):
        raise refusal("schedule_without_tables")
    if plan.is_of_a_log:
        return plan, *take(paths, assignments, follow=follow)
    if not (follow or every) or every == 0:
        return plan, inputs.snapshot(), None
    followed = of_tables(plan, every)
    return plan, finished_lines(inputs), followed


def of_tables(plan: AnyPlan, every: int | None) -> Follow:
    """Nothing shows that a connection has new rows, so it needs a schedule: hourly, unless said."""
    tables = tables_in_use(plan)
    if any(each.connection for each in tables):
        every = every or HOURLY
    paths = {each.name: (each.file,) for each in tables if each.file}
    return seen_now(Follow(paths=paths, signature="", every=every or 0))


def seen_now(follow: Follow) -> Follow:
    if follow.every:
        return replace(follow, asked_at=timeline.now())
    try:
        files = inputs_at(follow.paths).files()
        versions: list[object] = list(dict.fromkeys(file.version() for file in files))
        paths = dict.fromkeys(path for own in follow.paths.values() for path in own)
        logs = [Path(path + suffix) for path in paths for suffix in ("-wal", ".wal")]
        stats = [each.stat() for each in logs if each.is_file()]  # A database writes there first.
        versions += [(each.st_size, each.st_mtime_ns) for each in stats if each.st_size]
    except (InputError, OSError):
        return replace(follow, signature=MISSING)
    return replace(follow, signature=hashlib.sha256(ascii(versions).encode()).hexdigest())


def is_due(follow: Follow, now: datetime) -> bool:
    """Whether a schedule's next reading is due."""
    if not follow.asked_at:
        return True
    return not timedelta(0) <= now - follow.asked_at < timedelta(seconds=follow.every)


def seconds_in(written: str | None) -> int | None:
    """Give the seconds in a schedule such as 30m, 6h or 1d. 'never' is 0."""
    if written is None:
        return None
    found = re.fullmatch(r"([1-9]\d{0,3}) ?([mhd])", written.strip().lower())
    if not found and written.strip().lower() != "never":
        raise refusal("bad_schedule")
    return int(found[1]) * _SECONDS[found[2]] if found else 0


def without_paths(message: Message) -> Message:
    """Viewers read it, and need no path of the server's."""
    facts = dict(message.facts)
    for name, fact in facts.items():
        if isinstance(fact, Message):
            facts[name] = without_paths(fact)
        elif isinstance(fact, str) and name == "path":
            facts[name] = Path(fact).name
        elif isinstance(fact, str):
            facts[name] = _QUOTED_PATH.sub("the source", fact)
    return replace(message, facts=facts)


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())

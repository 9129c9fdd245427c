"""What following a source takes: its paths and their state, or a schedule."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from abcore.base import timeline
from abcore.experiments.gathering import gathered
from abcore.experiments.rereading import has_sources
from abcore.experiments.snapshots import finished_lines, inputs_at
from abcore.messages import InputError, Message, refusal
from abcore.plans.plan import AnyPlan, Plan
from abcore.plans.tables import ASSIGNMENTS, EVENTS
from abcore.schema.several import tables_in_use
from abcore.sources.inputs import Inputs
from abcore.store.record import Follow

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
    plan, inputs = gathered(plan, list(paths), assignments)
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
    """Files may have changed at any time."""
    if not (follow.every and follow.asked_at):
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

"""The options with every column named: given ones checked against the file, and the rest guessed."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from abcore.errors import InputError, quoted
from abcore.ingest import guess
from abcore.ingest import vocabulary as words
from abcore.ingest.spelling import time_kind
from abcore.ingest.table import Table, fold
from abcore.options import Measurement, Options
from abcore.options.analysis import NO_COLUMN, PRE_EXPOSURE
from abcore.options.values import Pair

M = TypeVar("M", bound=Measurement)


@dataclass(frozen=True)
class Layout:
    """Column names as the tables spell them. `options` has every guess made explicit."""

    options: Options
    guessed: dict[str, str] = field(default_factory=dict)
    user: tuple[str, ...] = ()
    time: str | None = None
    assigned_user: tuple[str, ...] = ()
    exposure_time: str | None = None


def is_none(table: Table, name: str) -> bool:
    return fold(name) == NO_COLUMN and not table.named(name)


def find_all(table: Table, names: tuple[str, ...], option: str) -> tuple[str, ...]:
    if len(names) == 1 and is_none(table, names[0]):
        return ()
    parts = [part for name in names for part in ([name] if table.named(name) else name.split(","))]
    return tuple(table.find(part, option) for part in parts)


def find_in_either(events: Table, assignments: Table | None, name: str, option: str) -> str:
    return (assignments and assignments.named(name)) or events.find(name, option)


def denominator_of(table: Table, written: str) -> tuple[str, str | None]:
    """A column, with the label to count if it is written COL=LABEL."""
    if table.named(written) or "=" not in written:
        return table.find(written, "denominator"), None
    column, label = written.split("=", 1)
    return table.find(column, "denominator"), label


def _found(measurement: M, events: Table, assignments: Table | None) -> M:
    value = find_all(events, measurement.value, "value")
    event: Pair | None = measurement.event and (events.find(measurement.event[0], "event"), measurement.event[1])
    covariate, denominator = measurement.covariate, measurement.denominator
    if covariate and fold(covariate) == PRE_EXPOSURE:
        covariate = PRE_EXPOSURE
    elif covariate:
        covariate = find_in_either(events, assignments, covariate, "covariate")
        if covariate in value:
            raise InputError(
                f"The covariate {quoted(covariate)} is the outcome itself. Name a column known before entry, or use "
                f"--covariate {PRE_EXPOSURE} for the same measure before exposure."
            )
    if denominator:
        denominator_of(events, denominator)
        if len(value) > 1:
            raise InputError("--denominator makes a ratio of one value column. Name one --value.")
    return replace(measurement, value=value, event=event, covariate=covariate)


def lay_out(events: Table, assignments: Table | None, given: Options, *, needs_arms: bool = True) -> Layout:
    options = _found(given, events, assignments)
    options = replace(
        options,
        metrics=tuple(_found(metric, events, assignments) for metric in given.metrics),
        where=tuple((find_in_either(events, assignments, column, "where"), label) for column, label in given.where),
        by=given.by and find_in_either(events, assignments, given.by, "by"),
    )
    if given.exposure_time and not assignments and not is_none(events, given.exposure_time):
        raise InputError(
            "--exposure-time names a column of the assignments. If the log holds it, give the log as --assignments too."
        )
    guessed: dict[str, Any] = {}
    arm_table = assignments or events
    user = find_all(events, given.user, "user")
    time = None if not given.time or is_none(events, given.time) else events.find(given.time, "time")
    named = [time, options.by, *user, *(column for column, _ in options.where)]
    for each in options.measurements:
        named += [*each.value, each.event and each.event[0], each.denominator, each.covariate]
    taken = [name for name in named if name]

    arm = _arm(arm_table, given, taken, needs_arms)
    if not given.arm:
        guessed["arm"] = arm
    taken.append(arm)
    if not given.user:
        shared = [column for column in events.columns if assignments and assignments.named(column)]
        apart = [column for column in events.columns if words.ranked(shared, words.USER) and column not in shared]
        user = guess.user_columns(events, None if assignments else events.named(arm), taken + apart)
        guessed["user"] = user or (NO_COLUMN,)
    taken += user
    is_wide = len(options.value) > 1
    if not given.time:
        time = None if is_wide else guess.time_column(events, user, taken)
        guessed["time"] = time or NO_COLUMN
    if time and not user and not given.user:
        question = "Which column identifies a user? Choose 'none' only if no user has more than one row."
        raise guess.ask("user", question, [*(c for c in events.columns if c not in (*taken, time)), NO_COLUMN])
    guess.require_one_experiment(arm_table, taken)
    if not given.value and not given.event:
        others = [name for each in options.metrics for name in each.value]
        value, event = guess.outcome(events, [name for name in (*taken, time or "") if name not in others])
        options = replace(options, value=value, event=event)
        guessed |= {"event": event} if event else {"value": value or (NO_COLUMN,)}
    _check_roles(options, events, user, arm, time)

    layout = Layout(options, user=user, time=time)
    if assignments:
        layout = _with_assignments(layout, assignments, arm)
        if not given.exposure_time:
            guessed["exposure_time"] = layout.exposure_time or NO_COLUMN
    explicit = replace(
        options,
        user=user or (NO_COLUMN,),
        arm=arm,
        time=time or NO_COLUMN,
        exposure_time=(layout.exposure_time or NO_COLUMN) if assignments else None,
    )
    shown = {
        name: ("=" if name == "event" else ",").join(v) if isinstance(v, tuple) else v for name, v in guessed.items()
    }
    return replace(layout, options=explicit, guessed=shown)


def _arm(table: Table, given: Options, taken: list[str], needs_arms: bool) -> str:
    if given.arm:
        return NO_COLUMN if not needs_arms and is_none(table, given.arm) else table.find(given.arm, "arm")
    try:
        return guess.arm_column(table, taken)
    except InputError:
        if needs_arms:
            raise
        return NO_COLUMN


def _check_roles(options: Options, events: Table, user: tuple[str, ...], arm: str, time: str | None) -> None:
    roles = [*user, arm, *([time] if time else []), *options.value]
    for column in roles:
        if roles.count(column) > 1:
            raise InputError(f"The column {quoted(column)} is given two parts to play. Choose another for one of them.")
        twins = [other for other in events.columns if fold(other).startswith(f"{fold(column)} (column ")]
        if any(events.sample(twin) != events.sample(column) for twin in twins):
            raise InputError(f"Two columns are called {quoted(column)}, and they differ. Rename or remove one.")
    widths = {len(each.value) for each in options.measurements}
    if max(widths) > 1 and (time or len(widths) > 1):
        raise InputError(
            "Several value columns are a wide panel, one column a period. Leave out --time, and give every metric "
            "the same number of columns; or name one --value."
        )
    for column in user:
        if rounded := next((t for t in events.sample(column) if re.fullmatch(r"\d[.,]\d+[eE]\+\d\d", t)), None):
            raise InputError(
                f"Ids such as {quoted(rounded)} in {quoted(column)} were rounded, by a spreadsheet or by being stored "
                "as floats, so different users may share one. Export the ids as text."
            )


def _with_assignments(layout: Layout, assignments: Table, arm: str) -> Layout:
    if not layout.user:
        raise InputError("Assignments are matched to events by user. Name the id column with --user.", option="user")
    same = tuple(name for column in layout.user if (name := assignments.named(column)))
    user = same if len(same) == len(layout.user) else guess.user_columns(assignments, arm, [arm])
    if len(user) != len(layout.user):
        raise InputError(f"The assignments have no column {quoted(layout.user[0])}. Give the id the same name in both.")
    given = layout.options.exposure_time
    if given:
        time = None if is_none(assignments, given) else assignments.find(given, "exposure_time")
    else:
        named = words.ranked(assignments.columns, [words.key(layout.time or ""), *words.EXPOSURE_TIME])
        named += [c for c in assignments.columns if re.search("expos|assign|enrol|enter", words.key(c)) and c != arm]
        time = next((column for column in named if time_kind(assignments, assignments.sample(column))), None)
    return replace(layout, assigned_user=user, exposure_time=time if layout.time else None)

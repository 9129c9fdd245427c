"""Which rows of a company's table an experiment needs: those of its days, and of its users."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute

from abcore.config.metric import PRE_EXPERIMENT
from abcore.config.plan import AnyPlan, Plan
from abcore.config.tables import Role, TablePlan
from abcore.config.values import NO_COLUMN
from abcore.core.messages import InputError, refusal
from abcore.core.timeline import DAY
from abcore.ingest import times
from abcore.ingest.cells import literals
from abcore.ingest.columns import guessing
from abcore.ingest.columns.conditions import Filters
from abcore.ingest.columns.layout import Layout, guess_user, named_columns
from abcore.ingest.columns.names import find_all, find_optional
from abcore.ingest.columns.pooling import experiment_columns
from abcore.ingest.columns.spelling import time_spelling
from abcore.ingest.columns.tables import own_ids, stated_columns, time_of, user_of
from abcore.ingest.columns.vocabulary import trackers_ids
from abcore.ingest.requirements import require_alike_ids
from abcore.ingest.sources.files import Exposed, Extent
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import Table
from abcore.ingest.values import is_missing_id, trimmed_id

_HISTORY = timedelta(days=28)
_SLACK = timedelta(days=2)
"""A span that is asked of a database is this much wider at each end, to allow for time zones."""
_MOST_LABELS = 20
_MOST_EXPOSED = 0.5
"""Where a larger share of the rows is of exposed users, choosing them saves too little."""
_MOST_EXPOSED_WITH_LOOKBACK = 0.15
"""A lookback saves much already, and cannot be had together with a choice of users."""


def _days_of_outcomes(
    own: TablePlan, plan: AnyPlan, time: str | None, first_exposure: date | None
) -> Extent:
    """They run from the plan's start, or else the first exposure, to its end."""
    if own.role in (Role.ATTRIBUTES, Role.IDENTITIES) or not time or _needs_every_day(own, plan):
        return Extent()
    since, end = _day(plan.data.start) or first_exposure, _day(plan.data.end)
    return Extent(time=time, since=since, until=end and end + timedelta(1))


def wanted_days(
    table: Table,
    every: Sequence[Table],
    plan: AnyPlan,
    time: str | None,
    first_exposure: date | None = None,
) -> Extent:
    """Choose the days to fetch of one table: those of the outcomes, and some more.

    All earlier rows are wanted where they may describe a user, and a few weeks of them where a
    metric may take its history.
    """
    days = _days_of_outcomes(plan.table(table.key), plan, time, first_exposure)
    metrics = plan.without_declined().metrics
    traits = {*plan.design.breakdowns, plan.design.cluster_column}
    traits.update(name for each in metrics for name in each.covariates if name != PRE_EXPERIMENT)
    describes = any(
        table.named(name) or not any(each.named(name) for each in every)
        for name in filter(None, traits)
    )
    since = None if describes else days.since
    if since and (plan.open_to_history or any(each.has_history for each in metrics)):
        since -= _HISTORY
    return replace(days, since=since and since - _SLACK, until=days.until and days.until + _SLACK)


def _needs_every_day(table: TablePlan, plan: AnyPlan) -> bool:
    """A row of any day may leave a user out, link two ids, assign a user, or be a key's first."""
    is_flat = table.role == Role.EVENTS and (table.exposure_time or plan.data.exposure_time)
    named = [table.alias, plan.data.alias, table.once_per, *(m.once_per for m in plan.metrics)]
    has_assignments = any(each.role == Role.ASSIGNMENTS for each in plan.tables)
    return bool(
        plan.exclusions
        or table.exclude_users
        or (is_flat and not has_assignments)
        or set(named) - {None, NO_COLUMN}
    )


def seems_to_need_every_day(first_rows: Table, own: TablePlan, plan: AnyPlan) -> bool:
    """Links between a tracker's ids and the exposures of a flat join are found unasked."""
    if NO_COLUMN not in (own.alias, plan.data.alias) and trackers_ids(first_rows):
        return True
    if any(each.role == Role.ASSIGNMENTS for each in plan.tables) or plan.data.exposure_time:
        return False
    time = first_rows.named(own.time or "")
    return bool(guessing.flat_exposure(first_rows, own.exposure_time, time))


def _day(moment: str | None) -> date | None:
    try:
        day = date.fromisoformat((moment or "")[:10])
    except ValueError:
        return None
    return day if 1970 < day.year < 9000 else None


class Columns(NamedTuple):
    """A table's id and its time, where they are known."""

    user: tuple[str, ...] = ()
    time: str | None = None


@dataclass(frozen=True)
class Enrolment:
    """What the assignments say of who is in an experiment, and from when."""

    table: Table
    columns: Columns
    plan: AnyPlan

    @cached_property
    def _filters(self) -> Filters:
        return Filters.on(self.table, self.plan)

    @cached_property
    def first_day(self) -> date | None:
        if not self.columns.time:
            return None
        own, firsts = self.plan.table(self.table.key), []
        time = time_spelling(
            self.table, self.columns.time, own.reading(self.plan.data), own.timezone
        )
        for part in () if time.is_numbered else self.table.parts:
            ticks = (
                f"SELECT {time.sql[part]} AS x {part.sound_rows} AND {self._filters.passes(part)}"
            )
            sound = times.is_usable("x")
            firsts += [x for (x,) in part.query(f"SELECT min(x) FROM ({ticks}) WHERE {sound}") if x]
        return date(1970, 1, 1) + timedelta(min(firsts) // DAY) if firsts else None

    @property
    def _part(self) -> Part:
        """Assignments from a database have one."""
        return self.table.parts[0]

    def _values(self, column: str) -> list[str | None]:
        rows = f"{self._part.sound_rows} AND {self._filters.passes(self._part)}"
        distinct = f"SELECT DISTINCT {self._part.cell(column).text} {rows} ORDER BY 1"
        return [each for (each,) in self._part.query(f"{distinct} LIMIT {_MOST_LABELS + 1}")]

    @cached_property
    def labels(self) -> tuple[tuple[str, tuple[str, ...]], ...]:
        """Give the values that pass the filters, which any database can then look for.

        Where a column names the experiment, the others are left alone, so that their filters can
        change without another fetch.
        """
        columns = [each for each in map(self.table.named, self._filters.columns) if each]
        found = []
        for column in experiment_columns(columns) or columns:
            values = self._values(column)
            texts = tuple(each for each in values if each is not None)
            if 0 < len(texts) == len(values) <= _MOST_LABELS:
                found.append((column, texts))
        return tuple(found)

    def _ids(self, labels: Sequence[tuple[str, Sequence[str]]]) -> str:
        cell = self._part.cell(self.columns.user[0])
        tests = [f"{self._part.cell(name).text} IN ({literals(own)})" for name, own in labels]
        rows = " AND ".join([self._part.sound_rows, f"NOT {is_missing_id(cell.text)}", *tests])
        return f"(SELECT DISTINCT {cell.text} AS id, {trimmed_id(cell)} AS tidy {rows})"

    def _digest(self, labels: Sequence[tuple[str, Sequence[str]]]) -> str:
        ((digest,),) = self._part.query(f"SELECT bit_xor(md5_number(id)) FROM {self._ids(labels)}")
        return str(digest)

    @cached_property
    def ids(self) -> Any:
        """These are the users' ids in Arrow, or None if a database would not know them as such."""
        cursor = self._part.workspace.cursor(self._part.arrow)
        found: Any = cursor.sql(f"FROM {self._ids(self.labels)}").to_arrow_table()
        is_tidy = len(found) and found["id"].equals(found["tidy"])
        return found["id"].combine_chunks().cast(pa.string()) if is_tidy else None

    def worth_choosing(self, first_rows: Table, user: Sequence[str]) -> Exposed | None:
        """Say how to choose a table's rows by their users, if that is safe and saves enough."""
        if not (len(user) == len(self.columns.user) == 1) or self.ids is None:
            return None
        theirs = first_rows.present(user[0])
        try:
            require_alike_ids(
                {"": theirs, self.table.key: self.table.present(self.columns.user[0])}
            )
        except InputError:
            return None
        has_lookback = isinstance(self.plan.table(first_rows.key).lookback, int)
        most = _MOST_EXPOSED_WITH_LOOKBACK if has_lookback else _MOST_EXPOSED
        exposed = pa.compute.is_in(pa.array(theirs, pa.string()), self.ids).true_count
        if exposed >= most * len(theirs):
            return None
        labels, assigned = self.labels, self.columns.user[0]
        return Exposed(user=user[0], assigned=assigned, labels=labels, digest=self._digest(labels))

    def is_among(self, exposed: Exposed) -> bool:
        """Whether all of its users are among those whose rows were fetched."""
        if len(self.table.parts) > 1 or self.columns.user != (exposed.assigned,):
            return False
        is_within = all(set(self._values(name)) <= set(own) for name, own in exposed.labels)
        return is_within and self._digest(exposed.labels) == exposed.digest


def likely_columns(tables: Sequence[Table], plan: Plan) -> Mapping[str, Columns]:
    """Find the tables' ids and times from their first rows, as the layout will from all of them.

    The events come first and the assignments last. Nothing is given where ids are linked, since a
    row of any user or day may then belong to an exposed one.
    """
    stated, first, last = stated_columns(plan, tables), tables[0], tables[-1]
    aliases = {plan.data.alias, *(each.alias for each in stated.values())}
    if aliases - {None, NO_COLUMN} or any(each.role is Role.IDENTITIES for each in tables):
        return {}
    if plan.data.alias != NO_COLUMN and any(map(trackers_ids, tables)):
        return {}
    found: dict[str, Columns] = {}
    with suppress(InputError):
        like = find_all(first, stated[first.key].user, "user")
        like = like or guess_user(first, last, NO_COLUMN, own_ids(first))
        for table in tables:
            own, taken = stated[table.key], named_columns(plan)
            user = like if table is first else user_of(table, own, like, taken)
            found[table.key] = Columns(user)
            with suppress(InputError):
                if table.role is Role.EVENTS:
                    found[table.key] = Columns(user, time_of(table, own, taken, user))
                elif table is last and own.time:
                    found[table.key] = Columns(user, find_optional(table, own.time, "time"))
                elif table is last and (time := found[first.key].time):
                    exposure = guessing.exposure_column(table, first, time, [*user, *taken])
                    found[table.key] = Columns(user, exposure)
    return found if last.key in found else {}


# Whether a copy that was fetched for one plan will do for another.


def lacking_rows(layout: Layout, plan: Plan, *, with_history: bool) -> list[str]:
    """Name the tables that lack some rows which the plan, as it was asked for, needs."""
    assigning, lacking = layout.assigning, []
    enrolment = Enrolment(assigning.table, Columns(assigning.user, assigning.time), layout.plan)
    for laid in layout.tables:
        held, is_whole = laid.table.extent, True
        if (exposed := held.exposed) and laid.user:
            is_alike = laid.user == (exposed.user,) and not (layout.ids or laid.assigns)
            is_whole = is_alike and enrolment.is_among(exposed)
        if held.has_days:
            first = None if assigning.holds_outcomes or laid.assigns else enrolment.first_day
            own, time = plan.table(laid.table.key), laid.time if laid.table.rows else held.time
            days = _days_of_outcomes(own, plan, time, first)
            if with_history:
                every = [each.table for each in layout.tables]
                days = wanted_days(laid.table, every, plan, time, first)
            is_whole &= held.covers(days)
        lacking += [] if is_whole else [laid.table.key]
    return lacking


def require_fetched(layout: Layout, plan: Plan) -> None:
    for table in lacking_rows(layout, plan, with_history=False):
        raise refusal("not_fetched", table=table)
    for laid in layout.tables if layout.plan.data.timezone != "UTC" else ():
        unsure = [
            each for each in (laid.time, laid.exposure) if each in laid.table.extent.unsure_zones
        ]
        if unsure and not layout.plan.table(laid.table.key).timezone:
            raise refusal("unsure_zone", column=unsure[0], table=laid.table.key)

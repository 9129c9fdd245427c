"""The part that each column plays: as the plan says, or else as guessed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from abcore.config.conditions import Condition
from abcore.config.metric import Metric
from abcore.config.notation import FunnelSteps
from abcore.config.plan import AnyPlan, Plan, ResolvedPlan
from abcore.config.tables import Role, TablePlan
from abcore.config.values import NO_COLUMN, Match
from abcore.core.messages import InputError, about_table, question, refusal
from abcore.ingest.cells import NO_CELL, Cell, fold, is_blank
from abcore.ingest.columns import guessing
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.aliases import IdColumns, TwoIds, other_id, two_ids
from abcore.ingest.columns.arms import arm_column, likely_arm
from abcore.ingest.columns.conditions import (
    Filters,
    columns_of,
    exclusions_on,
    parsed_test,
    value_in,
)
from abcore.ingest.columns.currencies import Surety, amounts_in, currency_of, surety
from abcore.ingest.columns.guessing import exposure_column, outcome_of
from abcore.ingest.columns.names import (
    find_all,
    find_optional,
    is_none,
    with_names_found,
)
from abcore.ingest.columns.pooling import require_one_experiment
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.columns.summaries import require_no_totals
from abcore.ingest.columns.tables import (
    id_of_links,
    own_ids,
    stated_columns,
    time_of,
    time_of_links,
    user_of,
    with_tables_named,
)
from abcore.ingest.columns.vocabulary import column_of, event_id_column, tracker_of
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import Table
from abcore.ingest.syntax import Expression
from abcore.ingest.values import is_rounded_id


@dataclass(frozen=True, kw_only=True, eq=False)
class TableLayout:
    """One table's columns, as it spells them."""

    table: Table
    user: tuple[str, ...]
    """These columns hold the user's id. There are none if each row is a user."""
    time: str | None
    arm: str | None
    assigns: bool
    """Whether its rows put users in the experiment. Without an `arm`, all are in the same one."""
    alias: str | None = None
    """This column holds the same people's other id. It is `user` again if that is the only one."""
    exposure: str | None = None
    """In a flat join, this column says when the user entered, beside the event's own time."""
    event_id: str | None = None
    """An event that a tracker sent twice has the same one."""
    held_back: str | None = None
    """Where it is true, the row is outside the experiment."""
    enrolled: str | None = None
    """Where it is blank or false, the row's arm is only a flag's default, and assigns nobody."""
    currencies: dict[str, str] = field(default_factory=dict)
    """For each value that is money, the column that says in which currency."""

    def arm_cell(self, part: Part) -> Cell:
        if self.arm and self.enrolled:
            flag = part.cell(self.enrolled)
            is_outside = f"{is_blank(flag)} OR lower(trim({flag.text})) IN ('false', '0')"
            return Cell(f"IF({is_outside}, NULL, {part.cell(self.arm).text})")
        if self.arm:
            return part.cell(self.arm)
        return Cell("'everyone'") if self.assigns else NO_CELL

    @property
    def holds_outcomes(self) -> bool:
        return self.table.role is Role.EVENTS

    @property
    def may_overlap(self) -> bool:
        """Whether it stacks files in which a user and a time would show the same event twice."""
        return bool(self.holds_outcomes and self.user and self.time) and len(self.table.parts) > 1


@dataclass(frozen=True, kw_only=True)
class Layout:
    plan: ResolvedPlan
    guessed: dict[str, str]
    tables: tuple[TableLayout, ...]
    """The primary metric's events first, and any assignments last."""
    ids: TwoIds | None = None
    """This says how people's two ids go together, if any table links them."""

    @property
    def events(self) -> TableLayout:
        return self.tables[0]

    @property
    def assigning(self) -> TableLayout:
        return next(each for each in self.tables if each.assigns)

    @property
    def identities(self) -> list[int]:
        """These are the numbers of the tables of identities."""
        return [at for at, each in enumerate(self.tables) if each.table.role is Role.IDENTITIES]

    @cached_property
    def exclusions(self) -> list[Condition]:
        """These are all the conditions that leave users out, of the metrics and of the tables."""
        own = (each for table in self.plan.tables for each in table.exclude_users)
        return list(dict.fromkeys([*self.plan.exclusions, *own]))

    def called(self, name: str | None) -> TableLayout:
        return next((each for each in self.tables if each.table.key == name), self.events)

    def describing(self, column: str | None) -> list[TableLayout]:
        """The tables from which users take this trait. An order's country is not its buyer's."""
        having = [each for each in self.tables if column and each.table.named(column)]
        for role in (Role.ATTRIBUTES, Role.ASSIGNMENTS):
            if own := [each for each in having if each.table.role is role]:
                return own
        return having


def lay_out(tables: Sequence[Table], asked: Plan, *, needs_arms: bool = True) -> Layout:
    """Find every table's columns. The primary metric's events come first among the tables."""
    stated = stated_columns(asked, tables)
    plan = with_names_found(with_tables_named(asked), tables)
    assignments = next((table for table in tables if table.role is Role.ASSIGNMENTS), None)
    events, arm, plan = _events(
        tables[0], assignments, stated, plan, needs_arms, not asked.primary.names_outcome
    )
    last = []
    if assignments:
        with about_table(assignments.given_name):
            last.append(_assignments(assignments, stated[assignments.key], events, arm, plan))
        if plan.design.cluster_column in last[0].user:
            raise refusal("assignments_of_clusters", column=plan.design.cluster)
    others = [_further(each, events, plan) for each in tables[1:] if each is not assignments]
    laid, ids = _with_second_ids((events, *others, *last), stated, plan)
    laid = tuple(_with_further_parts(each, plan) for each in laid)
    written = _as_flags if asked.is_of_a_log else _as_tables
    plan, guessed = written(plan, laid, stated)
    if not asked.primary.names_outcome:
        guessed |= _guessed_outcome(plan.primary)
    return Layout(plan=ResolvedPlan.of(plan), guessed=guessed, tables=laid, ids=ids)


def _events(
    events: Table,
    assignments: Table | None,
    stated: Mapping[str, TablePlan],
    plan: Plan,
    needs_arms: bool,
    needs_outcome: bool,
) -> tuple[TableLayout, str, Plan]:
    """Lay out the primary metric's events. Returns the arm's column too, and the outcome's plan.

    Each guess is made among the columns that have no part yet.
    """
    own, assigning = stated[events.key], assignments or events
    with about_table(events.given_name, is_first=True):
        user = find_all(events, own.user, "user")
        time = find_optional(events, own.time, "time") if own.time else None
        exposure = None if assignments else guessing.flat_exposure(events, own.exposure_time, time)
    taken = [*named_columns(plan), *user, *filter(None, [time, exposure])]
    taken += filter(None, [column_of(assigning, tracker_of(assigning).held_back)])
    with about_table(assigning.given_name):
        arm = _arm(assigning, stated[assigning.key].arm, plan, taken, user, needs_arms)
    taken += filter(None, [arm, _enrolled(assigning, assigning.named(arm), plan)])
    with about_table(events.given_name, is_first=True):
        if not own.user:
            second = _second_of_two(events, own.alias or plan.data.alias, taken)
            user = guess_user(events, assignments, arm, [*taken, *second, *own_ids(events)])
            taken += [*user, *second]
        if not own.time and len(plan.primary.value) < 2:  # A wide panel's columns are its periods.
            time = guessing.time_column(events, user, taken, needs_outcome=needs_outcome)
            taken += filter(None, [time])
        if time and not user and not own.user:
            require_no_totals(events, arm, time, taken)
            choices = [*guessing.could_be_ids(events, taken), NO_COLUMN]
            raise question("which_user.or_rows", option="user", choices=choices)
    if exposure and not (time and user):
        raise refusal("flat_join_needs_time")
    require_one_experiment(assigning, arm, taken, Filters.on(assigning, plan).passes)
    if needs_outcome:
        plan = _with_guessed_outcome(plan, events, taken)
    optional = filter(None, [time, exposure, plan.design.cluster_column])
    _check_parts(plan, events, [*user, arm, *optional, *plan.primary.value], time)
    _check_ids(events, user)
    own_arm = None if assignments else events.named(arm)
    laid = TableLayout(table=events, user=user, time=time, arm=own_arm, assigns=not assignments)
    return replace(laid, exposure=exposure), arm, plan


def _second_of_two(table: Table, alias: str | None, taken: Sequence[str]) -> list[str]:
    """A second id is not guessed as the user, unless the table has no other."""
    column = table.named(alias or "")
    return [column] if column and other_id(table, column, taken) else []


def _further(table: Table, first: TableLayout, plan: Plan) -> TableLayout:
    """Lay out a table of other events, of attributes or of identities."""
    own, taken = plan.table(table.key), named_columns(plan)
    if not first.user:
        raise refusal("tables_need_user")
    if not table.rows:
        return TableLayout(table=table, user=(), time=None, arm=None, assigns=False)
    user: tuple[str, ...]
    with about_table(table.given_name):
        if table.role is Role.IDENTITIES:
            time = time_of_links(table, own) if first.time else None
            user = (id_of_links(table, own, first.user[0], time),)
        else:
            alias = None if own.user else table.named(own.alias or "")
            is_alone = alias and not other_id(table, alias, taken)
            user = (alias,) if alias and is_alone else user_of(table, own, first.user, taken)
            has_time = first.time and table.role is Role.EVENTS
            time = time_of(table, own, taken, user) if has_time else None
        _check_ids(table, user)
    return TableLayout(table=table, user=user, time=time, arm=None, assigns=False)


def _with_second_ids(
    laid: Sequence[TableLayout], stated: Mapping[str, TablePlan], plan: Plan
) -> tuple[tuple[TableLayout, ...], TwoIds | None]:
    """Give each table's ids their places, with the kind that was exposed as the user."""
    found = [
        IdColumns(each.table, each.user, stated[each.table.key], each.arm, each.assigns, each.time)
        for each in laid
    ]
    ids = two_ids(found, plan.data.alias)
    if not ids:
        return tuple(laid), None
    placed = (ids.columns.get(each.table.key, (each.user, None)) for each in laid)
    return tuple(
        replace(each, user=user, alias=alias)
        for each, (user, alias) in zip(laid, placed, strict=True)
    ), ids


def _with_further_parts(laid: TableLayout, plan: Plan) -> TableLayout:
    """Find the columns that no option names.

    A filter on the holdback overrules the tracker's own.
    """
    table, tracker = laid.table, tracker_of(laid.table)
    event_id, held_back = event_id_column(table, laid.user), column_of(table, tracker.held_back)
    return replace(
        laid,
        event_id=event_id if laid.holds_outcomes and event_id not in laid.user else None,
        held_back=None if held_back in (*named_columns(plan), laid.arm) else held_back,
        enrolled=_enrolled(table, laid.arm, plan),
        currencies=dict(_currencies(table, plan)) if laid.holds_outcomes else {},
    )


def _enrolled(table: Table, arm: str | None, plan: Plan) -> str | None:
    """Find the column that says who was in the experiment, unless it only repeats the arm."""
    column = column_of(table, words.ENROLLED)
    if not (arm and column) or column in (arm, *named_columns(plan)):
        return None
    cells = zip(table.sample(column), table.sample(arm), strict=True)
    inside = {own for flag, own in cells if own and fold(flag) not in ("", "false", "0")}
    return column if len(inside) > 1 else None


def _currencies(table: Table, plan: Plan) -> Iterator[tuple[str, str]]:
    """Yield each value that is money with its column of currencies.

    A denominator is mostly a count, so only its name makes it money.
    """
    for metric in plan.metrics:
        own = metric.value if metric.table in (None, table.key) else ()
        least = dict.fromkeys(own, Surety.BY_ITS_NUMBERS if not metric.counts_values else None)
        if metric.denominator and (metric.denominator_table or metric.table) in (None, table.key):
            least.setdefault(metric.denominator, Surety.BY_ITS_NAME)
        for written, wanted in least.items():
            value = value_in(table, written, "value")
            if wanted and isinstance(value, Expression) and surety(table, value.tree) >= wanted:
                yield written, str(currency_of(table, amounts_in(table, value.tree)[0]))


def named_columns(plan: AnyPlan) -> list[str]:
    """List the columns that have a part. One that SQL merely reads may have another too."""
    named = [*plan.design.breakdowns, plan.design.cluster_column]
    chosen: list[object] = [*plan.data.where, *(each for own in plan.tables for each in own.where)]
    for metric in plan.metrics:
        named += [*metric.value, metric.denominator, metric.once_per, *metric.covariates]
        chosen += [metric.event, metric.trigger, metric.funnel]
    named += [each.column for each in chosen if isinstance(each, Match | FunnelSteps)]
    return [name for name in named if name]


def _arm(
    table: Table,
    given: str | None,
    plan: Plan,
    taken: list[str],
    user: Sequence[str],
    needs_arms: bool,
) -> str:
    if given and not needs_arms and is_none(table, given):
        return NO_COLUMN
    if given:
        return table.find(given, "arm")
    try:
        own_user = [column for column in user if table.named(column)]
        return arm_column(table, taken, own_user, may_lack_one=not needs_arms)
    except InputError:
        if not needs_arms:
            return NO_COLUMN
        segments = [table.named(each) for each in plan.design.breakdowns]
        found = likely_arm(table, [each for each in taken if table.named(each) not in segments])
        if found and found in segments:
            raise refusal("by_the_arm", option="by", column=found) from None
        raise


def guess_user(
    events: Table, assignments: Table | None, arm: str, taken: list[str]
) -> tuple[str, ...]:
    """An id that both tables have is preferred."""
    if not assignments:
        return guessing.user_columns(events, events.named(arm), taken)
    shared = [column for column in events.columns if assignments.named(column)]
    if words.ranked(shared, words.USER):
        taken = taken + [column for column in events.columns if column not in shared]
    return guessing.user_columns(events, None, taken)


def _with_guessed_outcome(plan: Plan, events: Table, taken: list[str]) -> Plan:
    """A column that another metric measures may be the primary outcome too."""
    in_metrics = [name for metric in plan.further for name in metric.value]
    taken = [name for name in taken if name not in in_metrics]
    for test in exclusions_on(events, plan).values():
        taken += [each for each in columns_of(test) if not words.ranked([each], words.VALUE)]
    if chosen := plan.primary.filter:  # It may well be about the outcome, but not as a label.
        read = filter(None, map(events.named, columns_of(parsed_test(chosen, "filter"))))
        taken += [column for column in read if not is_numeric(events, column)]
    outcome = outcome_of(events, taken)
    if isinstance(outcome, Match):
        return plan.with_primary(event=outcome)
    return plan.with_primary(value=(outcome,) if outcome else ())


def _check_parts(plan: Plan, events: Table, playing: list[str], time: str | None) -> None:
    for column in playing:
        if playing.count(column) > 1:
            raise refusal("two_parts", column=column)
        twins = [
            each for each in events.columns if fold(each).startswith(f"{fold(column)} (column ")
        ]
        if any(events.sample(twin) != events.sample(column) for twin in twins):
            raise refusal("two_columns", column=column)
    widths = {len(metric.value) for metric in plan.metrics}
    if max(widths) > 1 and (time or len(widths) > 1):
        widest = max(plan.metrics, key=lambda metric: len(metric.value))
        raise refusal("bad_panel", option="value", column=widest.value[-1])


def _check_ids(events: Table, user: Sequence[str]) -> None:
    for column in user:
        rounded = list(filter(is_rounded_id, events.sample(column)))
        if len(rounded) > len(events.sample(column)) / 2:  # Fewer are counted as the rows are read.
            raise refusal("rounded_ids.most", example=rounded[0], column=column)


def _assignments(
    table: Table, own: TablePlan, events: TableLayout, arm: str, plan: Plan
) -> TableLayout:
    if not events.user:
        raise refusal("assignments_without_user")
    user = tuple(filter(None, map(table.named, events.user)))
    if table.given_name:
        user = user_of(table, own, events.user, [arm])
    elif len(user) != len(events.user):
        user = guessing.user_columns(table, arm, [arm])
    if len(user) != len(events.user):
        raise refusal("assignments_lack_user", column=events.user[0])
    time = own.time
    if time:
        time = find_optional(table, time, "exposure_time")
    elif events.time:
        time = exposure_column(table, events.table, events.time, [arm, *user, *named_columns(plan)])
    if not events.time:
        time = None
    return TableLayout(table=table, user=user, time=time, arm=table.named(arm), assigns=True)


def _as_flags(
    plan: Plan, laid: Sequence[TableLayout], stated: Mapping[str, TablePlan]
) -> tuple[Plan, dict[str, str]]:
    """Write a log's columns into its plan as flags would. Returns those that were guessed too."""
    events, last = laid[0], laid[-1]
    user, arm, time = events.user or (NO_COLUMN,), last.arm or NO_COLUMN, events.time or NO_COLUMN
    exposure_time: str | None = last.time or NO_COLUMN
    if last is events:
        exposure_time = events.exposure or (plan.data.exposure_time and NO_COLUMN)
    alias = next((each.alias for each in laid if each.alias), plan.data.alias)
    of_events, of_last = stated[events.table.key], stated[last.table.key]
    found = {
        "arm": None if of_last.arm else arm,
        "user": None if of_events.user else ",".join(user),
        "alias": None if plan.data.alias else alias,
        "time": None if of_events.time else time,
        "exposure_time": None if plan.data.exposure_time else exposure_time,
    }
    plan = plan.with_data(user=user, alias=alias, arm=arm, time=time, exposure_time=exposure_time)
    return plan, {name: column for name, column in found.items() if column}


def _as_tables(
    plan: Plan, laid: Sequence[TableLayout], stated: Mapping[str, TablePlan]
) -> tuple[Plan, dict[str, str]]:
    """Write the columns into each table's own keys. Returns those that were guessed too.

    The top of the plan then names no column, so that the metrics can change tables.
    """
    tables, guessed = {each.name: each for each in plan.tables}, {}
    for each in (each for each in laid if each.table.rows):
        name = each.table.key
        time = None if each.table.role is Role.ATTRIBUTES else each.time or NO_COLUMN
        own = stated[name]
        is_declined = NO_COLUMN in (own.alias, plan.data.alias)
        is_implied = each.alias in each.user and not own.alias  # Its name says which kind it is.
        alias = NO_COLUMN if is_declined and not each.alias else None if is_implied else each.alias
        exposure_time = each.exposure or (own.exposure_time and NO_COLUMN)
        columns: dict[str, Any] = {
            "time": time,
            "arm": each.arm,
            "alias": alias,
            "exposure_time": exposure_time,
        }
        tables[name] = replace(tables[name], user=each.user or (NO_COLUMN,), **columns)
        for key, column in {"user": ",".join(each.user), **columns}.items():
            if column and not getattr(stated[name], key):
                guessed[f"tables.{name}.{key}"] = column
    first = stated[laid[0].table.key]
    # The same name in another table is no guess.
    said = (",".join(first.user), first.time, plan.data.alias)
    plan = plan.with_data(user=(), alias=None, time=None, arm=None, exposure_time=None)
    plan = replace(plan, tables=tuple(tables.values()))
    return plan, {key: column for key, column in guessed.items() if column not in said}


def _guessed_outcome(metric: Metric) -> dict[str, str]:
    if metric.event:
        return {"event": str(metric.event)}
    return {"value": ",".join(metric.value) or NO_COLUMN}

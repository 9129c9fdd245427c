"""Several named tables: which of them a plan uses, and each one's own columns."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from abcore.config.metric import Metric
from abcore.config.plan import AnyPlan, Plan
from abcore.config.tables import EVENTS, Role, TablePlan
from abcore.config.values import NO_COLUMN
from abcore.core.messages import InputError, question, refusal, suggestion
from abcore.ingest.cells import fold, mentions, words_in
from abcore.ingest.columns import guessing
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.aliases import other_id
from abcore.ingest.columns.conditions import condition_in
from abcore.ingest.columns.names import find_all, find_optional
from abcore.ingest.columns.sample import holds_dates, is_filled
from abcore.ingest.sources.table import Table

P = TypeVar("P", bound=AnyPlan)
_ASSIGNING = ("exposure", "assignment", "allocation", "enrollment", "enrolment", "bucketing")
_OF_USERS = {"users", "customers", "visitors", "members", "profiles", "attributes", "people"}
_OF_LINKS = {"identities", "identity", "identifies", "aliases"}
_LINKING = ("link", "login", "logged", "identify", "identified")


def likely_role(name: str) -> str:
    """From a table's name, where nobody has said."""
    if mentions(name, _ASSIGNING):
        return "assignments"
    if _OF_LINKS.intersection(words_in(name)):
        return "identities"
    return "attributes" if _OF_USERS.intersection(words_in(name)[-1:]) else "events"


def with_tables_named(plan: P) -> P:
    """Give each metric its table, which may be left out only where there is no choice."""
    if plan.is_of_a_log:
        for option in (option for metric in plan.metrics for option in metric.tables):
            raise refusal("no_tables", option=option)
        return plan
    names = [each.name for each in plan.tables if each.role == Role.EVENTS]
    if not names:
        raise refusal("no_events_table")

    def named(metric: Metric) -> Metric:
        if not metric.table and len(names) > 1:
            if metric.is_primary:
                raise question("which_table", option="table", choices=names)
            raise refusal("metric_without_table", name=metric.name, known=names)
        for option, name in metric.tables.items():
            if name not in names:
                hint = suggestion(name, names)
                raise refusal("no_such_events", option=option, name=name, suggestion=hint)
        return replace(metric, table=metric.table or names[0])

    return replace(plan, metrics=tuple(map(named, plan.metrics)))


def tables_in_use(plan: AnyPlan, given: Collection[str] = ()) -> list[TablePlan]:
    """List the tables to read: the primary metric's first, and the assignments last.

    `given` names the tables that there are data for, which tells whether a log has assignments.
    """
    metrics, every = with_tables_named(plan).metrics, plan.tables_among(given)
    in_metrics = [name for each in metrics for name in each.tables.values()] or [EVENTS]
    is_searched = plan.exclusions or plan.data.alias not in (None, NO_COLUMN)
    others = [
        each.name
        for each in every
        if each.role == Role.EVENTS
        and (is_searched or each.exclude_users or each.alias not in (None, NO_COLUMN))
    ]
    describing = (Role.ATTRIBUTES, Role.IDENTITIES, Role.ASSIGNMENTS)
    rest = [each for role in describing for each in every if each.role == role]
    return [*map(plan.table, dict.fromkeys([*in_metrics, *others])), *rest]


def has_a_part(table: Table, plan: AnyPlan) -> bool:
    """Events that no metric measures are read only if they leave users out, or link ids."""
    own, metrics = plan.table(table.key), with_tables_named(plan).metrics
    is_measured = any(table.key in each.tables.values() for each in metrics)
    if is_measured or plan.is_of_a_log or table.role is not Role.EVENTS:
        return True
    if own.exclude_users or own.alias not in (None, NO_COLUMN):
        return True
    if (alias := table.named(plan.data.alias or "")) and other_id(table, alias, own_ids(table)):
        return True
    for given in plan.exclusions:
        with suppress(InputError):  # Its columns are another table's.
            condition_in([table], given, "exclude_users")
            return True
    return False


def stated_columns(plan: Plan, tables: Sequence[Table]) -> dict[str, TablePlan]:
    """Give each table's plan by its name, with what the flags say of its columns.

    `--user` and `--time` speak of the first table, and `--arm` and `--exposure-time` of the one
    that assigns. They hold over what the table itself says.
    """
    data, stated = plan.data, {table.key: plan.table(table.key) for table in tables}
    first = stated[tables[0].key]
    stated[first.name] = replace(first, user=data.user or first.user, time=data.time or first.time)
    if tables[-1].role is Role.ASSIGNMENTS:
        last = stated[tables[-1].key]
        last = replace(last, time=data.exposure_time or last.time or last.exposure_time)
        last = replace(last, exposure_time=None)
    else:
        last = stated[first.name]
        last = replace(last, exposure_time=data.exposure_time or last.exposure_time)
    return stated | {last.name: replace(last, arm=data.arm or last.arm)}


def as_one_table(plan: Plan, table: Table) -> Plan:
    """Say at the top of the plan all that it says of this table, as summaries are read."""
    own = stated_columns(plan, [table])[table.key]
    where = tuple(dict.fromkeys([*plan.data.where, *own.where]))
    data = own.reading(plan.data)
    plan = plan.with_data(
        decimal=data.decimal, date_order=data.date_order, skip_bad_rows=data.skip_bad_rows
    )
    return with_tables_named(plan).with_data(user=own.user, time=own.time, arm=own.arm, where=where)


def user_of(
    table: Table, own: TablePlan, like: Sequence[str], taken: Sequence[str]
) -> tuple[str, ...]:
    """The id, which is likeliest to be named as in the first table."""
    user = find_all(table, own.user, "user") if own.user else ()
    if not own.user and all(map(table.named, like)):
        user = find_all(table, like, "user")
    elif not own.user and table.role is Role.ATTRIBUTES and _numbering(table):
        user = (_numbering(table)[0],)
    elif not own.user:
        user = guessing.user_columns(table, None, [*taken, *own_ids(table)])
    if not user:
        choices = guessing.could_be_ids(table, taken) or table.columns
        raise question("which_user.of_table", option="user", choices=choices, table=table.key)
    if len(user) != len(like):
        raise refusal("unlike_id_columns", table=table.key, own=user, others=like)
    return user


def _numbering(table: Table) -> list[str]:
    """In a table called orders, "id" and "order_id" number the orders."""
    thing = "".join(words_in(table.key)[-1:]).removesuffix("s")
    names = (f"{thing}id", "id", "uuid")
    return [each for name in names for each in table.columns if "".join(words_in(each)) == name]


def own_ids(table: Table) -> list[str]:
    """List the columns that number the table's own rows, if another column is the user's id."""
    own = _numbering(table) if table.given_name and likely_role(table.key) != "attributes" else []
    others = [each for each in table.columns if each not in own]
    return own if words.ranked(others, words.USER) else []


def time_of(table: Table, own: TablePlan, taken: Sequence[str], user: Sequence[str]) -> str:
    """Find the time column of further events, in a plan whose first table has times."""
    if own.time:
        time = find_optional(table, own.time, "time")
    else:
        time = guessing.time_column(table, user, [*taken, *user])
    if not time:
        raise refusal("table_without_time", option="time", table=table.key)
    return time


def time_of_links(table: Table, own: TablePlan) -> str | None:
    """Find when each link of a table of identities was made. A date of sign-up would not say."""
    if own.time:
        return find_optional(table, own.time, "time")
    worded = [each for each in table.columns if mentions(each, _LINKING)]
    named = [*worded, *words.ranked(table.columns, words.PLAIN_TIME)]
    return next(
        (each for each in named if holds_dates(table, each) and is_filled(table, each)), None
    )


def id_of_links(table: Table, own: TablePlan, like: str, time: str | None) -> str:
    """Find one of the two ids in a table of identities. Which of them it is does not matter."""
    if own.user:
        return table.find(own.user[0], "user")
    free = [
        each
        for each in table.columns
        if fold(each) not in (fold(own.alias or ""), fold(time or ""))
    ]
    named = [each for each in free if fold(each) == fold(like)]
    return next(iter([*named, *words.ranked(free, words.USER), *free, *table.columns]))

"""Several named tables: which of them a plan uses, and each one's own columns."""

from collections.abc import Sequence
from dataclasses import replace

from abcore.messages import question, refusal, suggestion
from abcore.parsing.words import mentions, words_in
from abcore.plans.metric import Metric
from abcore.plans.plan import Plan
from abcore.plans.tables import TablePlan
from abcore.plans.values import Match
from abcore.schema import guess
from abcore.schema import vocabulary as words
from abcore.schema.names import find_all, find_optional
from abcore.sources.table import Role, Table

_ASSIGNING = ("exposure", "assignment", "allocation", "enrollment", "enrolment", "bucketing")
_OF_USERS = {"users", "customers", "visitors", "members", "profiles", "attributes", "people"}


def likely_role(name: str) -> str:
    """From a table's name, where nobody has said."""
    if mentions(name, _ASSIGNING):
        return "assignments"
    return "attributes" if _OF_USERS.intersection(words_in(name)[-1:]) else "events"


def with_tables_named(plan: Plan) -> Plan:
    """Each metric with its table, which may be left out only where there is no choice."""
    names = [each.name for each in plan.tables if each.role == "events"]
    if not plan.tables:
        for option in (option for metric in plan.metrics for option in metric.tables):
            raise refusal("no_tables", option=option)
        return plan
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


def tables_in_use(plan: Plan) -> list[TablePlan]:
    """The primary metric's first, and the assignments last."""
    metrics = with_tables_named(plan).metrics
    measured = [name for each in metrics for name in each.tables.values()]
    rest = [
        each for role in ("attributes", "assignments") for each in plan.tables if each.role == role
    ]
    return [*map(plan.table, dict.fromkeys(measured)), *rest]


def flattened(plan: Plan, tables: Sequence[Table]) -> Plan:
    """With the first and last tables' columns at the top, as a log and its assignments have them.

    What is said at the top holds over what a table says.
    """
    plan, data = with_tables_named(plan), plan.data
    own = tuple(_with_filters_found(each, tables) for each in plan.tables)
    plan = replace(plan, tables=own)
    first, last = (plan.table(each.key) for each in (tables[0], tables[-1]))
    has_assignments = tables[-1].role is Role.ASSIGNMENTS
    return plan.with_data(
        user=data.user or first.user,
        time=data.time or first.time,
        arm=data.arm or (last if has_assignments else first).arm,
        exposure_time=data.exposure_time or (last.time if has_assignments else None),
    )


def unflattened(plan: Plan) -> Plan:
    """Once each table has its columns, the top says none, and the metrics can change tables."""
    return plan.with_data(user=(), time=None, arm=None, exposure_time=None) if plan.tables else plan


def _with_filters_found(own: TablePlan, tables: Sequence[Table]) -> TablePlan:
    for table in (each for each in tables if each.key == own.name):
        where = tuple(Match(table.find(column, "where"), label) for column, label in own.where)
        return replace(own, where=where)
    return own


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
        user = guess.user_columns(table, None, [*taken, *own_ids(table)])
    if not user:
        choices = guess.could_be_ids(table, taken) or table.columns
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
    """Those that are not the user's, since the table has another id."""
    own = _numbering(table) if table.key and likely_role(table.key) != "attributes" else []
    others = [each for each in table.columns if each not in own]
    return own if words.ranked(others, words.USER) else []


def time_of(table: Table, own: TablePlan, taken: Sequence[str], user: Sequence[str]) -> str:
    """Of events, in a plan whose first table has times."""
    if own.time:
        time = find_optional(table, own.time, "time")
    else:
        time = guess.time_column(table, user, [*taken, *user])
    if not time:
        raise refusal("table_without_time", option="time", table=table.key)
    return time

"""The part of a plan that names its tables, says where each is, and gives it a role."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from pathlib import PurePath
from typing import Any

from abcore.config import values as v
from abcore.config.conditions import Condition
from abcore.config.metric import Metric
from abcore.config.options import LateChange, PlanPart, Stage, plan_option
from abcore.config.parts import DataPlan
from abcore.core.formatting import quoted
from abcore.core.limits import MAX_TABLES
from abcore.core.messages import refusal


class Role(StrEnum):
    """What a table's rows are, in the order in which tables are read."""

    EVENTS = "events"
    ATTRIBUTES = "attributes"
    IDENTITIES = "identities"
    ASSIGNMENTS = "assignments"


EVENTS, ASSIGNMENTS = Role.EVENTS.value, Role.ASSIGNMENTS.value
"""A plain log and its assignments are read as two tables of these names."""
_SOURCE = ("file", "connection", "table", "query", "columns")
_opening = partial(plan_option, stage=Stage.OPEN)


def _no_url(given: Any) -> str:
    """A URL may hold a password, so it is refused without being repeated."""
    if "://" in str(given):
        raise refusal("url_in_plan")
    return v.text(given)


def _as_in_any_plan(name: str, *, late: LateChange) -> Any:
    """Declare a table's own version of an option. Left out, the plan's holds."""
    own = (DataPlan.plan_options() | Metric.plan_options())[name]
    more = {"default": own.default, "key": own.key, "stage": own.stage, "late": late}
    return plan_option(own.choices or own.parse, own.title, own.help, **more)


def _lookback(given: Any) -> int | str:
    try:
        return "all" if given == "all" else v.Whole(0, 3650)(given)
    except ValueError:
        raise ValueError("a number of days, such as 7, or 'all'") from None


@dataclass(frozen=True, kw_only=True)
class TablePlan(PlanPart):
    name: str = _opening(
        v.text, "Name", "What metrics call the table.", default="", late=LateChange.HARMLESS
    )
    role: str = _opening(
        ("events", "assignments", "attributes", "identities"),
        "Role",
        "Events are what users did; assignments say who is in which variant; attributes have one "
        "row a user, for segments, covariates and clusters; identities pair one person's two ids.",
        default=Role.EVENTS,
        late=LateChange.SUSPECT,
    )
    file: str | None = _opening(
        _no_url, "File", "A file, a folder, or a SQLite or DuckDB file.", late=LateChange.HARMLESS
    )
    connection: str | None = _opening(
        _no_url, "Connection", "The name of a database connection.", late=LateChange.HARMLESS
    )
    table: str | None = _opening(
        v.text, "Table", "A table or a view of the database.", late=LateChange.SUSPECT
    )
    query: str | None = _opening(v.text, "Query", "One SELECT statement.", late=LateChange.SUSPECT)
    columns: tuple[str, ...] = _opening(
        v.texts, "Columns", "Fetch only these.", default=(), late=LateChange.HARMLESS
    )
    lookback: int | str = plan_option(
        _lookback,
        "Lookback",
        "Give a number of days only if rows older than that never change. A refresh then asks for "
        "those days alone.",
        default="all",
        stage=Stage.EVALUATE,
        late=LateChange.HARMLESS,
    )
    timeout: float = plan_option(
        v.number(0, 86_400, strict=True),
        "Timeout",
        "Seconds that a query may take.",
        default=600.0,
        stage=Stage.EVALUATE,
        late=LateChange.HARMLESS,
    )
    user: tuple[str, ...] = _as_in_any_plan("user", late=LateChange.SUSPECT_ONCE_STATED)
    time: str | None = _as_in_any_plan("time", late=LateChange.SUSPECT_ONCE_STATED)
    alias: str | None = _as_in_any_plan("alias", late=LateChange.SUSPECT)
    exposure_time: str | None = _as_in_any_plan(
        "exposure_time", late=LateChange.SUSPECT_ONCE_STATED
    )
    arm: str | None = _as_in_any_plan("arm", late=LateChange.HARMLESS)
    where: tuple[Condition, ...] = _as_in_any_plan("where", late=LateChange.SUSPECT)
    exclude_users: tuple[Condition, ...] = _as_in_any_plan("exclude_users", late=LateChange.SUSPECT)
    once_per: str | None = _as_in_any_plan("once_per", late=LateChange.SUSPECT)
    timezone: str | None = plan_option(
        v.zone,
        "Its time zone",
        "That of its times without an offset.",
        stage=Stage.READ,
        late=LateChange.SUSPECT,
    )
    date_order: str | None = _as_in_any_plan("date_order", late=LateChange.HARMLESS)
    decimal: str | None = _as_in_any_plan("decimal", late=LateChange.HARMLESS)
    currency: str | None = _as_in_any_plan("currency", late=LateChange.SUSPECT)
    rates: tuple[tuple[str, float], ...] = _as_in_any_plan("rates", late=LateChange.SUSPECT)
    sheets: tuple[str, ...] = _as_in_any_plan("sheet", late=LateChange.HARMLESS)
    encoding: str | None = _as_in_any_plan("encoding", late=LateChange.HARMLESS)
    skip_bad_rows: bool = _as_in_any_plan("skip_bad_rows", late=LateChange.HARMLESS)
    drop_duplicates: bool | None = _as_in_any_plan(
        "drop_duplicates", late=LateChange.SUSPECT_ONCE_STATED
    )

    @property
    def source(self) -> tuple[object, ...]:
        """All that says which rows it has."""
        return tuple(getattr(self, name) for name in _SOURCE)

    @property
    def has_source(self) -> bool:
        """One that can be read again, as an upload cannot."""
        return bool(self.file or self.connection)

    def reading(self, data: DataPlan) -> DataPlan:
        """The plan's reading options, as they hold for this table."""
        names = ("date_order", "decimal", "currency", "rates", "encoding", "skip_bad_rows")
        own = {name: value for name in names if (value := getattr(self, name))}
        if self.drop_duplicates is not None:
            own["drop_duplicates"] = self.drop_duplicates
        if self.connection and not self.decimal:
            own["decimal"] = None  # That is for files: a database writes numbers one way.
        return replace(data, sheets=self.sheets, **own)

    def without_query(self) -> "TablePlan":
        """A query may name people or hold a secret. What replaces it is no SQL, and cannot run."""
        return replace(self, query=self.query and "(not shown)")

    def without_folder(self) -> "TablePlan":
        return replace(self, file=self.file and PurePath(self.file).name)


def named_tables(given: Any) -> tuple[TablePlan, ...]:
    if not isinstance(given, Mapping) or not all(isinstance(e, Mapping) for e in given.values()):
        raise refusal("bad_tables")
    if len(given) > MAX_TABLES:
        raise refusal("too_many_tables", limit=MAX_TABLES)
    tables = tuple(_named_table(str(name), settings) for name, settings in given.items())
    if len(assigning := [each.name for each in tables if each.role == Role.ASSIGNMENTS]) > 1:
        raise refusal("several_assignments", names=assigning)
    return tables


def _named_table(name: str, settings: Mapping[str, Any]) -> TablePlan:
    table = TablePlan.parse(
        {**settings, "name": name}, lambda setting: f"{setting} of table {quoted(name)}"
    )
    for one, other in (("file", "connection"), ("table", "query")):
        if getattr(table, one) and getattr(table, other):
            raise refusal("table_has_both", name=name, one=one, other=other)
    return table


def written_tables(tables: tuple[TablePlan, ...]) -> dict[str, dict[str, Any]]:
    """Write tables as a plan file has them."""
    return {each.name: replace(each, name="").to_dict() for each in tables}

"""A whole plan, and the one place where flat flags, keywords and file keys map onto its parts."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from abcore.config.conditions import Condition
from abcore.config.metric import BETTER, SHAPING_OPTIONS, Metric
from abcore.config.options import (
    LateChange,
    PlanOption,
    PlanPart,
    Stage,
    known_settings,
    parsed,
    plan_option,
)
from abcore.config.parts import DataPlan, DesignPlan, InferencePlan
from abcore.config.tables import ASSIGNMENTS, EVENTS, Role, TablePlan, named_tables, written_tables
from abcore.config.values import NO_COLUMN, as_list
from abcore.core.formatting import quoted
from abcore.core.limits import MAX_METRICS
from abcore.core.messages import refusal

T = TypeVar("T")
Part = TypeVar("Part", bound=PlanPart)
_CLEARED_BY_NONE = (
    *("funnel", "trigger", "denominator", "by", "filter", "once_per", "exclude_users", "rates"),
    *("unit", *SHAPING_OPTIONS),
)
"""In a change of plan, the word "none" takes any of these away."""
HOURS_IN = {"hour": 1, "day": 24, "week": 7 * 24}
_IN_PERIODS = ("horizon", "min_looks", "cohort", "window", "delay")


def _further_metrics(given: Any) -> tuple[Metric, ...]:
    if not isinstance(given, list | tuple) or not all(isinstance(each, Mapping) for each in given):
        raise ValueError("a list of tables, one a metric")
    if len(given) > MAX_METRICS:
        raise refusal("too_many_metrics", limit=MAX_METRICS)
    metrics = tuple(_further_metric(each, place) for place, each in enumerate(given, 1))
    names = [metric.name for metric in metrics]
    for name in names:
        if names.count(name) > 1:
            raise refusal("metric_named_twice", name=name)
    return metrics


def _further_metric(given: Mapping[str, Any], place: int) -> Metric:
    title = quoted(given.get("name") or place)
    metric = Metric.parse(given, lambda setting: f"{setting} of metric {title}")
    if not metric.name:
        raise refusal("unnamed_metric", place=place)
    if metric.is_guardrail and metric.margin is None:
        raise refusal("no_margin", name=metric.name)
    if metric.goal != BETTER:
        raise refusal("goal_of_further_metric", name=metric.name)
    if metric.filter and not metric.names_outcome:
        return replace(metric, value=(NO_COLUMN,))
    if not metric.names_outcome:
        raise refusal("measures_nothing", name=metric.name)
    return metric


def _written(metric: Metric) -> dict[str, Any]:
    """A further metric that counts rows must say so."""
    return metric.to_dict() | ({} if metric.names_outcome else {"value": [NO_COLUMN]})


def _says_none(given: Any) -> bool:
    return given in (NO_COLUMN, [NO_COLUMN])


def _displaced(before: Mapping[str, Any], changes: Mapping[str, Any]) -> list[str]:
    """The settings that belong to the outcome or the kind which the changes replace."""
    if changes.get("funnel"):
        return ["value", "event", "quantile", "quantile_of", "at_least", "once_per"]
    names = ["funnel"] if changes.get("value") or changes.get("event") else []
    if changes.get("metric") not in (None, before.get("metric")):
        names += ["funnel", "quantile", "quantile_of", "at_least"]
    return names if changes.get("quantile", True) else [*names, "quantile_of"]


def lengths_in(every: str | None, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Restate the settings that count periods in periods of another length, rounding up."""
    was, now = (HOURS_IN.get(str(each), 24) for each in (settings.get("every"), every))

    def restated(own: Mapping[str, Any]) -> dict[str, Any]:
        counts = (name for name in _IN_PERIODS if str(own.get(name)).strip().isdecimal())
        return {name: math.ceil(int(own[name]) * was / now) for name in counts}

    if was == now:
        return {}
    further = [each | restated(each) for each in settings.get("metrics") or ()]
    has_changed = further and further != settings["metrics"]
    return restated(settings) | ({"metrics": further} if has_changed else {})


def _kind_settings(settings: Mapping[str, Any]) -> list[bool]:
    """Which are given, of those that make a metric a ratio, a funnel, a quantile or a threshold."""
    kinds = (["denominator", "denominator_table"], ["funnel"], ["quantile"], ["at_least"])
    return [any(map(settings.get, names)) for names in kinds]


def as_primary(settings: Mapping[str, T]) -> dict[str, T]:
    """A metric's settings under the names that they have at the top of a plan."""
    kept = {key: value for key, value in settings.items() if key != "role"}
    return {"metric_name" if key == "name" else key: value for key, value in kept.items()}


PARTS: dict[str, dict[str, PlanOption]] = {
    "data": DataPlan.plan_options(),
    "metric": as_primary(Metric.plan_options()),
    "design": DesignPlan.plan_options(),
    "inference": InferencePlan.plan_options(),
}
"""This holds each part's options by flat name. Those of "metric" are the primary metric's."""

OPTIONS = {name: each for part in PARTS.values() for name, each in part.items()}
"""This holds every option that a flat plan may have."""
OPTIONS["metrics"] = plan_option(
    _further_metrics,
    "Other metrics",
    "Guardrails and informational metrics.",
    default=(),
    stage=Stage.READ,
    late=LateChange.SUSPECT,
).metadata["option"]
OPTIONS["tables"] = plan_option(
    named_tables,
    "Tables",
    "Where the data are, if in several places.",
    default=(),
    stage=Stage.OPEN,
    late=LateChange.SUSPECT,
).metadata["option"]


@dataclass(frozen=True, kw_only=True)
class AnyPlan:
    """The parts that a `Plan` and a `ResolvedPlan` both have."""

    data: DataPlan = field(default_factory=DataPlan)
    metrics: tuple[Metric, ...] = (Metric(role="primary"),)
    """The primary metric comes first."""
    design: DesignPlan = field(default_factory=DesignPlan)
    inference: InferencePlan = field(default_factory=InferencePlan)
    tables: tuple[TablePlan, ...] = ()
    """These are the tables that the user named. The plan of a plain log names none."""

    @property
    def primary(self) -> Metric:
        return self.metrics[0]

    @property
    def further(self) -> tuple[Metric, ...]:
        return self.metrics[1:]

    @property
    def is_of_a_log(self) -> bool:
        """Whether the plan speaks of one log, with flags for its columns, and names no tables."""
        return not self.tables

    @property
    def open_to_history(self) -> list[int]:
        """These are the places of the metrics that take their history unasked, if they have one.

        The primary metric's "none" declines it for all that do not name it.
        """
        if self.primary.declines_covariates:
            return []
        return [place for place, metric in enumerate(self.metrics) if not metric.covariates]

    @property
    def exclusions(self) -> list[Condition]:
        """These are the conditions by which any of the metrics leaves users out."""
        return list(dict.fromkeys(each for own in self.metrics for each in own.exclude_users))

    def tables_among(self, given: Collection[str]) -> tuple[TablePlan, ...]:
        """List the plan's tables. A log has `events`, and `assignments` if those were given."""
        events = TablePlan(name=EVENTS, sheets=self.data.sheets)
        assignments = TablePlan(name=ASSIGNMENTS, role=Role.ASSIGNMENTS)
        return self.tables or ((events, assignments) if ASSIGNMENTS in given else (events,))

    def table(self, name: str) -> TablePlan:
        return next(each for each in self.tables_among([name]) if each.name == name)

    def of_table(self, name: str) -> Self:
        """Give the plan with that table's own reading options in force."""
        return replace(self, data=self.table(name).reading(self.data))

    def to_dict(self) -> dict[str, Any]:
        """Give the flat settings that differ from their defaults, as `Plan.parse` reads them."""
        flat = as_primary(self.primary.to_dict())
        for part in (self.data, self.design, self.inference):
            flat |= part.to_dict()
        if self.tables:
            flat["tables"] = written_tables(self.tables)
        if self.further:
            flat["metrics"] = [_written(metric) for metric in self.further]
        return flat

    def differs_from(self, other: "AnyPlan") -> bool:
        """Whether any setting differs, other than a file's folder or the record of fixing."""
        own, theirs = (each.without_folders().with_inference(fixed=None) for each in (self, other))
        return own.to_dict() != theirs.to_dict()

    def up_to(self, stage: Stage) -> list[dict[str, Any]]:
        """Give all that the stages up to this one depend on. Equal values give equal results."""
        parts = (self.data, self.design, self.inference, *self.metrics, *self.tables)
        return [part.fields_up_to(stage) for part in parts]

    def without_folders(self) -> Self:
        """Leave out this machine's paths, for those who need not know them."""
        return replace(self, tables=tuple(each.without_folder() for each in self.tables))

    def without_queries(self) -> Self:
        """Leave out the tables' SQL, for whatever may be forwarded."""
        return replace(self, tables=tuple(each.without_query() for each in self.tables))

    def without_declined(self) -> Self:
        """Leave out the word with which a metric declines any covariate."""
        metrics = (
            replace(each, covariates=()) if each.declines_covariates else each
            for each in self.metrics
        )
        return replace(self, metrics=tuple(metrics))

    def with_primary(self, **fields: Any) -> Self:
        return replace(self, metrics=(replace(self.primary, **fields), *self.further))

    def with_data(self, **fields: Any) -> Self:
        return replace(self, data=replace(self.data, **fields))

    def with_design(self, **fields: Any) -> Self:
        return replace(self, design=replace(self.design, **fields))

    def with_inference(self, **fields: Any) -> Self:
        return replace(self, inference=replace(self.inference, **fields))

    @property
    def design_in_force(self) -> DesignPlan:
        """An arm that is left out takes its weight out of the planned split with it."""
        left_out = {each.strip().casefold() for each in self.data.exclude_arm}

        def kept(weights: tuple[tuple[str, float], ...]) -> tuple[tuple[str, float], ...]:
            rest = tuple(each for each in weights if each[0].casefold() not in left_out)
            return rest if any(weight for _, weight in rest) else weights

        changes = (replace(each, weights=kept(each.weights)) for each in self.design.split_from)
        return replace(self.design, split=kept(self.design.split), split_from=tuple(changes))

    def changed(self, **changes: Any) -> "Plan":
        """Ask for the same with some flat settings changed.

        None clears a setting, and for some settings so does "none".
        """
        before = self.to_dict()
        changes |= {name: None for name in _CLEARED_BY_NONE if _says_none(changes.get(name))}
        settings = before | dict.fromkeys(_displaced(before, changes))
        if "every" in changes:
            settings |= lengths_in(changes["every"], before)
        settings |= changes
        if _kind_settings(settings) != _kind_settings(before) and "metric" not in changes:
            settings["metric"] = None  # The kind of metric comes and goes with them.
        return Plan.parse(settings)


def mending(settings: Mapping[str, Any], typed: Mapping[str, str]) -> dict[str, Any]:
    """Give the changes that a mend makes to a plan's flat settings. One that repeats is added."""
    changes: dict[str, Any] = {name: text or None for name, text in typed.items()}
    for name in (each for each in changes if each in OPTIONS and OPTIONS[each].repeats):
        before = as_list(settings.get(name) or [])
        changes[name] = before if changes[name] in before else [*before, changes[name]]
    return changes


@dataclass(frozen=True, kw_only=True)
class Plan(AnyPlan):
    """What the user asked for. Whatever it leaves out is yet to be guessed from the data."""

    @staticmethod
    def parse(given: Mapping[str, Any]) -> "Plan":
        """Check flat settings, as flags, keywords, forms and files give them."""
        settings = known_settings(given, OPTIONS)

        def part(name: str) -> dict[str, Any]:
            return {key: value for key, value in settings.items() if key in PARTS[name]}

        of_primary = part("metric")
        name = of_primary.pop("metric_name", None)
        name = None if name is None else parsed("metric_name", OPTIONS["metric_name"], name)
        primary = replace(Metric.parse(of_primary), role="primary", name=name)
        further = parsed("metrics", OPTIONS["metrics"], settings.get("metrics", ()))
        return Plan(
            data=DataPlan.parse(part("data")),
            metrics=(primary, *further),
            design=DesignPlan.parse(part("design")),
            inference=InferencePlan.parse(part("inference")),
            tables=named_tables(settings.get("tables", {})),
        )


@dataclass(frozen=True, kw_only=True)
class ResolvedPlan(AnyPlan):
    """A plan with its guesses made, and its names spelt as the data spell them.

    Reading resolves the columns, aggregating the metrics' kinds, and evaluating the control and
    the directions. What is absent here is truly absent: a metric without a value counts rows.
    """

    @staticmethod
    def of(plan: AnyPlan) -> "ResolvedPlan":
        """Take a plan in which nothing is left to guess."""
        return ResolvedPlan(**vars(plan))

    @staticmethod
    def parse(settings: Mapping[str, Any]) -> "ResolvedPlan":
        """Read back what `document` or `to_dict` wrote."""

        def resolved(metric: Metric) -> Metric:
            if metric.quantile and not metric.quantile_of:  # Formats 1 and 2 leave it unsaid.
                metric = replace(metric, quantile_of="users")
            return replace(metric, value=()) if metric.value == (NO_COLUMN,) else metric

        plan = ResolvedPlan.of(Plan.parse(settings))
        return replace(plan, metrics=tuple(map(resolved, plan.metrics))).without_declined()

    def restated(self) -> Plan:
        """Ask for exactly this plan, so that a later file is read the same way."""

        def stated(metric: Metric) -> Metric:
            value = metric.value if metric.names_outcome else (NO_COLUMN,)
            return replace(metric, value=value, covariates=metric.covariates or (NO_COLUMN,))

        plan = Plan(**vars(self))
        return (
            plan if self.data.summary else replace(plan, metrics=tuple(map(stated, self.metrics)))
        )

    def changed(self, **changes: Any) -> Plan:
        """Ask for a changed plan, in which all that was guessed so far stands."""
        return ResolvedPlan.of(super().changed(**changes)).restated()

    def document(self) -> dict[str, Any]:
        """Give the settings for a plan file. It names the method, whose default may change."""
        return self.restated().to_dict() | {"method": self.inference.method}

    def under(self, asked: Plan, *, after: Stage) -> "ResolvedPlan":
        """Take the later stages' options from a plan that agrees with this one up to `after`."""

        def merged(own: Part, wanted: Part) -> Part:
            return replace(wanted, **own.fields_up_to(after))

        return ResolvedPlan(
            data=merged(self.data, asked.data),
            metrics=tuple(merged(*both) for both in zip(self.metrics, asked.metrics, strict=True)),
            design=merged(self.design, asked.design),
            inference=merged(self.inference, asked.inference),
            tables=tuple(merged(*both) for both in zip(self.tables, asked.tables, strict=True)),
        )

"""A whole plan, and the one place where flat flags, keywords and file keys map onto its parts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from abcore.base.figures import quoted
from abcore.messages import refusal
from abcore.plans.data import DataPlan
from abcore.plans.decision import DecisionPlan
from abcore.plans.declare import Declared, Option, Stage, known_settings, option, parsed
from abcore.plans.design import DesignPlan
from abcore.plans.limits import MAX_METRICS
from abcore.plans.metric import Metric
from abcore.plans.tables import TablePlan, named_tables, written_tables
from abcore.plans.values import NO_COLUMN

T = TypeVar("T")
Part = TypeVar("Part", bound=Declared)
_MAY_BE_NONE = (
    *("funnel", "trigger", "denominator", "covariate", "by"),
    *("cap", "quantile", "delay", "window"),
)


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
        return ["value", "event", "quantile", "quantile_of"]
    names = ["funnel"] if changes.get("value") or changes.get("event") else []
    if changes.get("metric") not in (None, before.get("metric")):
        names += ["funnel", "quantile", "quantile_of"]
    return names if changes.get("quantile", True) else [*names, "quantile_of"]


def _kind_settings(settings: Mapping[str, Any]) -> list[bool]:
    """Which are given, of those that make a metric a ratio, a funnel or a quantile."""
    kinds = (["denominator", "denominator_table"], ["funnel"], ["quantile"])
    return [any(map(settings.get, names)) for names in kinds]


def as_primary(settings: Mapping[str, T]) -> dict[str, T]:
    """A metric's settings under the names that they have at the top of a plan."""
    kept = {key: value for key, value in settings.items() if key != "role"}
    return {"metric_name" if key == "name" else key: value for key, value in kept.items()}


PARTS: dict[str, dict[str, Option]] = {
    "data": DataPlan.options(),
    "metric": as_primary(Metric.options()),
    "design": DesignPlan.options(),
    "decision": DecisionPlan.options(),
}
"""Each part's options by flat name. Those of "metric" are the primary metric's."""

OPTIONS = {name: each for part in PARTS.values() for name, each in part.items()}
"""Everything that a flat plan may hold."""
OPTIONS["metrics"] = option(
    _further_metrics,
    "Other metrics",
    "Guardrails and informational metrics.",
    default=(),
    stage=Stage.READ,
).metadata["option"]
OPTIONS["tables"] = option(
    named_tables,
    "Tables",
    "Where the data are, if in several places.",
    default=(),
    stage=Stage.OPEN,
).metadata["option"]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that the user asked for. Whatever is left out is guessed from the data."""

    data: DataPlan = field(default_factory=DataPlan)
    metrics: tuple[Metric, ...] = (Metric(role="primary"),)
    """The primary metric, then the others."""
    design: DesignPlan = field(default_factory=DesignPlan)
    decision: DecisionPlan = field(default_factory=DecisionPlan)
    tables: tuple[TablePlan, ...] = ()
    """With none, the data are one log, and perhaps its assignments."""

    @staticmethod
    def parse(given: Mapping[str, Any]) -> "Plan":
        """From flat settings, as flags, keywords, forms and files give them."""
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
            decision=DecisionPlan.parse(part("decision")),
            tables=named_tables(settings.get("tables", {})),
        )

    def to_dict(self) -> dict[str, Any]:
        """The flat settings that differ from their defaults, as `parse` reads them."""
        flat = as_primary(self.primary.to_dict())
        for part in (self.data, self.design, self.decision):
            flat |= part.to_dict()
        if self.tables:
            flat["tables"] = written_tables(self.tables)
        if self.further:
            flat["metrics"] = [_written(metric) for metric in self.further]
        return flat

    def document(self) -> dict[str, Any]:
        """As a file keeps it: read the same way later, even if the default method changes."""
        return self.pinned().to_dict() | {"method": self.decision.method}

    @property
    def primary(self) -> Metric:
        return self.metrics[0]

    @property
    def further(self) -> tuple[Metric, ...]:
        return self.metrics[1:]

    def changed(self, **changes: Any) -> "Plan":
        """With some flat settings changed. None clears one, and for some so does "none"."""
        before = self.to_dict()
        changes |= {name: None for name in _MAY_BE_NONE if _says_none(changes.get(name))}
        settings = before | dict.fromkeys(_displaced(before, changes)) | changes
        if _kind_settings(settings) != _kind_settings(before) and "metric" not in changes:
            settings["metric"] = None  # The kind of metric comes and goes with them.
        return Plan.parse(settings)

    def table(self, name: str) -> TablePlan:
        """A log and its assignments have no names, and say nothing of their own."""
        return next((each for each in self.tables if each.name == name), TablePlan())

    def of_table(self, name: str) -> "Plan":
        """With that table's own reading options."""
        return replace(self, data=self.table(name).reading(self.data)) if self.tables else self

    def without_folders(self) -> "Plan":
        """For those who need not know this machine's paths."""
        return replace(self, tables=tuple(each.without_folder() for each in self.tables))

    def without_queries(self) -> "Plan":
        """For whatever may be forwarded."""
        return replace(self, tables=tuple(each.without_query() for each in self.tables))

    def with_primary(self, **fields: Any) -> "Plan":
        return replace(self, metrics=(replace(self.primary, **fields), *self.further))

    def with_data(self, **fields: Any) -> "Plan":
        return replace(self, data=replace(self.data, **fields))

    def with_design(self, **fields: Any) -> "Plan":
        return replace(self, design=replace(self.design, **fields))

    def with_decision(self, **fields: Any) -> "Plan":
        return replace(self, decision=replace(self.decision, **fields))

    def pinned(self) -> "Plan":
        """Of a plan whose guesses are made: the same, such that a later file is read the same way.

        A plan that counts rows names no value, and that must be said rather than guessed again.
        """
        if self.data.summary:
            return self
        metrics = (
            each if each.names_outcome else replace(each, value=(NO_COLUMN,))
            for each in self.metrics
        )
        return replace(self, metrics=tuple(metrics))

    def up_to(self, stage: Stage) -> list[dict[str, Any]]:
        """All that the stages up to this one depend on, to tell whether a change touches them."""
        parts = (self.data, self.design, self.decision, *self.metrics, *self.tables)
        return [part.fields_up_to(stage) for part in parts]

    def differs(self, other: "Plan", stage: Stage) -> bool:
        """Whether going from one to the other means doing this stage again."""
        return self.up_to(stage) != other.up_to(stage)

    def taking(self, other: "Plan", stage: Stage) -> "Plan":
        """This plan, with the other's settings up to a stage. Both have the same parts."""

        def merged(own: Part, theirs: Part) -> Part:
            return replace(own, **theirs.fields_up_to(stage))

        return Plan(
            data=merged(self.data, other.data),
            metrics=tuple(merged(*both) for both in zip(self.metrics, other.metrics, strict=True)),
            design=merged(self.design, other.design),
            decision=merged(self.decision, other.decision),
            tables=tuple(merged(*both) for both in zip(self.tables, other.tables, strict=True)),
        )

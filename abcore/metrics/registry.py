"""The kinds that `config.choices.METRIC_KINDS` lists, loaded."""

from pkgutil import resolve_name

from abcore.config.choices import METRIC_KINDS
from abcore.config.metric import Metric, Quantity
from abcore.config.plan import AnyPlan
from abcore.metrics.additive import AdditiveKind
from abcore.metrics.amounts import Total
from abcore.metrics.attributes import History, covariate_quantities, grouping_by
from abcore.metrics.kind import TRIGGER, MetricKind
from abcore.metrics.rates import AtLeast, Conversion
from abcore.metrics.scope import trigger_of
from abcore.stats.moments import VALUE

KINDS: dict[str, MetricKind] = {
    name: resolve_name(where)(name) for name, where in METRIC_KINDS.items()
}


def kind_of(metric: Metric, *, is_binary: bool = False) -> MetricKind:
    """The kind that the plan names, or else the last in the table that is usual for the data."""
    usual = [kind for kind in KINDS.values() if kind.is_usual(metric, is_binary=is_binary)]
    kind = KINDS[metric.kind] if metric.kind else usual[-1]
    if not metric.at_least or not isinstance(kind, AdditiveKind):
        return kind.variant(metric)
    if type(kind) in (Total, Conversion):  # A threshold on a total is a conversion.
        return AtLeast("conversion", Total("total"), metric.at_least)
    return (
        AtLeast(kind.name, kind, metric.at_least)
        if "at_least" in kind.settings
        else kind.variant(metric)
    )


def history_of(metric: Metric) -> History:
    return kind_of(metric).history(metric)


def inputs_of(metric: Metric) -> dict[str, Quantity]:
    """All that a metric wants from the rows. VALUE comes first."""
    inputs = kind_of(metric).inputs(metric)
    covariates = covariate_quantities(metric, inputs[VALUE])
    inputs |= {f"covariate {name}": quantity for name, quantity in covariates.items()}
    if metric.has_history:
        history = history_of(metric)
        inputs |= {f"history {name}": each for name, each in history.totals.items()}
        inputs["history rows"] = history.rows
    trigger = trigger_of(metric)
    return inputs | {TRIGGER: trigger} if trigger else inputs


def quantities_of(plan: AnyPlan) -> list[Quantity]:
    """All that must be taken from the rows. The first is the primary metric's value."""
    wanted = [quantity for metric in plan.metrics for quantity in inputs_of(metric).values()]
    return list(dict.fromkeys([*wanted, *map(grouping_by, plan.design.breakdowns)]))

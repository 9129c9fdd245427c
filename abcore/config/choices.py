"""The table of metric kinds and the table of methods.

A row is the name that a plan uses, and where the code is. Flags, forms and stored plans all take
their choices from here; the code is loaded only when data are analysed.
"""

METRIC_KINDS = {
    "total": "abcore.metrics.amounts:Total",
    "per-period": "abcore.metrics.amounts:PerPeriod",
    "conversion": "abcore.metrics.rates:Conversion",
    "mean": "abcore.metrics.amounts:Mean",
    "last": "abcore.metrics.states:Last",
    "max": "abcore.metrics.states:Largest",
    "distinct": "abcore.metrics.counts:Distinct",
    "active-periods": "abcore.metrics.counts:ActivePeriods",
    "time-to-event": "abcore.metrics.waits:TimeToEvent",
    "ratio": "abcore.metrics.amounts:Ratio",
    "funnel": "abcore.metrics.rates:Funnel",
    "retention": "abcore.metrics.rates:Retention",
    "quantile": "abcore.metrics.quantile:Quantile",
}
COUNT_ANY_ROW = ("retention", "active-periods")
"""For these kinds no outcome is guessed, which must be known before the data are read."""
COUNT_VALUES = ("distinct",)
"""These tell a column's values apart, and do not read them as numbers."""

METHODS = {
    "joint": "abcore.stats.sequential:Joint",
    "spending": "abcore.stats.sequential:Spending",
    "mixture": "abcore.stats.sequential:Mixture",
    "iid": "abcore.stats.paper_methods:Independent",
    "growing": "abcore.stats.paper_methods:Growing",
    "static": "abcore.stats.paper_methods:Static",
    "static-fixed": "abcore.stats.paper_methods:StaticFixed",
}
DEFAULT_METHOD = "joint"

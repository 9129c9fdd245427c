"""The table of metric kinds and the table of methods.

A row is the name that a plan uses, and where the code is. Flags, forms and stored plans all take
their choices from here; the code is loaded only when data are analysed.
"""

METRIC_KINDS = {
    "total": "abcore.metrics.total:Total",
    "per-period": "abcore.metrics.per_period:PerPeriod",
    "conversion": "abcore.metrics.conversion:Conversion",
    "mean": "abcore.metrics.mean:Mean",
    "ratio": "abcore.metrics.ratio:Ratio",
    "funnel": "abcore.metrics.funnel:Funnel",
    "retention": "abcore.metrics.retention:Retention",
    "quantile": "abcore.metrics.quantile:Quantile",
}
COUNT_ANY_ROW = ("retention",)
"""For these kinds no outcome is guessed, which must be known before the data are read."""

METHODS = {
    "joint": "abcore.methods.joint:Joint",
    "spending": "abcore.methods.spending:Spending",
    "mixture": "abcore.methods.mixture:Mixture",
    "iid": "abcore.methods.iid:Independent",
    "growing": "abcore.methods.growing:Growing",
    "static": "abcore.methods.static:Static",
    "static-fixed": "abcore.methods.static_fixed:StaticFixed",
}
DEFAULT_METHOD = "joint"

"""The table of health checks."""

from pkgutil import resolve_name

from abcore.analysis.judged import HealthCheck

_TABLE = (
    "abcore.health.sample_ratio:check",
    "abcore.health.changed_shares:check",
    "abcore.health.direction:check",
    "abcore.health.repeats:check",
    "abcore.health.fixed_plan:check",
    "abcore.health.last_period:check",
    "abcore.health.past_horizon:check",
    "abcore.health.slow_start:check",
    "abcore.health.early_verdict:check",
    "abcore.health.assumptions:check",
    "abcore.health.outliers:check",
    "abcore.health.waiting:check",
    "abcore.health.denominators:check",
    "abcore.health.covariates:check",
    "abcore.health.proved_error:check",
    "abcore.health.guardrails:check",
)
"""Notes of one level are shown in this order."""

CHECKS: tuple[HealthCheck, ...] = tuple(map(resolve_name, _TABLE))

"""The table of health checks."""

from abcore.analysis.judged import HealthCheck
from abcore.health.assumptions import ASSUMPTIONS
from abcore.health.changed_shares import SPLIT_CHANGED
from abcore.health.covariates import COVARIATES
from abcore.health.denominators import ZERO_DENOMINATOR
from abcore.health.direction import UNKNOWN_DIRECTION
from abcore.health.early_verdict import EARLY_VERDICT
from abcore.health.fixed_plan import PLAN_CHANGED
from abcore.health.guardrails import GUARDRAIL_BROKEN
from abcore.health.last_period import LAST_PERIOD
from abcore.health.of_rows import OF_ROWS
from abcore.health.outliers import OUTLIERS
from abcore.health.past_horizon import PAST_HORIZON
from abcore.health.proved_error import PROVED_ERROR
from abcore.health.repeats import REPEATS_DECIDE
from abcore.health.sample_ratio import SAMPLE_RATIO
from abcore.health.slow_start import SLOW_START
from abcore.health.waiting import NOTHING_TO_SHOW

CHECKS: tuple[HealthCheck, ...] = (
    SAMPLE_RATIO,
    SPLIT_CHANGED,
    UNKNOWN_DIRECTION,
    REPEATS_DECIDE,
    PLAN_CHANGED,
    LAST_PERIOD,
    PAST_HORIZON,
    SLOW_START,
    EARLY_VERDICT,
    ASSUMPTIONS,
    OUTLIERS,
    NOTHING_TO_SHOW,
    ZERO_DENOMINATOR,
    COVARIATES,
    PROVED_ERROR,
    GUARDRAIL_BROKEN,
    *OF_ROWS,
)
"""Notes of one level are shown in this order."""

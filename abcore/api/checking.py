"""`abcore.check`."""

from collections.abc import Mapping, Sequence
from typing import Any

from abcore.api.keywords import Moment, Names, Pairs, keywords
from abcore.api.results import CheckResult
from abcore.experiments.gathering import gathered
from abcore.messages import refusal
from abcore.pipeline import Pipeline
from abcore.plans.check import CheckRequest
from abcore.plans.documents import Document, merged_settings
from abcore.plans.plan import Plan
from abcore.simulation import resplit


def check(
    data: object = None,
    *,
    lift: str | None = None,
    runs: int | None = None,
    seed: int | None = None,
    assignments: object = None,
    plan: Document | None = None,
    user: Names | None = None,
    arm: str | None = None,
    time: str | None = None,
    exposure_time: str | None = None,
    summary: Pairs | None = None,
    counts: str | None = None,
    every: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: Names | None = None,
    encoding: str | None = None,
    start: Moment | None = None,
    end: Moment | None = None,
    exclude_arm: Names | None = None,
    where: Pairs | None = None,
    currency: str | None = None,
    skip_bad_rows: bool | None = None,
    drop_duplicates: bool | None = None,
    table: str | None = None,
    value: Names | None = None,
    event: Pairs | None = None,
    denominator: str | None = None,
    denominator_table: str | None = None,
    funnel: str | Mapping[str, Names] | None = None,
    trigger: Pairs | None = None,
    trigger_table: str | None = None,
    covariate: Names | None = None,
    metric: str | None = None,
    cap: float | str | tuple[float | str, float | str] | None = None,
    quantile: float | str | None = None,
    quantile_of: str | None = None,
    delay: int | str | None = None,
    window: int | str | None = None,
    complete_windows: bool | None = None,
    margin: float | str | None = None,
    lower_is_better: bool | None = None,
    metric_name: str | None = None,
    by: Names | None = None,
    cohort: int | None = None,
    control: str | int | None = None,
    split: Pairs | None = None,
    control_share: float | str | None = None,
    split_from: Names | Mapping[Any, Pairs] | None = None,
    stratify: str | None = None,
    two_arm_users: str | None = None,
    cluster: str | None = None,
    all_users_listed: bool | None = None,
    method: str | None = None,
    alpha: float | None = None,
    horizon: int | None = None,
    min_looks: int | None = None,
    futility: float | str | None = None,
    typical_lift: float | str | None = None,
    sigma_user: float | None = None,
    sigma_noise: float | None = None,
    range: tuple[float, float] | str | None = None,
    delta: float | None = None,
    metrics: Sequence[Mapping[str, Any]] | None = None,
    tables: Mapping[str, Mapping[str, Any]] | None = None,
    **unknown: Any,
) -> CheckResult:
    """How often a plan names a false winner on your own users, split again at random.

    It also finds how often the plan detects a true lift. The keywords from `assignments` on are
    those of `analyze`.

    Args:
        data: As `analyze` takes them, but not in Spark. They need no arms.
        lift: The improvement whose power is measured. Default: "10%".
        runs: How many random splits. Default: 1000.
        seed: The same seed gives the same splits. Default: 0.

    Raises:
        InputError: The data or a setting cannot be used.

    Example:
        >>> import abcore
        >>> result = abcore.check("tests/data/shop.csv", value="revenue", runs=200)
        >>> result.to_dict()["within_alpha"]
        True
    """
    settings = keywords(locals(), but=["data", "assignments", "plan"])
    request = CheckRequest.parse({name: settings.pop(name) for name in CheckRequest.options()})
    asked, inputs = gathered(Plan.parse(merged_settings(plan, settings)), data, assignments)
    pipeline = Pipeline(inputs, needs_arms=False)
    if any(table.is_in_spark for table in pipeline.tables(asked)):
        raise refusal("check_on_spark")
    return CheckResult(resplit.check(pipeline.reading(asked), request))

"""`abcore.check`."""

from typing import Any

from abcore.api.keywords import taking
from abcore.api.results import CheckResult
from abcore.experiments.gathering import gathered
from abcore.messages import refusal
from abcore.pipeline import Pipeline
from abcore.plans.check import CheckRequest
from abcore.plans.documents import Document, merged_settings
from abcore.plans.plan import OPTIONS, Plan
from abcore.simulation import resplit


@taking(CheckRequest.options(), OPTIONS)
def check(
    data: object = None, *, assignments: object = None, plan: Document | None = None, **options: Any
) -> CheckResult:
    """Find how often a plan names a false winner on your own users, split again at random.

    It also finds how often the plan detects a true lift.

    Args:
        data: As `analyze` takes them, but not in Spark. They need no arms.
        assignments: Who is in which arm, as `analyze` takes it.
        plan: A plan file's path, or its contents as a mapping.
        **options: The options below, in the forms that `analyze` takes.

    Raises:
        InputError: The data or a setting cannot be used.

    Example:
        >>> import abcore
        >>> result = abcore.check("tests/data/shop.csv", value="revenue", runs=200)
        >>> result.to_dict()["within_alpha"]
        True
    """
    request = CheckRequest.parse({name: options.pop(name, None) for name in CheckRequest.options()})
    asked, inputs = gathered(Plan.parse(merged_settings(plan, options)), data, assignments)
    pipeline = Pipeline(inputs, needs_arms=False)
    if any(table.is_in_spark for table in pipeline.tables(asked)):
        raise refusal("check_on_spark")
    return CheckResult(resplit.check(pipeline.reading(asked), request))

"""Which field an error belongs to."""

from collections.abc import Mapping
from typing import Any

from abcore.messages import InputError, Message
from abcore.plans.plan import OPTIONS
from abcore.plans.tables import TablePlan

_NAMES_A_COLUMN = (
    *("covariate", "denominator", "value", "event", "funnel", "trigger"),
    *("time", "user", "arm", "by"),
)


def faults_of(error: InputError | None, answers: Mapping[str, Any]) -> dict[str, Message]:
    """Put an error at its field.

    That of a further metric is "metrics.PLACE.NAME", and marks "metrics" too.
    """
    if not error or error.question or error.said.code == "bad_setting":
        return {}  # A question is asked at the top, and a form checks the spelling itself.
    if error.table and (option := table_option(error)):
        return {f"tables.{error.table}.{option}": error.said}
    column = error.said.facts.get("column")
    names = [name for name in (error.option, *_NAMES_A_COLUMN) if name in OPTIONS]
    for name in names if column else ():
        if _names(answers.get(str(name)), column):
            return {str(name): error.said}
    for place, metric in enumerate(answers.get("metrics") or ()):
        for name in names if column else ():
            if _names(metric.get(name), column):
                return {"metrics": error.said, f"metrics.{place}.{name}": error.said}
    if error.said.code in (
        "no_margin",
        "measures_nothing",
        "metric_named_twice",
        "metric_without_table",
    ):
        return {"metrics": error.said}
    return {str(error.option): error.said} if error.option in OPTIONS else {}


def table_option(error: InputError) -> str | None:
    """Give the field that mends an error, in the table that the error is about."""
    option = "time" if error.option == "exposure_time" else error.option
    return option if error.table and option in TablePlan.options() else None


def _names(answer: Any, column: object) -> bool:
    listed = answer if isinstance(answer, list) else [answer]
    return any(column in (each, str(each).partition("=")[0]) for each in listed)

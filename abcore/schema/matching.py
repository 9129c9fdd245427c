"""Which rows a plan's filters keep."""

from collections.abc import Sequence

from abcore.parsing.cells import NO_CELL, Cell
from abcore.parsing.labels import has_label, is_blank
from abcore.plans.plan import AnyPlan
from abcore.plans.values import Match
from abcore.schema.experiments import experiment_columns
from abcore.sources.part import Part
from abcore.sources.table import Table


def filters_on(table: Table, plan: AnyPlan) -> list[Match]:
    """List the table's own filters, and those of the plan whose column the table has."""
    where = (*plan.data.where, *plan.table(table.key).where)
    return [each for each in dict.fromkeys(where) if table.named(each.column)]


def passes(part: Part, where: Sequence[Match], arm: Cell | None = None) -> str:
    """SQL for whether a row passes the filters. Labels for one column are alternatives.

    Given `arm`, a row with no arm passes where it is blank: trackers name the experiment on
    exposure rows only.
    """
    tests = []
    for column in dict.fromkeys(column for column, _ in where):
        cell = part.cell(column)
        either = [has_label(cell, label) for other, label in where if other == column]
        if arm and (arm is not NO_CELL or experiment_columns([column])):
            either.append(f"({is_blank(cell)} AND {is_blank(arm)})")
        tests.append(f"({' OR '.join(either)})")
    return " AND ".join(tests) or "true"

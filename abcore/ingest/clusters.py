"""Signs that groups of users were randomised together: accounts, shops, schools."""

import numpy as np

from abcore.core.arrays import Ints
from abcore.ingest.columns.layout import named_columns
from abcore.ingest.survey import BLANK, Survey

_FEWEST_VALUES = 20
_MIXED_BY_CHANCE = 14
"""If chance would mix the arms in this many values, it mixes none once in a million times."""
_FEW = 0.1
_BEYOND_CHANCE = 4


def suspected_cluster(survey: Survey) -> str | None:
    """Find a column whose values each hold one arm, with more users than chance allows.

    A column that only filters or segments may still be what was randomised.
    """
    layout = survey.layout
    if layout.plan.design.cluster or not layout.assigning.arm:
        return None
    taken = named_columns(layout.plan.with_design(breakdowns=()).with_data(where=()))
    for table in sorted(survey.tables, key=lambda each: not each.layout.assigns):
        for column in table.columns:
            if column.name in taken or column.size < _FEWEST_VALUES:
                continue
            value = table.by_user(column.codes, survey.users)
            if _holds_clusters(value[value != BLANK], survey.events.arm[value != BLANK]):
                rows = table.is_members & (column.codes != BLANK)
                pairs = np.unique(table.user[rows] * column.size + column.codes[rows])
                # A page or a product changes within users.
                if len(pairs) <= (1 + _FEW) * np.count_nonzero(value != BLANK):
                    return column.name
    return None


def _holds_clusters(value: Ints, arm: Ints) -> bool:
    """Judge by each user's value and arm."""
    if not len(value):
        return False
    arms = int(arm.max()) + 1
    counts = np.bincount(value * arms + arm, minlength=(value.max() + 1) * arms).reshape(-1, arms)
    sizes, shares = counts.sum(1), counts.sum(0) / len(value)
    if np.count_nonzero(sizes) < _FEWEST_VALUES:
        return False
    by_chance = (1 - (shares ** sizes[sizes > 1, None]).sum(1)).sum()
    mixed = ((counts > 0).sum(1) > 1).sum()
    if by_chance >= _MIXED_BY_CHANCE and mixed <= _FEW * by_chance:
        return True
    # A ramp moves some clusters, whose later users then start in the other arm.
    return bool(mixed <= by_chance / 2 and by_chance - mixed > _BEYOND_CHANCE * by_chance**0.5)

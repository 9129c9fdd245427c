"""The steps from a spreadsheet's pivot of the file to abcore's figure.

Each step is the whole analysis again with one more rule in force, so the steps add up.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from abcore.analysis import trials
from abcore.analysis.evaluation import Analysis
from abcore.config.plan import Plan
from abcore.config.values import NO_COLUMN
from abcore.core.arrays import Floats, divide
from abcore.core.formatting import finite
from abcore.core.messages import refusal
from abcore.core.work import Progress, no_progress
from abcore.ingest.columns.conditions import columns_of, parsed_test
from abcore.ingest.columns.pooling import experiment_columns
from abcore.ingest.rows.membership import Pivot
from abcore.ingest.sources.table import Table
from abcore.stats.contrast import Contrast

_SAME = 1e-9


@dataclass(frozen=True, kw_only=True)
class Step:
    code: str
    title: str
    levels: Mapping[str, tuple[float | None, float | None]]
    """Each arm that is compared has the control's level and its own, after this step."""

    def lift(self, arm: str) -> float | None:
        control, own = self.levels[arm]
        return (
            None if control is None or own is None else finite(divide(own - control, abs(control)))
        )


_PIVOTS = {
    Pivot.PLAIN: ("pivot", "A plain pivot of the file"),
    Pivot.ONE_ARM_EACH: ("two_arms", "Each user in the first variant alone"),
    Pivot.EVERY_USER: ("no_rows", "With the users who have no rows"),
}
_RULES = (
    (
        "filters",
        "With the filters",
        ("where", "filter", "exclude_users", "start", "end", "two_arm_users"),
    ),
    ("duplicates", "Without duplicates", ("drop_duplicates", "once_per")),
    (
        "window",
        "After any trigger, in the window",
        ("window", "delay", "complete_windows", "trigger", "trigger_table", "cohort"),
    ),
    ("cap", "Under the cap", ("cap",)),
)
"""These have a code, a title, and the settings that the step puts in force."""


def bridge(
    analysis: Analysis,
    tables_for: Callable[[Plan], Sequence[Table]],
    progress: Progress = no_progress,
) -> list[Step]:
    """List the steps that change a figure. One whose plan is refused is part of the next."""
    if analysis.plan.data.summary:
        raise refusal("bridge_of_summaries")
    plans = _plans(analysis)
    wanted: list[tuple[str, str, Plan, Pivot | None]] = [
        (*_PIVOTS[pivot], plans[0], pivot) for pivot in Pivot
    ]
    wanted.append(("before_exposure", "Without the rows before exposure", plans[0], None))
    for (code, title, _), before, plan in zip(_RULES, plans, plans[1:], strict=False):
        wanted += [(code, title, plan, None)] if plan != before else []

    steps = []
    for done, (code, title, plan, pivot) in enumerate(wanted):
        progress(done / len(wanted), title)
        if found := trials.of_tables(tables_for(plan), plan, pivot):
            steps.append(_step(code, title, found, _observed(-1), analysis))
    if not steps:
        raise refusal("bridge_of_summaries")
    at = analysis.shown_look(analysis.primary) - 1
    own = partial(_step, found=analysis, like=analysis)
    steps.append(own("other_rules", "With the rest of the plan", levels=_observed(-1)))
    steps.append(own("open_period", "Up to the last period that counts", levels=_observed(at)))
    steps.append(
        own(
            "adjustment",
            "Adjusted for history, covariates and exposure periods",
            levels=lambda contrast: contrast.mean[:, at],
        )
    )
    return [
        step for place, step in enumerate(steps) if not place or _differ(steps[place - 1], step)
    ]


def _plans(analysis: Analysis) -> list[Plan]:
    """Give the plan with none of the rules, and then with one more at a time.

    The choice of one experiment among several stays, since nobody would pool those. So does what
    the metric is made of, such as the delay of a retention.
    """
    whole = replace(analysis.plan, metrics=analysis.plan.metrics[:1]).restated()
    settings: dict[str, Any] = whole.to_dict()
    settings |= {"covariate": NO_COLUMN, "stratify": "none", "by": None, "method": None}
    settings |= dict.fromkeys(("split", "split_from", "control_share", "delta", "fixed", "accept"))
    choosing = [
        str(each)
        for each in whole.data.where
        if experiment_columns(columns_of(parsed_test(each, "where")))
    ]
    without = {"where": choosing or None, "drop_duplicates": False}
    without |= {name: settings.get(name) for name, _ in analysis.primary.kind.starts_with}
    if not whole.primary.value or whole.primary.value == (NO_COLUMN,):
        without["filter"] = settings.get("filter")
    plans = []
    for first in range(len(_RULES) + 1):
        undone = {name: without.get(name) for *_, names in _RULES[first:] for name in names}
        plans.append(Plan.parse(settings | undone))
    return plans


def _observed(at: int) -> Callable[[Contrast], Floats]:
    return lambda contrast: contrast.observed_mean[:, at]


def _step(
    code: str, title: str, found: Analysis, levels: Callable[[Contrast], Floats], like: Analysis
) -> Step:
    by_name = {found.arms[arm]: levels(band.contrast) for arm, band in found.primary.bands.items()}
    pairs = {}
    for name in (like.arms[arm] for arm in like.primary.bands):
        control, own = by_name.get(name, (None, None))
        pairs[name] = finite(control), finite(own)
    return Step(code=code, title=title, levels=pairs)


def _differ(one: Step, other: Step) -> bool:
    figures = (zip(one.levels[arm], other.levels[arm], strict=True) for arm in one.levels)
    return any(
        (was is None) != (now is None) or abs((was or 0) - (now or 0)) > _SAME * abs(was or 0)
        for pairs in figures
        for was, now in pairs
    )

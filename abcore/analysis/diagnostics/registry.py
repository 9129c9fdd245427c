"""The table of health checks, with those whose signs are seen while the rows are read."""

from abcore.analysis.checks import Check, Doubt, Severity
from abcore.analysis.diagnostics import (
    amounts,
    denominators,
    effects,
    exposure,
    kinds_of_row,
    outages,
    recording,
    splits,
)
from abcore.analysis.diagnostics.covariates import COVARIATES, HISTORY_IMBALANCE
from abcore.analysis.diagnostics.examining import RowCheck
from abcore.analysis.diagnostics.lasting import EARLY_VERDICT, EFFECT_FADES, ESTIMATE_CROSSED
from abcore.analysis.diagnostics.plan import (
    ASSUMPTIONS,
    GUARDRAIL_BROKEN,
    PLAN_CHANGED,
    PROVED_ERROR,
    UNKNOWN_DIRECTION,
)
from abcore.analysis.diagnostics.timing import (
    LAST_PERIOD,
    NOTHING_TO_SHOW,
    PAST_HORIZON,
    SLOW_START,
)
from abcore.analysis.diagnostics.traffic import SAMPLE_RATIO, SPLIT_CHANGED
from abcore.analysis.diagnostics.values import (
    OUTLIERS,
    REPEATS_DECIDE,
    ZERO_DENOMINATOR,
)
from abcore.analysis.evaluation import Analysis, HealthCheck
from abcore.config.plan import ResolvedPlan
from abcore.config.values import NO_COLUMN
from abcore.core.messages import Note
from abcore.ingest.cells import ANY
from abcore.metrics.registry import kind_of


def _cluster_doubt(analysis: Analysis, note: Note) -> Doubt:
    answers: dict[str, dict[str, object]] = {
        "Its values were randomised": {"cluster": note.said.facts["column"]},
        "Users were randomised one by one": {"cluster": NO_COLUMN},
    }
    return Doubt("Perhaps not randomised by user", "users were randomised one by one", answers)


def _several_arms_doubt(analysis: Analysis, note: Note) -> Doubt:
    condition, answers = "the users left out are like the rest", {}
    if note.said.option == "two_arm_users":
        answers = {"Keep each user in the first variant": {"two_arm_users": "first"}}
        if not analysis.plan.design.two_arm_users:
            condition = "the first variant is the one that users really saw"
    return Doubt("Users were seen in several variants", condition, answers)


def _may_lack_users(note: Note, plan: ResolvedPlan) -> bool:
    """A metric that counts any later row needs no user to have done nothing at first."""
    counts_returns = plan.primary.delay and not plan.primary.names_outcome
    return not (plan.design.all_users_listed or counts_returns)


def _adds_up_amounts(note: Note, plan: ResolvedPlan) -> bool:
    """Whether a user bought at all is the same in any currency, unless its rate is missing."""
    value = note.said.facts["value"]
    own = [metric for metric in plan.metrics if value in metric.value]
    is_summed = any(not kind_of(metric).is_rate or metric.at_least for metric in own)
    is_divisor = any(value == metric.denominator for metric in plan.metrics)
    is_in_sql = note.said.facts.get("is_in_sql")
    return is_summed or is_divisor or bool(is_in_sql) or note.said.option == "rates"


def _has_rows(analysis: Analysis) -> bool:
    return not analysis.plan.data.summary


OF_ROWS: tuple[HealthCheck, ...] = (
    Check(
        "buyers_only",
        doubt=Doubt(
            "The log may list buyers only",
            "the log lists every user",
            {"The log lists every user": {"all_users_listed": True}},
        ),
        doubts_as_warning=True,
        applies=_may_lack_users,
        title="The log lists the users who did nothing too",
        concerns=_has_rows,
    ),
    Check(
        "blank_values",
        applies=lambda note, plan: kind_of(plan.primary).blank_is_zero,
        title="No measurement is missing",
        concerns=_has_rows,
        severity=Severity.FINDING,
    ),
    Check(
        "hidden_ramp",
        doubt=Doubt(
            "The split may have changed",
            "the split never changed",
            {"The split never changed": {"stratify": "none"}},
        ),
        applies=lambda note, plan: plan.design.stratify != "none",
        title="No change of split hides behind missing times",
        concerns=_has_rows,
    ),
    Check(
        "suspected_cluster",
        doubt=_cluster_doubt,
        applies=lambda note, plan: not plan.design.cluster,
        title="No column shows that groups were randomised",
        concerns=lambda analysis: _has_rows(analysis) and not analysis.plan.design.cluster,
        severity=Severity.QUESTION,
    ),
    Check(
        "no_cluster",
        doubt=Doubt(
            "Some users have no cluster", "the users without a cluster were randomised alone"
        ),
        title="Every user has a cluster",
        concerns=lambda analysis: analysis.plan.design.cluster_column,
    ),
    Check(
        "multiple_arms",
        doubt=_several_arms_doubt,
        title="Each user was seen in one variant",
        concerns=_has_rows,
    ),
    Check(
        "mixed_currencies",
        doubt=Doubt(
            "Several currencies are added up",
            "the amounts are in one currency",
            {"The amounts are all in one currency": {"currency": ANY}},
        ),
        applies=_adds_up_amounts,
        title="The amounts are in one currency",
        concerns=lambda analysis: _has_rows(analysis) and analysis.plan.primary.value,
    ),
    Check(
        "blank_term",
        doubt=Doubt("A sum passes over blanks", "rows with a blank are not to count"),
        title="No sum passes over blanks",
        concerns=lambda analysis: _has_rows(analysis) and analysis.plan.primary.value,
    ),
    Check(
        "uneven_trigger",
        doubt=Doubt(
            "The variants are triggered unevenly", "the variant has no say in who is triggered"
        ),
        title="The variants are triggered alike",
        concerns=lambda analysis: any(each.trigger for each in analysis.plan.metrics),
    ),
    Check(
        "short_table",
        doubt=Doubt(
            "A table ends earlier than the rest", "the table that ends early lacks nothing"
        ),
        doubts_as_warning=True,
        title="No table ends earlier than the rest",
        concerns=lambda analysis: analysis.plan.tables,
    ),
    Check(
        "unmatched_events",
        doubt=Doubt("Many ids match no assignment", "the two files write ids alike"),
        doubts_as_warning=True,
        title="The events' ids match the assignments",
        concerns=lambda analysis: len(analysis.aggregates.account.files) > 1,
    ),
    Check(
        "stale",
        doubt=Doubt("Stale: its source cannot be read", "the data that could not be read agree"),
        title="The source can be read",
    ),
)


OF_THE_SURVEY: tuple[RowCheck, ...] = (
    kinds_of_row.LONG_TABLE,
    kinds_of_row.RESTART,
    amounts.REPEATED_KEY,
    amounts.USERS_TOTAL,
    amounts.RUNNING_TOTAL,
    amounts.TOTAL_OR_MEAN,
    kinds_of_row.MIXED_ROWS,
    kinds_of_row.TWO_TIMES,
    exposure.SWITCHBACK,
    splits.UNEVEN_SEGMENT,
    exposure.SHIFTED_CLOCK,
    exposure.LATE_EXPOSURE,
    recording.UNEVEN_LOSSES,
    outages.OUTAGE,
    recording.OTHER_UNIT,
    exposure.LATE_TABLE,
    denominators.CHANGED_DENOMINATOR,
    effects.SEGMENTS_DIFFER,
    effects.OVERLAP,
    denominators.UNEVEN_ABSENCE,
)
"""These examine the rows. Of the questions among them, the first that is open is asked."""

CHECKS: tuple[HealthCheck, ...] = (
    *OF_THE_SURVEY,
    SAMPLE_RATIO,
    SPLIT_CHANGED,
    UNKNOWN_DIRECTION,
    REPEATS_DECIDE,
    PLAN_CHANGED,
    LAST_PERIOD,
    PAST_HORIZON,
    SLOW_START,
    ASSUMPTIONS,
    OUTLIERS,
    NOTHING_TO_SHOW,
    ZERO_DENOMINATOR,
    COVARIATES,
    HISTORY_IMBALANCE,
    PROVED_ERROR,
    GUARDRAIL_BROKEN,
    *OF_ROWS,
    ESTIMATE_CROSSED,
    EFFECT_FADES,
    EARLY_VERDICT,
)
"""Notes of one level are shown in this order."""

OVERRULABLE = frozenset(
    check.code
    for check in CHECKS
    if check.may_be_overruled and check.severity is not Severity.QUESTION
)
"""These stops and doubts can be overruled with a reason. A question has its answers instead."""

"""How the data were read, in one sentence that a person can check at a glance."""

from dataclasses import replace

from abcore.analysis.judged import Analysis
from abcore.base.figures import listing, quoted
from abcore.plans.data import DataPlan
from abcore.plans.plan import ResolvedPlan
from abcore.plans.tables import Role
from abcore.plans.values import NO_COLUMN
from abcore.schema.several import tables_in_use
from abcore.views.naming import metric_name


def reading_sentence(analysis: Analysis) -> str:
    design = analysis.plan.design
    clauses = _of_tables(analysis.plan) if analysis.measured.account.tables else _of_log(analysis)
    if design.cluster_column:
        clauses.append(f"each {quoted(design.cluster_column)} was randomised whole")
    better = "lower" if analysis.plan.primary.lower_is_better else "higher"
    clauses.append(f"we compare {metric_name(analysis)}, and {better} is better")
    return "; ".join(clauses) + "."


def _of_tables(plan: ResolvedPlan) -> list[str]:
    tables = [each for each in tables_in_use(plan) if each.user]
    ids = ", ".join(f"{listing(each.user)} in {quoted(each.name)}" for each in tables)
    clauses = [f"Users are {ids}"]
    for each in (each for each in tables if each.arm):
        clauses.append(f"arms are {quoted(each.arm)} in {quoted(each.name)}")
        if each.role == Role.ASSIGNMENTS and each.time != NO_COLUMN:
            clauses.append(f"users enter at {quoted(each.time)}")
    return clauses


def _of_log(analysis: Analysis) -> list[str]:
    data = analysis.plan.data
    for only in tables_in_use(analysis.plan) if analysis.plan.tables and not data.summary else ():
        data = replace(data, user=only.user, arm=only.arm)
    clauses = [f"Each row is {_a_row(analysis, data)}"]
    if data.user and data.user != (NO_COLUMN,):
        clauses.append(f"users are {listing(data.user)}")
    if data.arm:
        clauses.append(f"arms are {quoted(data.arm)}")
    if data.exposure_time not in (None, NO_COLUMN):
        clauses.append(f"users enter at {quoted(data.exposure_time)}")
    return clauses


def _a_row(analysis: Analysis, data: DataPlan) -> str:
    primary = analysis.plan.primary
    if data.summary:
        return "a summary of " + (
            "all users so far" if data.counts == "cumulative" else "one period"
        )
    if len(primary.value) > 1:
        return "a user, with a column for each period"
    if data.user == (NO_COLUMN,):
        return "a user"
    has_one_row_each = analysis.measured.account.used == analysis.primary.looks.entered[:, -1].sum()
    return "a user" if has_one_row_each and not data.exposure_time else "an event"

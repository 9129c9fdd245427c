"""How the data were read, in one sentence that a person can check at a glance."""

from abcore.analysis.judged import Analysis
from abcore.base.figures import listing, quoted
from abcore.plans.values import NO_COLUMN
from abcore.views.naming import metric_name


def reading_sentence(analysis: Analysis) -> str:
    data, design = analysis.plan.data, analysis.plan.design
    clauses = [f"Each row is {_a_row(analysis)}"]
    if data.user and data.user != (NO_COLUMN,):
        clauses.append(f"users are {listing(data.user)}")
    if data.arm:
        clauses.append(f"arms are {quoted(data.arm)}")
    if data.exposure_time not in (None, NO_COLUMN):
        clauses.append(f"users enter at {quoted(data.exposure_time)}")
    if design.cluster_column:
        clauses.append(f"each {quoted(design.cluster_column)} was randomised whole")
    better = "lower" if analysis.plan.primary.lower_is_better else "higher"
    clauses.append(f"we compare {metric_name(analysis)}, and {better} is better")
    return "; ".join(clauses) + "."


def _a_row(analysis: Analysis) -> str:
    data, primary = analysis.plan.data, analysis.plan.primary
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

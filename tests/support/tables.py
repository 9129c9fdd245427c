"""Frames as opened tables, and the arms' means as abcore and as pandas give them."""

from abcore.analysis.pipeline import Pipeline
from abcore.config.plan import Plan
from abcore.ingest.sources.inputs import Inputs
from tests.support.results import looks_of


def table_of(data):
    (table,) = Pipeline(Inputs.of_log(data)).tables(Plan())
    return table


def observed(result, look=-1):
    """Give the plain means of the control and of the arm."""
    found = looks_of(result)[look]
    return [found["observed_control"], found["observed_arm"]]


def per_user(log, values):
    """Give each arm's mean of some values by user, with 0 for a user who has none."""
    arms = log.groupby("user_id").variant.first()
    return values.reindex(arms.index).fillna(0).astype(float).groupby(arms).mean().tolist()


def totals(log, values):
    """Give each arm's mean of its users' totals of some values by row."""
    return per_user(log, values.groupby(log.user_id).sum())

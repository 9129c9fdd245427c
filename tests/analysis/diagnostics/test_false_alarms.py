"""Healthy experiments, refreshed every day for four weeks, are left alone."""

import pytest

from abcore.analysis.aggregating import aggregate
from abcore.analysis.checks import Severity
from abcore.analysis.diagnostics.examining import examined
from abcore.analysis.diagnostics.registry import OF_THE_SURVEY
from abcore.analysis.pipeline import Pipeline
from abcore.config.plan import Plan
from abcore.core.messages import InputError
from abcore.ingest.sources.inputs import Inputs
from tests.support.faults import DAY, HEALTHY, START

pytestmark = pytest.mark.slow

DAYS = 28
ALARMING = [check for check in OF_THE_SURVEY if check.severity is not Severity.FINDING]


def alarms(data):
    """Give the codes that any of the daily refreshes raises, and how many were examined."""
    raised, refreshes = set(), 0
    pipeline = Pipeline(Inputs.of_log(data.events, data.assignments), is_running=True)
    plan = pipeline.reading(Plan.parse(data.settings)).plan
    for day in range(DAYS):
        try:
            reading = pipeline.reading(plan.changed(end=f"{START + day * DAY:%Y-%m-%d}"))
        except InputError:  # A first day may have too few users in an arm.
            continue
        sums = examined(reading, aggregate(reading), ALARMING)
        refreshes += bool(sums.examined)
        alerts = {note.code for note in sums.notes if note.level == "alert"}
        raised |= alerts & {*sums.examined, "suspected_cluster"}
    return raised, refreshes


def rate_of_alarms(runs):
    found = [
        (make.__name__, lift, *alarms(make(seed=seed, users=4200, days=DAYS, lift=lift)))
        for make in HEALTHY
        for lift in (0, 0.3)
        for seed in range(runs)
    ]
    assert min(refreshes for *_, refreshes in found) >= DAYS - 1
    alarmed = [each for each in found if each[2]]
    print(f"{len(alarmed)} of {len(found)} healthy experiments met an alarm: {alarmed}")
    return len(alarmed) / len(found)


def test_at_most_one_in_fifty_meets_a_question_a_stop_or_a_doubt():
    assert rate_of_alarms(10) <= 0.02

"""Ways to read and compare results."""

from contextlib import contextmanager

import pandas as pd
import pytest
from scipy.stats import binomtest

from abcore.analysis.pipeline import Pipeline
from abcore.config.plan import Plan
from abcore.core import timeline
from abcore.core.messages import InputError, Message
from abcore.experiments import saved
from abcore.experiments.record import PlanChange
from abcore.experiments.store.repository import Store
from abcore.ingest.sources.inputs import Inputs


def analysis_of(data, now=None, **plan):
    return Pipeline(Inputs.of_log(data)).analysis(Plan.parse(plan), now or timeline.now())


def looks_of(result, arm=0):
    return result.to_dict()["comparisons"][arm]["looks"]


def message(result, code):
    return next(note.message for note in result.notes if note.code == code)


def facts_of(said):
    """A message's facts, with those of the messages inside it."""
    facts = {}
    for name, fact in said.facts.items():
        facts = facts_of(fact) | facts if isinstance(fact, Message) else facts | {name: fact}
    return facts


def facts(result, code):
    """The facts of a result's first note with this code."""
    return next(facts_of(note.said) for note in result.notes if note.code == code)


def assert_refusal(error, code, **expected):
    found = facts_of(error.said)
    assert (error.said.code, {name: found.get(name) for name in expected}) == (code, expected), (
        error
    )


@contextmanager
def refused(code, /, **expected):
    """The block must raise the error with this code and these facts."""
    with pytest.raises(InputError) as caught:
        yield caught
    assert_refusal(caught.value, code, **expected)


def codes(result):
    return {note.code for note in result.notes}


def left_out(result):
    """Rows by reason, once they are seen to add up."""
    rows = result.to_dict()["rows"]
    by_reason = {each["code"]: each["rows"] for each in rows["left_out"]}
    assert rows["total"] == rows["used"] + sum(by_reason.values())
    return by_reason


def assert_same_looks(left, right, count=9999):
    def first_looks(result):
        frame = result.to_frame().drop(columns="metric")
        return frame[frame.look <= count].reset_index(drop=True)

    pd.testing.assert_frame_equal(
        first_looks(left), first_looks(right), rtol=1e-7, atol=1e-9, check_dtype=False
    )


def same_looks(printed, result):
    """Whether a command's JSON has the result's looks."""
    return printed["comparisons"][0]["looks"] == [pytest.approx(row) for row in looks_of(result)]


def is_within(rate, runs, alpha=0.05):
    """Whether an error of alpha gives such a count at least one time in a hundred."""
    return binomtest(round(rate * runs), runs, alpha, alternative="greater").pvalue > 0.01


def advice(result):
    """A verdict's outcome, arm and doubts."""
    return result.verdict.outcome, result.verdict.arm, result.verdict.doubts


def changes_of_plan(name="Shop"):
    """The settings that a saved experiment's changes of plan replaced, in order."""
    return [entry.was for entry in saved.load(Store(), name).record.entries(PlanChange)]


def fetched_of(result, table):
    """Count the rows that were fetched of a database's table. `result` may be its dictionary."""
    rows = (result if isinstance(result, dict) else result.to_dict())["rows"]["tables"][table]
    unfetched = [e["rows"] for e in rows["left_out"] if e["code"] in ("other_users", "other_days")]
    return rows["total"] - sum(unfetched)

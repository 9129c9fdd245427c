"""Ways to read and compare results."""

import pandas as pd
import pytest
from scipy.stats import binomtest

from abcore.analysis.pipeline import Pipeline
from abcore.config.plan import Plan
from abcore.core import timeline
from abcore.ingest.sources.inputs import Inputs


def analysis_of(data, now=None, **plan):
    return Pipeline(Inputs.of_log(data)).analysis(Plan.parse(plan), now or timeline.now())


def looks_of(result, arm=0):
    return result.to_dict()["comparisons"][arm]["looks"]


def message(result, code):
    return next(note.message for note in result.notes if note.code == code)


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

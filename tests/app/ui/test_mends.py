"""Each question's, stop's and doubt's own button gives the right figure."""

import pytest

from tests.analysis.diagnostics.test_faults import each_of
from tests.support import faults
from tests.support.faults import QUESTIONS, STOPS, shop
from tests.support.pages import dropped, press, problems, run, subject_of, visit, words

pytestmark = pytest.mark.slow

MENDED = [each for each in STOPS if each[0] not in ("uneven_losses", "switchback")]


def drafted(data):
    files = {"log.csv": data.events, "who.csv": data.assignments}
    app = dropped(
        visit("new_analysis"), {name: own for name, own in files.items() if own is not None}
    )
    draft = app.session_state["session"].kept["last opened"].draft
    draft.answers.update(data.settings, lower_is_better=False)
    return visit("new_analysis", app)


def mended(app, data):
    buttons = [each for each in app.button if each.proto.icon == ":material/build:"]
    return run(buttons[data.answer].click())


def assert_right(app, data):
    assert not problems(app)
    (band,) = subject_of(app).experiment.analysis.primary.bands.values()
    assert band.contrast.observed_mean[:, -1] == pytest.approx(data.right)


@each_of(QUESTIONS)
def test_an_answer_in_new_analysis(code, make):
    data = make(shop())
    assert_right(visit("monitor", press(mended(drafted(data), data), "See the verdict")), data)


@each_of([*MENDED, ("changed_denominator", faults.small_orders)])
def test_a_mend_in_monitor(code, make):
    data = make(shop())
    app = visit("monitor", press(drafted(data), "See the verdict"))
    assert code in subject_of(app).experiment.analysis.doubts
    assert_right(mended(app, data), data)
    assert ("The plan changed after" in words(app)) == (code == "changed_denominator")

"""On the server, an action is done once however its run is cut short."""

import pytest
from streamlit.runtime.scriptrunner import StopException

from abcore.app.ui import acting
from abcore.core.messages import say
from abcore.experiments import actions
from abcore.experiments.store.repository import ChangedMeanwhileError, Store
from tests.support.logs import SHOP
from tests.support.pages import monitored, press, problems, run, visit, words


def test_a_second_press_of_the_same_button_asks_for_nothing_more():
    state, asked = acting._Actions(), acting._Press("save", print, ())
    for turn in (0, 0):
        state.press(asked, turn)
    assert state.due == [asked]


@pytest.mark.parametrize(
    "cut", [StopException(), ChangedMeanwhileError(say("no_reason"))], ids=repr
)
def test_work_that_is_cut_short_before_it_commits_is_done_again(monkeypatch, cut):
    cuts, save = [cut], actions.save

    def cut_once(*given, **more):
        if cuts:
            raise cuts.pop()
        return save(*given, **more)

    monkeypatch.setattr(actions, "save", cut_once)
    app = run(press(monitored(SHOP.read_bytes()), "Save experiment"))
    assert (cuts, Store().names(), problems(app)) == ([], ["log"], [])
    assert "Saved as 'log'" in words(app)


def test_a_viewer_cannot_act_through_a_button_that_was_drawn_before(cli, monkeypatch):
    cli("save", "Shop", SHOP)
    app = visit("monitor", experiment="Shop")
    monkeypatch.setattr("abcore.app.ui.access.may_edit", lambda: False)
    assert "view-only" in problems(press(app, "Keep the changes"))[0]

"""New analysis, in Streamlit's AppTest."""

import pytest

from abcore.experiments import saved
from abcore.experiments.store.repository import Store
from tests.support.logs import SHOP, journeys, shop_log
from tests.support.pages import (
    changed,
    monitored,
    press,
    problems,
    run,
    subject_of,
    tabs_of,
    uploaded,
    visit,
    widget,
    words,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (SHOP.read_bytes().replace(b",control,", b",variant,"), "only one variant"),
        (SHOP.read_bytes().replace(b",0.0", b",lots"), "not a number"),
        (b"\x89PNG....", "is an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_uploads_get_a_message(content, message):
    assert message in words(uploaded(content))


def test_ambiguities_become_questions_one_at_a_time():
    log = shop_log(days=8).replace({"A": "blue", "B": "red"}).rename(columns={"revenue": "takings"})
    app = uploaded(log.assign(timestamp=log.timestamp.dt.strftime("%d/%m/%Y")))
    for question, answer in (
        ("outcome", "takings"),
        ("day or the month first", "dmy"),
        ("Which variant is the control", "red"),
        ("Is lower better for", "no"),
    ):
        assert question in words(app)
        run(widget(app, "selectbox", "Answer").set_value(answer))
    assert "9 March 2026: takings per user, against red" in words(
        visit("monitor", press(app, "See the verdict"))
    )


def test_a_guardrail_and_segments_are_added_by_form_saved_and_shown():
    app = uploaded(shop_log(users=2000, lift=0.6))
    run(widget(app, "multiselect", "Segments").set_value(["country"]))
    press(app, "Add a metric")
    run(widget(app, "text_input", "Its name").set_value("Orders"))
    run(widget(app, "selectbox", "Its value").set_value("orders"))
    assert "has no margin" in words(app)
    run(widget(app, "text_input", "Its margin").set_value("30%"))
    app = visit("monitor", press(app, "See the verdict"))
    assert "guardrail, margin 30%" in words(app)
    changed(app, "text_input", "Alpha", "0.1")
    app = visit("monitor", press(app, "Save experiment"), experiment="log")
    assert "alpha from 0.05 to 0.1" in words(app)
    assert saved.load(Store(), "log").plan.further[0].name == "Orders"
    assert "is not shown to differ by country" in words(app)


def test_a_cleared_column_shows_its_guess_and_none_is_a_choice():
    app = uploaded(SHOP.read_bytes())
    run(widget(app, "selectbox", "Variant").set_value(None))
    run(widget(app, "selectbox", "Value").set_value("none"))
    assert widget(app, "selectbox", "Variant").value == "variant"
    assert widget(app, "selectbox", "Value").value == "none"
    run(widget(app, "selectbox", "Answer").set_value("no"))
    assert "rows per user" in words(visit("monitor", press(app, "See the verdict")))


def test_edits_on_monitor_survive_a_return_to_new_analysis():
    app = changed(monitored(SHOP.read_bytes()), "text_input", "How long", "14")
    app = visit("monitor", press(visit("new_analysis", app), "See the verdict"))
    assert "Day 12 of 14 planned" in words(app)


def test_a_path_can_be_followed_without_losing_the_answers():
    app = visit("new_analysis")
    widget(app, "text_input", "Path of a file").set_value(str(SHOP))
    app = visit("new_analysis", press(app, "Read it"))
    run(widget(app, "text_input", "How long").set_value("14"))
    widget(app, "checkbox", "Update automatically").check()
    app = visit("new_analysis", press(app, "Read it"))
    press(visit("monitor", press(app, "See the verdict")), "Save experiment")
    shop = saved.load(Store(), "shop")
    assert shop.record.follow.paths == {"events": (str(SHOP),)}
    assert shop.plan.inference.horizon == 14


def test_the_check_runs_on_a_log_without_arms():
    app = uploaded(shop_log(users=300)[["user_id", "timestamp", "revenue"]])
    run(widget(app, "selectbox", "Answer").set_value("none"))
    app = visit("check", press(app, "Check this plan on the log"))
    run(widget(app, "text_input", "Re-splits").set_value("100"))
    assert "300 users were split 50/50 at random 100 times" in words(press(app, "Run the A/A test"))


def test_an_encoding_is_named_in_the_page_and_a_wrong_one_can_be_mended():
    log = shop_log().replace({"A": "control", "B": "новый"})
    app = uploaded(log.to_csv(index=False).encode("cp1251"))
    run(widget(app, "text_input", "Encoding").set_value("utf-8"))
    assert "Name its encoding with “Encoding”" in problems(app)[0]
    run(widget(app, "text_input", "Encoding").set_value("cp1251"))
    assert "новый" in words(visit("monitor", press(app, "See the verdict")))


def test_a_kind_shows_only_its_own_fields_and_leaves_nothing_behind():
    def fields(family):
        run(widget(app, "selectbox", "Kind of metric").set_value(family))
        every = [*app.selectbox, *app.multiselect, *app.text_input]
        return {each.label.split(" :")[0] for each in every} & own

    own = {
        "Value",
        "Denominator",
        "Percentile",
        "Funnel's steps, in order",
        "Cap (winsorise)",
        "Variance reduction (CUPED)",
    }
    app = uploaded(journeys())
    assert fields("A funnel") == {"Funnel's steps, in order", "Variance reduction (CUPED)"}
    assert "Pick at least two steps, in the order in which users take them." in problems(app)
    run(widget(app, "multiselect", "Funnel's steps").set_value(["cart", "pay"]))
    assert "we compare the funnel from cart to pay" in words(app)
    assert fields("Retention") == {"Value", "Variance reduction (CUPED)"}
    assert "we compare retention in the 7 days after the first 7 days" in words(app)
    assert fields("A percentile") == {"Value", "Percentile"}
    run(widget(app, "selectbox", "Value").set_value("load_ms"))
    assert "we compare median load_ms per row, and lower" in words(app)
    assert fields("A ratio") == {
        "Value",
        "Denominator",
        "Cap (winsorise)",
        "Variance reduction (CUPED)",
    }
    assert fields("An amount per user") == {
        "Value",
        "Cap (winsorise)",
        "Variance reduction (CUPED)",
    }
    assert "we compare load_ms per user, and lower" in words(app)


def test_every_tab_draws_for_a_funnel_a_percentile_and_three_arms():
    log = journeys(users=900)
    app = uploaded(log.assign(variant=log.variant.mask(log.user_id.str.endswith("1"), "C")))
    run(widget(app, "selectbox", "Kind of metric").set_value("A percentile"))
    run(widget(app, "selectbox", "Value").set_value("load_ms"))
    run(widget(app, "multiselect", "Segments").set_value(["device"]))
    press(app, "Add a metric")
    run(widget(app, "selectbox", "Its kind").set_value("A funnel"))
    run(widget(app, "multiselect", "Funnel's steps").set_value(["cart", "pay"]))
    run(widget(app, "text_input", "Its margin").set_value("10%"))
    app = visit("monitor", press(app, "See the verdict"))
    labels = ("Funnel", "Variant against variant", "Segments", "Distribution")
    said = {
        label: words(run(widget(app, "button_group", "View").set_value(label))) for label in labels
    }
    assert "Went on" in said["Funnel"]
    assert "Against" in said["Variant against variant"]
    assert "is not shown to differ by device" in said["Segments"]
    for _, shown in tabs_of(app, f"details:{subject_of(app).token}"):
        assert problems(shown) == []

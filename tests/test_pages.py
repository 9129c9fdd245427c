"""The pages' logic, in Streamlit's AppTest."""

import html
import re
from pathlib import Path

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from abcore import sharing
from abcore.simulation.examples import EXAMPLES, PRESETS
from abcore.store.repository import Store
from abcore.ui import access
from tests.logs import SHOP, shop_log

ROOT = Path(__file__).parent.parent
PAGES = sorted(path.stem for path in (ROOT / "pages").glob("*.py"))


def visit(page, app=None, **query):
    app = app or AppTest.from_file(ROOT / "app.py", default_timeout=120).run()
    app.switch_page(f"pages/{page}.py")
    app.query_params.update(query)
    return run(app)


def run(element):
    app = element.run()
    assert not app.exception, app.exception[0].stack_trace
    return app


def words(app):
    bodies = " ".join(
        each.proto.body for each in app.get("html") if not each.proto.body.startswith(("<style>", "<script>"))
    )
    return html.unescape(re.sub(r"<[^>]+>", " ", bodies))


def widget(app, kind, label):
    return next(each for each in getattr(app, kind) if each.label.startswith(label))


def press(app, label):
    return run(widget(app, "button", label).click())


def uploaded(content, name="log.csv"):
    content = content.to_csv(index=False).encode() if isinstance(content, pd.DataFrame) else content
    return run(visit("new_analysis").file_uploader[0].set_value([(name, content, "text/csv")]))


def monitored(content):
    return visit("monitor", press(uploaded(content), "See the verdict"))


def tabs_of(app, key):
    for label in [tab.label for tab in app.tabs]:
        app.session_state[key] = label
        yield label, run(app)


@pytest.mark.parametrize("page", PAGES)
def test_every_page_opens_with_nothing_loaded(page):
    app = visit(page)
    assert 'class="ab-title"' in "".join(each.proto.body for each in app.get("html")) and not app.error


@pytest.mark.parametrize("example", EXAMPLES)
def test_examples_are_labelled_and_every_tab_shows_something(example):
    app = visit("monitor", example=example)
    assert "Simulated data" in words(app) and "Stop: " in words(app)
    for label, shown in tabs_of(app, f"details:{app.session_state['open'].token}"):
        assert next(tab for tab in shown.tabs if tab.label == label).children and "ab-problem" not in str(
            shown.get("html")
        )


def test_changing_the_plan_never_reads_the_file_again(monkeypatch):
    app = monitored(SHOP.read_bytes())
    monkeypatch.setattr("abcore.analysis.study.read", None)
    assert "conversion (revenue)" in words(run(widget(app, "selectbox", "Metric").set_value("conversion")))
    monkeypatch.setattr("abcore.analysis.study.measure", None)
    assert "at most a 1% chance" in words(run(widget(app, "text_input", "Alpha").set_value("0.01")))
    assert "Normal mixture" in words(run(widget(app, "selectbox", "Method").set_value("mixture")))
    assert "Freeze a cohort with “Frozen cohort”" in words(run(widget(app, "selectbox", "Method").set_value("static")))
    assert "“Alpha” must be a number" in words(run(widget(app, "text_input", "Alpha").set_value("2")))


def test_the_slider_shows_what_was_known_then():
    app = monitored(SHOP.read_bytes())
    assert "Stop: ship variant" in words(app)
    assert "Continue: no winner yet" in words(run(app.slider[0].set_value(5))) and "as of 9 March 2026" in words(app)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (SHOP.read_bytes().replace(b",control,", b",variant,"), "only one arm"),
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
        ("Which arm is the control", "red"),
    ):
        assert question in words(app)
        run(widget(app, "selectbox", "Answer").set_value(answer))
    assert "9 March 2026 (look 8): takings per user, against red" in words(
        visit("monitor", press(app, "See the verdict"))
    )


def test_a_guardrail_and_segments_are_added_by_form_saved_and_shown():
    app = uploaded(shop_log(users=2000, lift=0.6))
    run(widget(app, "selectbox", "Segments").set_value("country"))
    run(widget(app, "text_input", "Metric's name").set_value("Orders"))
    run(widget(app, "multiselect", "Its value").set_value(["orders"]))
    assert "has no margin" in words(press(app, "Add this metric"))
    run(widget(app, "text_input", "Its margin").set_value("30%"))
    app = visit("monitor", press(press(app, "Add this metric"), "See the verdict"))
    assert "guardrail, margin 30%" in words(app) and "Segments" in [tab.label for tab in app.tabs]
    run(widget(app, "text_input", "Alpha").set_value("0.1"))
    app = visit("monitor", press(app, "Save experiment"), experiment="log")
    assert "alpha from 0.05 to 0.1" in words(app) and Store().load("log").measured.options.metrics[0].name == "Orders"
    assert "DE" in {label: words(shown) for label, shown in tabs_of(app, "details:saved1")}["Segments"]


def test_a_cleared_column_is_unused_or_shows_its_guess():
    app = uploaded(SHOP.read_bytes())
    run(widget(app, "multiselect", "Value").set_value([]))
    run(widget(app, "selectbox", "Arm").set_value(None))
    assert widget(app, "selectbox", "Arm").value == "variant" and widget(app, "multiselect", "Value").value == []
    assert "rows per user" in words(visit("monitor", press(app, "See the verdict")))


def test_edits_on_monitor_survive_a_return_to_new_analysis():
    app = run(widget(monitored(SHOP.read_bytes()), "number_input", "How long").set_value(14))
    app = visit("monitor", press(visit("new_analysis", app), "See the verdict"))
    assert "Day 12 of 14 planned" in words(app)


def test_a_path_can_be_followed_without_losing_the_answers():
    app = run(widget(visit("new_analysis"), "text_input", "Path of a file").set_value(str(SHOP)))
    run(widget(app, "number_input", "How long").set_value(14))
    run(widget(app, "checkbox", "Follow it").check())
    press(visit("monitor", press(app, "See the verdict")), "Save experiment")
    saved = Store().load("shop")
    assert (saved.follow.paths, saved.measured.options.horizon) == ((str(SHOP),), 14)


def test_a_saved_plan_changes_only_on_the_record(cli):
    cli("save", "Shop", SHOP)
    app = run(widget(visit("monitor", experiment="Shop"), "text_input", "Alpha").set_value("0.2"))
    assert Store().load("Shop").measured.options.alpha == 0.05 and "at most a 5%" in words(app)
    assert "alpha from 0.05 to 0.2" in words(press(app, "Change the plan"))


def test_static_population_offers_to_freeze_a_growing_log():
    app = visit("static_population", monitored(SHOP.read_bytes()))
    assert "Freeze a cohort" in app.info[0].value and "Theorem 20" not in words(app)
    run(app.toggle[0].set_value(True))
    assert "The cohort is frozen" in words(app) and "Theorem 20 needs at least" in words(app)


def test_the_check_runs_on_a_log_without_arms():
    app = uploaded(shop_log(users=300)[["user_id", "timestamp", "revenue"]])
    run(widget(app, "selectbox", "Answer").set_value("none"))
    app = visit("check", press(app, "Check this plan on the log"))
    run(widget(app, "number_input", "Re-splits").set_value(100))
    assert "300 users were split 50/50 at random 100 times" in words(press(app, "Run the check"))


@pytest.mark.parametrize("preset", list(PRESETS)[::2])
def test_every_view_of_a_simulation(preset):
    app = run(visit("simulate").selectbox(key="preset").set_value(preset))
    run(widget(app, "number_input", "Runs").set_value(30))
    assert "30 simulated runs" in words(press(app, "Run this spec"))
    assert all(shown.get("plotly_chart") for _, shown in tabs_of(app, "simulate-tabs"))


def test_the_plan_fills_in_from_the_open_log():
    app = press(visit("plan", example="null"), "Fill in")
    assert widget(app, "text_input", "New users a day").value == "3000" and "Plan for" in words(app)


@pytest.mark.parametrize("page", PAGES)
def test_a_shared_dashboard_shows_nothing_before_login_even_when_a_page_is_run_alone(cli, monkeypatch, page):
    cli("save", "Secret plan", SHOP)
    monkeypatch.setenv("ABCORE_SHARED", "1")
    app = AppTest.from_file(ROOT / "pages" / f"{page}.py")
    app.query_params["experiment"] = "Secret plan"
    assert "needs a login" in run(app).error[0].value and not words(app)
    monkeypatch.setenv("ABCORE_PASSWORD", "sesame")
    assert [each.label for each in run(app).text_input] == ["Password"] and not words(app)


@pytest.mark.parametrize(
    ("address", "shared"),
    [
        ("127.0.0.1", False),
        ("::1", False),
        ("localhost", False),
        ("0.0.0.0", True),
        ("192.0.2.1", True),
        (None, True),
        ("", True),
    ],
)
def test_any_address_but_loopback_is_shared(monkeypatch, address, shared):
    monkeypatch.setattr(access.st, "get_option", lambda name: address)
    assert (access.is_shared(), access.may_edit()) == (shared, not shared)


def test_the_allowed_emails(monkeypatch):
    monkeypatch.setenv("ABCORE_ALLOWED_EMAILS", "one@example.org, @example.com")
    addresses = ["One@example.org", "two@example.com", "two@example.org", "two@not-example.com", "example.com", ""]
    assert [sharing.allows_email(each) for each in addresses] == [True, True, False, False, False, False]


def test_sharing_without_a_login_does_not_start(cli, home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("ABCORE_SHARED", "0")
    status, _, errors = cli("app", "--shared")
    assert status == 2 and "ABCORE_PASSWORD" in errors

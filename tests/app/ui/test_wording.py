"""A page names only controls that it has, and its fields take their own examples."""

import ast
import re

import pytest

from abcore.config.plan import OPTIONS
from abcore.config.spec import Spec, Strategy, World
from abcore.core.messages import catalogue, say
from abcore.report.options import as_title
from tests.support.logs import shop_log
from tests.support.pages import (
    monitored,
    press,
    problems,
    run,
    subject_of,
    uploaded,
    visit,
    widget,
    with_settings,
)
from tests.support.source import source_trees

pytestmark = pytest.mark.slow

LOG = shop_log(users=300).assign(currency="USD")
FOR_THE_COMMAND_LINE = {"engine", "host", "port", "saved", "report", "json", "on", "yes"}
FOR_THE_COMMAND_LINE |= {"interval", "log", "follow"}
WHERE_THEY_APPLY = {"accept_source", "assignments", "sheet", "counts", "summary", "exposure_time"}
WHERE_THEY_APPLY |= {"rates", "accept"}
"""Each of these is shown for the data that can have it."""


def labels(app):
    kinds = ("text_input", "text_area", "selectbox", "multiselect", "checkbox", "markdown")
    found = (each for kind in kinds for each in getattr(app, kind))
    return " ".join(getattr(each, "label", None) or each.value for each in found)


def options_in_sentences():
    texts = [*catalogue().values(), *map(ast.unparse, source_trees().values())]
    named = {name for text in texts for name in re.findall(r"\{@([\w.]+)", text)}
    return named - FOR_THE_COMMAND_LINE - WHERE_THEY_APPLY - {"strategy."}


def in_settings(log):
    app = with_settings(monitored(log))
    for section in app.expander:
        app.session_state[f"panel:{subject_of(app).token}:section:{section.label}"] = True
    return run(app)


@pytest.mark.parametrize("open_page", [uploaded, in_settings])
def test_every_option_that_a_message_names_is_a_control(open_page):
    app = open_page(LOG)
    shown = labels(app)
    for family in ("A ratio", "A funnel", "A percentile"):
        shown += labels(run(widget(app, "selectbox", "Kind of metric").set_value(family)))
    named = [name for name in options_in_sentences() if name in OPTIONS]
    assert len(named) > 25
    assert [name for name in named if as_title(name).strip("“”") not in shown] == []


def test_a_specs_messages_name_its_fields_and_no_keys():
    declared = {f"world.{name}" for name in World.options()}
    declared |= {f"strategy.{name}" for name in Strategy.options()}
    declared |= {f"spec.{name}" for name in Spec.options()}
    assert {name for name in options_in_sentences() if "." in name} <= declared
    assert not [key for key, text in catalogue().items() if re.search(r"(?<!@)world\.\w", text)]


@pytest.mark.parametrize("page", ["new_analysis", "plan", "simulate"])
def test_a_field_takes_its_own_example(page):
    app = uploaded(LOG) if page == "new_analysis" else visit(page)
    examples = {
        each.label: each.placeholder.removeprefix("Such as ")
        for each in app.text_input
        if each.placeholder.startswith("Such as ")
    }
    examples |= {"Alpha": "5%"}
    for label, example in examples.items():
        widget(app, "text_input", label).set_value(example)
    misspelt = str(say("bad_setting", setting="\0", wanted="\0", given="")).split("\0")[1]
    assert [said for said in problems(run(app)) if misspelt in said] == []


def test_no_field_asks_for_a_column_and_its_label_to_be_typed():
    app = press(uploaded(LOG), "Add a metric")
    assert not [each.label for each in app.text_input if "=" in each.placeholder]
    assert "country is DE" in widget(app, "selectbox", "Its event").options
    run(widget(press(app, "Keep only some rows"), "selectbox", "Column").set_value("country"))
    assert widget(app, "multiselect", "Labels").options == ["DE", "FR", "US"]

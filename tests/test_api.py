"""The public functions' keywords are the declared options, and each is explained."""

import inspect

import pytest

import abcore
from abcore.config.plan import OPTIONS
from abcore.config.requests import AATestRequest, PowerRequest
from tests.support.logs import SHOP, shop_log
from tests.support.results import refused

PUBLIC = [abcore.analyze, abcore.check, abcore.plan, abcore.simulate, abcore.save]
PUBLIC += [getattr(abcore.bounds, name) for name in abcore.bounds.__all__]


def parameters(function):
    return set(inspect.signature(function).parameters) - {"options"}


def test_the_keywords_are_the_options():
    options = [name for name, option in OPTIONS.items() if not option.in_files_only]
    assert parameters(abcore.analyze) == {"data", "assignments", "plan", "bridge", *options}
    assert parameters(abcore.check) == {
        "data",
        "assignments",
        "plan",
        *options,
        *AATestRequest.options(),
    }
    assert parameters(abcore.plan) == {"data", "plan", *PowerRequest.options()}


@pytest.mark.parametrize("function", PUBLIC, ids=lambda function: function.__name__)
def test_the_docstring_has_every_argument_and_an_example(function):
    text = function.__doc__
    if function is abcore.check:
        text += abcore.analyze.__doc__
    assert [name for name in parameters(function) if f" {name}: " not in text] == []
    assert ">>> " in function.__doc__


def test_a_misspelt_keyword_is_bad_input():
    with refused("no_such_setting", close="horizon"):
        abcore.analyze(SHOP, horizont=14)
    with refused("no_such_setting", close="baseline"):
        abcore.plan(users=10, effect="5%", basline=0.1)


def test_data_of_an_unknown_kind_are_bad_input():
    with refused("not_a_frame", kind="list"):
        abcore.analyze({"variant": ["A", "B"]})
    with refused("unknown_source", kind="set"):
        abcore.analyze({"A", "B"})


def test_a_result_in_a_notebook_is_its_scorecard_and_labels_stay_text():
    log = shop_log().replace({"variant": {"A": "control", "B": "<img src=x>"}})
    result = abcore.analyze(log, value="revenue")
    html = result._repr_html_()
    assert "ab-scorecard" in html
    assert "&lt;img src=x&gt;" in html
    assert "<img" not in html


def test_a_plot_is_of_the_metric_that_is_named():
    further = [{"name": "Orders", "value": "orders"}]
    result = abcore.analyze(shop_log(), value="revenue", metrics=further)
    lift = result.to_dict()["metrics"][0]["comparisons"][0]["looks"][-1]["lift"]

    def last_values(figure):
        return [trace.y[-1] for trace in figure.data if trace.y]

    assert pytest.approx(100 * lift, rel=1e-3) in last_values(result.plot(metric="orders"))
    assert pytest.approx(100 * lift, rel=1e-3) not in last_values(result.plot())
    with pytest.raises(abcore.InputError, match=r"no metric 'Sales'.*'Orders'"):
        result.plot(metric="Sales")


def test_a_saved_result_is_loaded_as_it_was():
    result = abcore.analyze(SHOP)
    abcore.save("Shop", result)
    assert abcore.load("Shop").to_frame().equals(result.to_frame())
    with pytest.raises(abcore.InputError, match="Shop"):
        abcore.load("Shopp")

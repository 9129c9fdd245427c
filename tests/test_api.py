"""The public functions' keywords are the declared options, and each is explained."""

import inspect

import pytest

import abcore
from abcore.config.plan import OPTIONS
from abcore.config.requests import AATestRequest, PowerRequest
from tests.support.logs import SHOP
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

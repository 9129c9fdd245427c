"""Messages are in the field's words, and the director's brief has nothing to configure."""

import ast
import html
import re

import pytest

import abcore
from abcore.analysis.diagnostics.registry import CHECKS
from abcore.config.plan import OPTIONS
from abcore.core.messages import Message, catalogue
from tests.support import faults
from tests.support.designs import RAMP, draw
from tests.support.logs import SHOP, shop_log
from tests.support.source import source_trees

OUR_OWN = re.compile(
    r"(?<![-(\w])(arms?|sigmas?|entry|frozen|(a|one|each|every|first|\d+) looks?(?! at))\b"
    r"|(?<!confidence )\bbands?\b",
    re.IGNORECASE,
)


def own_sentences():
    for tree in source_trees().values():
        for call in (each for each in ast.walk(tree) if isinstance(each, ast.Call)):
            if getattr(call.func, "id", "") == "Sentence":
                yield from (each.value for each in call.args[1:] if isinstance(each, ast.Constant))


def test_no_message_or_label_has_a_word_of_our_own():
    labels = [text for each in OPTIONS.values() for text in (each.title, each.help)]
    texts = [*catalogue().values(), *own_sentences(), *labels, *(each.title for each in CHECKS)]
    assert len(texts) > 500
    assert [text for text in texts if OUR_OWN.search(re.sub(r"\{.*?\}", "", text))] == []


def test_no_sentence_names_an_option_once_its_remedy_is_left_out():
    for text in (*catalogue().values(), *own_sentences()):
        finding = Message(code="any", sentence=text).without_remedy().sentence
        assert "{@" not in finding
        assert finding.count("{") == finding.count("}")


@pytest.mark.parametrize(
    ("data", "settings", "risk"),
    [
        (
            lambda: draw(0, RAMP, lift=1).frame(),
            {"value": "revenue", "cluster": "none"},
            "split was planned",
        ),
        (lambda: faults.rolled_out(faults.shop()).events, {}, "whose 'country' is 'CA'"),
        (lambda: shop_log().query("revenue > 0"), {}, "may list buyers only"),
        (
            lambda: SHOP,
            {"method": "iid", "sigma_noise": 1, "sigma_user": 1},
            "only for users observed once",
        ),
    ],
)
def test_the_brief_says_what_may_be_wrong_and_names_no_control(data, settings, risk):
    report = abcore.analyze(data(), **settings).to_html()
    brief, rest = report.split('<div class="ab-brief">')[1].split("Scorecard", 1)
    said = html.unescape(re.sub(r"<[^>]+>", " ", brief))
    assert risk in said
    assert not re.search(r"“|--\w|Theorem|Corollary|Proposition", said)
    assert not OUR_OWN.search(said)
    assert "Warnings in full" in rest

"""Every sentence gets the facts that it needs, and each surface words options its own way."""

import ast
import re
from string import Formatter

import pytest

import abcore
from abcore.app.cli.parser import build_parser
from abcore.core.messages import Message, as_key, catalogue, say
from abcore.ingest.sources.workspace import Reason
from abcore.report.options import as_title
from tests.support.logs import SHOP
from tests.support.source import source_trees

MAKERS = ("say", "note", "refusal", "question", "require")


def fields_of(sentence):
    fields = set()
    for _, name, form, _ in Formatter().parse(sentence):
        if name:
            fields |= {name, *fields_of(form)}
    return fields


def own_sentences(tree):
    """By the name of its constant, each sentence that a file keeps for itself."""
    calls = (node for node in tree.body if isinstance(getattr(node, "value", None), ast.Call))
    return {
        node.targets[0].id: "".join(each.value for each in texts_in(node.value.args[1]))
        for node in calls
        if getattr(node.value.func, "id", "") == "Sentence"
    }


def texts_in(node):
    constants = (each for each in ast.walk(node) if isinstance(each, ast.Constant))
    return [each for each in constants if isinstance(each.value, str)]


def uses():
    """Each place that names a sentence outright, with the sentence and the facts given."""
    for path, tree in source_trees().items():
        own = own_sentences(tree)
        for call in ast.walk(tree):
            if not isinstance(call, ast.Call) or getattr(call.func, "id", "") not in MAKERS:
                continue
            key = call.args[1 if call.func.id == "require" else 0]
            facts = {each.arg for each in call.keywords}
            if isinstance(key, ast.Constant):
                yield f"{path}:{call.lineno}", catalogue()[key.value], facts
            elif getattr(key, "id", "") in own:
                yield f"{path}:{call.lineno}", own[key.id], facts


def test_every_sentence_is_given_its_facts():
    checked = [use for use in uses() if None not in use[2]]
    assert len(checked) > 200
    for place, sentence, facts in checked:
        needed = {name for name in fields_of(sentence) if not name.startswith("@")}
        assert needed <= facts, place
        assert "{@}" not in sentence or "option" in facts or "messages/" in place, place


def test_every_sentence_is_used():
    written = {each.value for tree in source_trees().values() for each in texts_in(tree)}
    reasons = {f"left_out.{reason.code}" for reason in Reason}
    assert catalogue().keys() - written - reasons == set()


def test_sentences_name_only_options_that_exist_and_spell_none():
    commands = next(each.choices for each in build_parser()._actions if each.dest == "==SUPPRESS==")
    options = {action.dest for command in commands.values() for action in command._actions}
    sentences = {*catalogue().values(), *(sentence for _, sentence, _ in uses())}
    named = {name[1:] for each in sentences for name in fields_of(each) if name.startswith("@")}
    of_specs = {name for name in named if "." in name}  # tests/ui/test_wording.py has these.
    assert named - options - of_specs == {"", "accept_source"}
    spelt = [each for each in sentences if re.search(r"--\w", re.sub(r"'abcore .*'", "", each))]
    assert spelt == []


def test_each_surface_words_an_option_its_own_way():
    message = say("unfit_method.no_noise")
    assert message.option == "sigma_noise"
    assert "Give a --sigma-noise above 0, or use --method iid" in message.worded()
    assert 'Give a sigma_noise above 0, or use method = "iid"' in message.worded(as_key)
    assert (
        "“Standard deviation within users” above 0, or use “Method” set to “Independent users"
        in message.worded(as_title)
    )


def test_users_text_is_never_taken_for_an_option_or_a_field():
    with pytest.raises(abcore.InputError) as refused:
        abcore.analyze(SHOP, control="x --alpha {@cap}")
    assert refused.value.said.code == "no_such_arm"
    assert refused.value.said.worded(as_title).startswith("“Control” names 'x --alpha {@cap}'")


def test_a_sentence_reaches_nothing_but_its_facts():
    message = Message(code="odd", sentence="{file.upper}", facts={"file": "log.csv"})
    with pytest.raises(KeyError):
        message.worded()

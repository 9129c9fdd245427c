"""Text in the encodings of exports is read unasked, and in any other when it is named."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abcore
from abcore.core.files import encoding_of
from tests.support.logs import WEEK, shop_log
from tests.support.results import assert_same_looks, message, refused


def log_in(encoding, label, path):
    path.write_bytes(WEEK.replace({"B": label}).to_csv(index=False).encode(encoding))
    return path


def arm_of(result):
    return result.to_dict()["comparisons"][0]["arm"]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]
)
def test_the_usual_encodings_are_found(home, encoding):
    result = abcore.analyze(log_in(encoding, "Größe – 5 €", home / "log.csv"), control="A")
    assert arm_of(result) == "Größe – 5 €"


@pytest.mark.parametrize(
    ("encoding", "label"),
    [("shift_jis", "新しい購入ページ"), ("cp1251", "новая корзина"), ("gb18030", "新的结算页面")],
)
def test_other_scripts_are_found_and_the_guess_is_said(home, encoding, label):
    result = abcore.analyze(log_in(encoding, label, home / "log.csv"), control="A")
    assert arm_of(result) == label
    assert "--encoding" in message(result, "encoding")


@pytest.mark.parametrize(("encoding", "label"), [("euc_kr", "새 화면"), ("cp1253", "νέο")])
def test_any_other_is_read_when_it_is_named_and_is_saved_with_the_plan(
    cli, home, shown, encoding, label
):
    path = log_in(encoding, label, home / "log.csv")
    assert cli("save", "Shop", path, "--encoding", encoding, "--control", "A")[0] == 0
    assert cli("update", "Shop", "--metric", "mean")[0] == 0
    assert shown()["comparisons"][0]["arm"] == label


def test_a_named_encoding_that_does_not_fit_is_refused(home):
    path = log_in("cp1252", "Größe", home / "log.csv")
    with refused("wrong_encoding", encoding="utf-8"):
        abcore.analyze(path, encoding="utf-8")


@pytest.mark.parametrize("name", ["klingon", "base64", "rot13"])
def test_a_name_that_is_no_encoding_of_text_is_refused(name):
    with refused("bad_setting"):
        abcore.analyze(WEEK, encoding=name)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_after_megabytes_of_ascii(home, encoding):
    log = WEEK.assign(remark="x" * 8000)
    log = pd.concat([log, log.tail(1).assign(revenue=0, remark="très bien")])
    (home / "log.csv").write_bytes(log.to_csv(index=False).encode(encoding))
    assert_same_looks(abcore.analyze(home / "log.csv"), abcore.analyze(WEEK))


@given(st.lists(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1), min_size=1))
def test_a_table_in_utf8_is_taken_for_utf8(labels):
    text = "user,label\n" + "".join(f"{user},{label}\n" for user, label in enumerate(labels))
    assert encoding_of(text.encode()) == "utf-8"


def test_a_plan_file_from_windows_is_read(home):
    (home / "plan.toml").write_bytes('control = "Größe"\r\n'.encode("utf-16"))
    result = abcore.analyze(WEEK.replace({"A": "Größe"}), plan=home / "plan.toml")
    assert arm_of(result) == "B"


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", "Größe Contrôle España Côte £5 Zürich Malmö Québec"),
        ("cp1251", "новый Россия да"),
        ("cp932", "新しい表 日本 東京都"),
        ("gb18030", "中国 新的结算页面"),
        ("utf-8", "plain España 日本"),
    ],
)
def test_one_word_among_many_numbers_tells_the_encoding(encoding, labels):
    for label in labels.split():
        log = shop_log(users=200).replace({"DE": label})
        assert encoding_of(log.to_csv(index=False).encode(encoding)) == encoding, label

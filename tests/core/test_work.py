"""Results that several threads share."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from abcore.core.work import SharedMemo


def test_many_who_ask_at_once_get_one_result():
    memo, together, done = SharedMemo(most=2), threading.Barrier(8), []

    def work():
        done.append(object())
        threading.Event().wait(0.05)
        return done[-1]

    def ask(_):
        together.wait()
        return memo.get("key", work)

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(ask, range(8)))
    assert found == done * 8


def test_it_keeps_those_asked_for_last():
    memo = SharedMemo(most=2)
    for key in "abac":
        memo.get(key, lambda: "old")
    assert [memo.get(key, lambda: "new") for key in "acb"] == ["old", "old", "new"]


def test_a_failure_is_not_kept():
    memo = SharedMemo(most=2)
    with pytest.raises(ZeroDivisionError):
        memo.get("key", lambda: 1 / 0)
    assert memo.get("key", lambda: 2) == 2

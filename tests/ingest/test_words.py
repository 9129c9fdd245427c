"""Names are matched by whole words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from abcore.ingest.cells import mentions


@pytest.mark.parametrize(
    ("name", "stem", "expected"),
    [
        ("center", "enter", False),
        ("entered_at", "enter", True),
        ("suspended", "spend", False),
        ("TotalSpend", "spend", True),
        ("totalrevenue", "revenue", True),
        ("documents", "cum", False),
        ("review", "view", False),
        ("$pageview", "view", True),
        ("candidate", "date", False),
        ("eventdate", "date", True),
        ("terror", "error", False),
        ("errors7d", "error", True),
        ("cancelled", "cancel", True),
        ("refund.rate", "refund", True),
        ("error_properties.page", "error", False),
    ],
)
def test_a_name_mentions_a_word(name, stem, expected):
    assert mentions(name, (stem,)) is expected


@given(st.lists(st.text("bjkqxz", min_size=1), max_size=3), st.sampled_from(["_", " ", "-"]))
def test_a_word_counts_between_separators_and_never_inside_another(others, separator):
    assert mentions(separator.join([*others, "spend", *others]), ("spend",))
    assert mentions("".join([*others, "spend"]), ("spend",)) == (not others)

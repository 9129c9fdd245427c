"""Merging two people's changes."""

import random

import pytest

from abcore.core.fields import merged

A, B, C = ({"name": name, "margin": "1%"} for name in "abc")


@pytest.mark.parametrize(
    ("before", "own", "theirs", "value", "has_clash"),
    [
        ("old", "mine", "old", "mine", False),
        ("old", "same", "same", "same", False),
        ("old", "mine", "theirs", "mine", True),
        (None, [A], [B], [B, A], False),
        ([A], [A, B], [A | {"margin": "2%"}, C], [A | {"margin": "2%"}, C, B], False),
        ([A, B], [B], [A, B, C], [B, C], False),
        ([A], [A | {"margin": "2%"}], [A | {"margin": "3%"}], [A | {"margin": "2%"}], True),
        ([A, B], [B], [A | {"margin": "3%"}, B], [B], True),
        (["x=1"], ["x=1", "y=1"], ["x=1", "z=1"], ["x=1", "y=1"], True),
    ],
)
def test_changes_are_merged_by_field_and_by_name(before, own, theirs, value, has_clash):
    assert merged(before, own, theirs) == (value, has_clash)


def test_changes_to_different_fields_are_all_kept():
    rng = random.Random(0)
    for _ in range(200):
        before = {name: rng.randrange(3) for name in "abcdef" if rng.random() < 0.7}
        versions, wanted = [dict(before), dict(before)], dict(before)
        for name in rng.sample("abcdef", 4):
            is_removed = rng.random() < 0.3
            for record in (rng.choice(versions), wanted):
                record.pop(name, None) if is_removed else record.update({name: 9})
        assert merged(before, *versions) == (wanted, False)

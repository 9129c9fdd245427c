"""The array operations that every layer uses."""

import numpy as np

from abcore.core.arrays import divide, first_true, previous


def test_a_zero_divisor_gives_the_stand_in_and_no_warning():
    assert divide([[1], [4]], [2, 0], otherwise=-1).tolist() == [[0.5, -1], [2, -1]]
    assert np.isnan(divide(1, 0))


def test_the_look_before_along_either_axis():
    values = np.array([[1, 2, 3], [4, 5, 6]])
    assert previous(values).tolist() == [[0, 1, 2], [0, 4, 5]]
    assert previous(values, first=-1, axis=-2).tolist() == [[-1, -1, -1], [1, 2, 3]]
    assert previous(np.zeros(0)).tolist() == []


def test_the_first_look_at_which_something_holds():
    assert first_true([[False, True, True], [False, False, False]]).tolist() == [1, -1]
    assert first_true(np.zeros(0, bool)) == -1

"""The test of how users are split."""

import numpy as np

from abcore.stats.traffic import FAILS_ABOVE, log_bayes_factor


def test_the_sample_ratio_test_is_valid_at_every_look_and_has_power():
    def failures(share):
        first = np.random.default_rng(0).binomial(200, share, (20_000, 60)).cumsum(1)
        entered = np.stack([first, 200 * np.arange(1, 61) - first]).astype(float)
        return (log_bayes_factor(entered, np.array([0.5, 0.5])) > np.log(FAILS_ABOVE)).any(1).mean()

    assert failures(0.5) <= 1 / FAILS_ABOVE
    assert failures(0.53) > 0.9

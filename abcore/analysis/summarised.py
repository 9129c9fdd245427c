"""The sums of a file that holds counts, means and variances instead of users."""

from dataclasses import replace

import numpy as np

from abcore.base.arrays import Floats, divide
from abcore.metrics.preparing import STRATUM_CELLS
from abcore.shares.strata import EntryStrata
from abcore.sums.looks import Looks, Strata
from abcore.sums.moments import VALUE, Moments
from abcore.sums.products import Products, reach
from abcore.users.events import Summaries


def looks_of_totals(summaries: Summaries) -> Looks:
    """Users may have come back, so nothing is known of how the looks are related."""
    users, mean = summaries.users, summaries.mean
    squares = summaries.variance * np.maximum(users - 1, 0)
    # A summary does not count non-zero users, but values of 0 and 1 give themselves away: their
    # squares sum to their total.
    is_binary = np.isclose(squares + users * mean**2, users * mean, rtol=0.06, atol=0)
    nonzero = np.where(is_binary, np.round(users * mean), users)
    moments = Moments.of_one_value(users=users, nonzero=nonzero, mean=mean, squares=squares)
    return Looks(moments=moments, entered=users)


def looks_of_periods(summaries: Summaries, strata: EntryStrata | None) -> Looks:
    """Each period's users are observed once, so later looks hold their values unchanged."""
    looks = looks_of_totals(summaries)
    arms, count = looks.arms, looks.count
    products = Products.of_unchanging(looks.moments, reach(count, arms=arms, values=1))
    if not strata:
        return replace(looks, products=products)
    strata = strata.at_most(STRATUM_CELLS // (arms * count))
    moments = _by_stratum(looks.moments, strata)
    first_looks = reach(count, arms=arms, values=1, by_stratum=True)
    early = moments[:, : max(int((strata.look < first_looks).sum()), 1)]
    of_early = Products.of_unchanging(early, first_looks)
    by_stratum = Strata(moments=moments, products=of_early, may_join=strata.may_join)
    return replace(looks, products=products, strata=by_stratum)


def _by_stratum(totals: Moments, strata: EntryStrata) -> Moments:
    """A stratum's sums are the totals at its end, less those before its start."""
    count = totals.users.shape[-1]
    first = strata.look[:, None]
    after = np.clip(np.arange(1, count + 1), first, np.append(strata.look[1:], count)[:, None])

    def ends(by_look: Floats) -> tuple[Floats, Floats]:
        padded = np.pad(by_look, ((0, 0), (1, 0)))
        return padded[:, first], padded[:, after]

    users_before, users_after = ends(totals.users)
    mean_before, mean_after = ends(totals.mean_of(VALUE))
    squares_before, squares_after = ends(totals.squares_of(VALUE))
    nonzero_before, nonzero_after = ends(totals.nonzero)
    users = users_after - users_before
    gap = divide(users_after * (mean_after - mean_before), users, 0)
    between = divide(users_before * users, users_after, 0) * gap**2
    return Moments.of_one_value(
        users=users,
        nonzero=np.clip(nonzero_after - nonzero_before, 0, users),
        mean=np.where(users > 0, mean_before + gap, 0),
        squares=np.maximum(squares_after - squares_before - between, 0),
    )

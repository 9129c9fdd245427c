"""Refuse a spec that cannot run, or would run too long, before any of it does."""

import numpy as np

from abcore.errors import InputError
from abcore.looks.moments import Moments
from abcore.looks.sums import Looks
from abcore.options.analysis import MAX_LOOKS
from abcore.options.spec import Spec
from abcore.simulation.bandits import Bandit
from abcore.simulation.splits import Split, metric_of
from abcore.simulation.worlds import Source

MAX_VALUES = 6e9
MAX_USERS = 5_000_000
MAX_STAYING_USERS = 20_000
_VALUES_PER_BAND = 150
"""Judging one look of one run takes as long as drawing this many values."""
_BOUND_TO_MEAN = 4
"""The theorems' times are at least this many times the mean."""


def contestants(spec: Spec) -> list[Split | Bandit]:
    source = Source(spec.world)
    found = [(Split if each.policy == "split" else Bandit)(source, each, spec.alpha) for each in spec.strategy]
    for place, each in enumerate(found, 1):
        try:
            _check_split(each) if isinstance(each, Split) else _check_bandit(each)
        except InputError as error:
            raise InputError(f"In strategy {place}: {error}".replace("--sigma-", "sigma_").replace("--", "")) from None
    values = spec.runs * work_per_run(found)
    if values > MAX_VALUES:
        raise InputError(
            f"This spec needs about {values:.1e} simulated values; the limit is {MAX_VALUES:.0e}. Lower runs "
            f"(at most {int(spec.runs * MAX_VALUES / values):,} fit), world.users or world.periods."
        )
    return found


def split_values(source: Source) -> float:
    users = source.users_by_look
    return float(users[:, -1].sum() if source.world.population == "iid" else users.sum())


def bandit_values(bandit: Bandit) -> float:
    bound = bandit.bound()
    time = min(bandit.source.world.periods, bound[0] / _BOUND_TO_MEAN if bound else np.inf)
    return time * (time + 1) / 2 if bandit.users_stay else 2 * time


def work_per_run(found: list[Split | Bandit]) -> float:
    """Fixed splits share their data."""
    source, splits = found[0].source, sum(isinstance(each, Split) for each in found)
    shared = split_values(source) + splits * source.users_by_look.size * _VALUES_PER_BAND if splits else 0
    return shared + sum(bandit_values(each) for each in found if isinstance(each, Bandit))


def _check_split(split: Split) -> None:
    source, world = split.source, split.source.world
    if split.strategy.exploration:
        raise InputError("exploration belongs to the policy 'ucb'. Remove it.")
    if world.periods > MAX_LOOKS:
        raise InputError(f"a fixed split has at most {MAX_LOOKS:,} looks. Lower world.periods, and raise world.users.")
    users = source.users_by_look
    if not 0 < users[:, -1].min() <= users[:, -1].sum() <= MAX_USERS:
        raise InputError(f"a run needs a user in every arm, and at most {MAX_USERS:,} in all. Change world.users.")
    if split.method.name.startswith("static") and world.population != "static":
        raise InputError(f"the method '{split.method.name}' needs world.population = \"static\". Change either.")
    if split.method.name == "growing" and world.population == "iid":
        raise InputError("the method 'growing' needs users who stay. Change it, or world.population.")
    if split.method.name == "static-fixed" and split.settings.horizon > world.periods:
        raise InputError("horizon is past world.periods, so 'static-fixed' would never test. Lower it.")
    ones = np.ones(users.shape)
    shape = Looks(
        metric_of(source), Moments.of_independent_looks(ones, ones, ones, ones), users.astype(float), within=ones
    )
    split.method.require(shape, split.settings)


def _check_bandit(bandit: Bandit) -> None:
    strategy, world = bandit.strategy, bandit.source.world
    unused = [name for name in ("method", "horizon", "estimate_sigmas") if getattr(strategy, name)]
    if unused or (bandit.is_etc and strategy.exploration):
        raise InputError(
            f"{(unused or ['exploration'])[0]} does not belong to the policy '{strategy.policy}'. Remove it."
        )
    if world.population == "static":
        raise InputError('a static cohort has no users left to allocate. Use policy = "split" with method = "static".')
    if len(world.means) != 2 or world.users != 1:
        raise InputError(
            "'etc' and 'ucb' give one user a period to one of two arms. Set world.users = 1 and two world.means."
        )
    if bandit.users_stay and world.periods > MAX_STAYING_USERS:
        raise InputError(f"world.periods is limited to {MAX_STAYING_USERS:,} when users stay. Lower it.")
    if not bandit.sigmas.get("sigma_noise", bandit.sigmas.get("sigma")):
        raise InputError("the radius needs a sigma_noise above 0. Raise it.")
    if bandit.users_stay and not (bandit.is_etc or strategy.delta or bandit.sigmas["sigma_user"]):
        raise InputError("UCB-MM's error is proved only for a sigma_user above 0. Raise it, or give delta.")
    bandit.radii  # noqa: B018  A delta too large for the radius is refused here.

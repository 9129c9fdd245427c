"""A simulation spec: a world, and the strategies to try in it."""

import math
from collections.abc import Mapping
from dataclasses import MISSING, dataclass
from typing import Any

from abcore.config import values as v
from abcore.config.choices import DEFAULT_METHOD, METHODS
from abcore.config.documents import Document, read_document
from abcore.config.notation import SplitChange, split_changes
from abcore.config.options import Declared, option
from abcore.config.parts import STRATIFY
from abcore.config.requests import POPULATIONS
from abcore.core.limits import MAX_LOOKS
from abcore.core.messages import refusal

MAX_RUNS = 100_000
MAX_PERIODS = 1_000_000
MAX_STRATEGIES = 12
MAX_SIMULATED_ARMS = 10


def _means(given: Any) -> tuple[tuple[str, float], ...]:
    try:
        means = tuple((arm, v.number(-1e12, 1e12)(mean)) for arm, mean in v.named_values(given))
    except ValueError:
        means = ()
    if not 2 <= len({arm.lower() for arm, _ in means}) == len(means) <= MAX_SIMULATED_ARMS:
        raise ValueError(
            f"a mean for each of 2 to {MAX_SIMULATED_ARMS} variants, such as A=0.10,B=0.12"
        )
    if any(arm[0] in "=+-@" for arm, _ in means):
        raise ValueError(
            "named so that no variant starts with =, +, - or @, which a spreadsheet would run in "
            "a downloaded log"
        )
    return means


def _exploration(given: Any) -> float:
    if str(given).lower() in ("inf", "infinity"):
        return math.inf
    try:
        return float(v.number(1)(given))
    except ValueError:
        raise ValueError("a number from 1 up, or inf") from None


def _spread(title: str, help: str, default: float | None = None) -> Any:
    return option(v.number(0, 1e12), title, help, default=default)


@dataclass(frozen=True, kw_only=True)
class World(Declared):
    """Who the simulated users are, and what they do."""

    population: str = option(
        POPULATIONS,
        "Population",
        "Users observed once (iid), who arrive and stay (growing), or a fixed cohort (static).",
        default=MISSING,
    )
    outcome: str = option(
        ("gaussian", "bernoulli", "revenue"),
        "Outcome",
        "The distribution of a value.",
        default="gaussian",
    )
    means: tuple[tuple[str, float], ...] = option(
        _means,
        "Means",
        "each variant's mean value in a period, the control first.",
        default=MISSING,
    )
    sigma_user: float = _spread(
        "Standard deviation between users", "The spread of users' own lasting means.", 0.0
    )
    sigma_noise: float | None = _spread(
        "Standard deviation within users", "A user's spread between periods."
    )
    users: int = option(
        v.Whole(1, 10**7),
        "Users",
        "New users each period, or the size of a static cohort.",
        default=1,
    )
    periods: int = option(
        v.Whole(1, MAX_PERIODS), "Periods", "A run still undecided ends here.", default=28
    )
    split: tuple[tuple[str, float], ...] = option(
        v.split, "Split", "Each variant's weight under a fixed split.", default=()
    )
    split_from: tuple[SplitChange, ...] = option(
        split_changes,
        "Changes of split",
        "For a ramp: the shares of new users from a period on, such as 8:A=3,B=1.",
        default=(),
    )
    metric: str = option(
        ("per-period", "total"),
        "Metric",
        "Of users who stay, under a fixed split: the mean per period, or the total.",
        default="per-period",
    )
    weekday: float = _spread(
        "Weekday swing", "How far every mean rises and falls over seven periods.", 0.0
    )
    novelty: float | None = option(
        v.number(0, strict=True),
        "Effect half-life",
        "Periods since a user's exposure in which the effect halves.",
    )

    @property
    def has_effect(self) -> bool:
        return len({mean for _, mean in self.means}) > 1


@dataclass(frozen=True, kw_only=True)
class Strategy(Declared):
    """A way to allocate users and to decide."""

    policy: str = option(
        ("split", "etc", "ucb"),
        "Policy",
        "A fixed split, explore-then-commit (etc) or upper confidence bound (ucb).",
        default=MISSING,
    )
    method: str | None = option(
        tuple(METHODS), "Method", f"What judges a fixed split (default: {DEFAULT_METHOD})."
    )
    horizon: int | None = option(
        v.Whole(1, MAX_LOOKS), "Horizon", "A fixed split's planned length (default: all periods)."
    )
    stratify: str | None = option(
        STRATIFY,
        "Within exposure periods",
        "Whether to compare users only with those who entered in the same period.",
    )
    futility: float | None = option(
        v.share(0, 0.5, strict=True, example="1%"),
        "Give up below",
        "End a fixed split once its chance of a significant win by the horizon is under this.",
    )
    exploration: float | None = option(
        _exploration, "Exploration", "UCB's factor, from 1 to inf (default: 2)."
    )
    delta: float | None = option(
        v.share(1e-100, 1, example="0.05 or 5%"),
        "Delta",
        "The paper's constant, in place of alpha.",
    )
    sigma_user: float | None = _spread(
        "Assumed standard deviation between users", "In place of the world's true one."
    )
    sigma_noise: float | None = _spread(
        "Assumed standard deviation within users", "In place of the world's true one."
    )
    estimate_sigmas: bool = option(
        v.flag,
        "Estimate standard deviations",
        "Have a paper's method estimate them.",
        default=False,
    )


def _world(given: Any) -> World:
    if not isinstance(given, Mapping):
        raise ValueError("a table, starting [world]")
    return World.parse(given, "world.{}".format)


def _strategies(given: Any) -> tuple[Strategy, ...]:
    given = [given] if isinstance(given, Mapping) else given
    if not isinstance(given, list | tuple) or not all(isinstance(each, Mapping) for each in given):
        raise ValueError("a list of tables, each starting [[strategy]]")
    if not 0 < len(given) <= MAX_STRATEGIES:
        raise refusal("strategy_count", count=len(given), limit=MAX_STRATEGIES)
    return tuple(
        Strategy.parse(each, f"{{}} of strategy {place}".format)
        for place, each in enumerate(given, 1)
    )


@dataclass(frozen=True, kw_only=True)
class Spec(Declared):
    """A world, the strategies to try in it, and how often."""

    seed: int = option(v.Whole(0, 2**53), "Seed", "The same seed gives the same runs.", default=0)
    runs: int = option(
        v.Whole(1, MAX_RUNS), "Runs", "How many experiments to simulate.", default=1000
    )
    alpha: float = option(
        v.share(1e-9, 1, strict=True, example="0.05 or 5%"),
        "Alpha",
        "The total two-sided error.",
        default=0.05,
    )
    world: World = option(
        _world, "World", "a [world] table with population and means.", default=MISSING
    )
    strategy: tuple[Strategy, ...] = option(
        _strategies, "Strategies", "What to try.", default=(Strategy(policy="split"),)
    )

    @staticmethod
    def read(document: Document) -> "Spec":
        """Read a spec from a file or a mapping. Messages call each setting by its key."""
        return Spec.parse(read_document(document), called=str)

    def document(self) -> dict[str, Any]:
        """Write the spec as a user would, with the defaults that decide the runs spelt out."""
        world: dict[str, Any] = self.world.to_dict() | {"periods": self.world.periods}
        world |= {name: dict(world[name]) for name in ("means", "split") if name in world}
        strategies = [each.to_dict() for each in self.strategy]
        return {
            "seed": self.seed,
            "runs": self.runs,
            "alpha": self.alpha,
            "world": world,
            "strategy": strategies,
        }

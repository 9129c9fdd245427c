"""Simulated experiments and specs to start from."""

from dataclasses import dataclass, field, replace
from typing import Any

from abcore.plans.spec import Spec
from abcore.simulation.logs import SimulatedLog
from abcore.simulation.splits import Split
from abcore.simulation.worlds import Sampler


@dataclass(frozen=True, kw_only=True)
class Example:
    title: str
    story: str
    value: str
    world: dict[str, Any]
    plan: dict[str, Any] = field(default_factory=dict)

    def log(self) -> SimulatedLog:
        spec = Spec.parse({"world": self.world})
        split = Split(Sampler(spec.world), spec.strategy[0], spec.alpha)
        log = SimulatedLog.of(split, spec.seed, self.value)
        return replace(log, plan=log.plan.changed(**self.plan))


def _world(
    population: str, outcome: str, means: tuple[float, float], **rest: Any
) -> dict[str, Any]:
    by_arm = dict(zip(("Control", "Variant"), means, strict=True))
    return {"population": population, "outcome": outcome, "means": by_arm, **rest}


EXAMPLES = {
    "cohort": Example(
        title="A fixed cohort",
        story="12,000 subscribers are in from day one. The variant truly adds 7% to their daily "
        "minutes.",
        value="minutes",
        world=_world("static", "revenue", (20, 21.4), sigma_user=12, sigma_noise=45, users=12_000),
    ),
    "shop": Example(
        title="A growing shop",
        story="800 new customers arrive each day and keep buying. The variant truly adds 12% to "
        "revenue.",
        value="revenue",
        world=_world(
            "growing", "revenue", (2.5, 2.8), sigma_user=2, sigma_noise=10, users=800, weekday=0.4
        ),
        plan={"metric": "total"},
    ),
    "null": Example(
        title="No effect",
        story="3,000 visitors a day convert at 10% in both arms. A difference within 5% would not "
        "matter.",
        value="converted",
        world=_world("iid", "bernoulli", (0.1, 0.1), users=3000),
        plan={"metric": "conversion", "margin": "5%"},
    ),
}


def _splits(*methods: str) -> list[dict[str, Any]]:
    return [{"policy": "split", "method": method} for method in methods]


def _policies() -> list[dict[str, Any]]:
    ucb = [{"policy": "ucb", "exploration": factor} for factor in (1.5, 2, "inf")]
    return [{"policy": "etc"}, *ucb]


PRESETS: dict[str, dict[str, Any]] = {
    "Regret against decision time: ETC and UCB": {
        "world": _world("iid", "gaussian", (0, 0.5), sigma_noise=1, periods=20_000),
        "strategy": _policies(),
    },
    "Looking every day with no effect": {
        "world": _world("iid", "bernoulli", (0.1, 0.1), users=400),
        "strategy": _splits("joint", "spending", "mixture", "iid"),
    },
    "A fixed cohort under four methods": {
        "world": _world("static", "gaussian", (0, 0.2), sigma_user=1, sigma_noise=2, users=2000),
        "strategy": _splits("joint", "mixture", "static", "static-fixed"),
    },
    "Users who stay: ETC-MM and UCB-MM": {
        "runs": 300,
        "world": _world("growing", "gaussian", (0, 2), sigma_user=1, sigma_noise=1, periods=3000),
        "strategy": _policies(),
    },
    "Skewed revenue, split 90/10, fading effect": {
        "runs": 500,
        "world": _world(
            "growing",
            "revenue",
            (2.5, 4),
            sigma_user=2,
            sigma_noise=10,
            users=200,
            split={"Control": 9, "Variant": 1},
            novelty=7,
        ),
        "strategy": _splits("joint", "mixture", "growing"),
    },
    "A ramp with no effect: the plain difference fails": {
        "runs": 500,
        "world": _world(
            "growing",
            "gaussian",
            (2, 2),
            sigma_user=1,
            sigma_noise=3,
            users=100,
            periods=21,
            metric="total",
            split={"Control": 19, "Variant": 1},
            split_from=["8:Control=4,Variant=1", "15:Control=1,Variant=1"],
        ),
        "strategy": [{"policy": "split"}, {"policy": "split", "stratify": "none"}],
    },
}

"""False winners, power and users needed, for each method: `python -m benchmarks.methods`.

All data are simulated.
"""

from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

import abcore

RUNS, DAYS, USERS = 20_000, 28, 5600
MOST_GROWING_RUNS = 5000
"""Those keep sums for each entry period, which takes several times as long."""
_Z = NormalDist().inv_cdf(0.975) + NormalDist().inv_cdf(0.8)
_POPULATIONS = {
    "fixed cohort": ("static", USERS, 1 + 1 / DAYS),
    "growing": ("growing", USERS // DAYS, 1 + float(np.mean(1 / np.arange(1, DAYS + 1)))),
    "observed once": ("iid", USERS // DAYS, 2.0),
}
"""Each with its users a day (or in all), and the variance of a user's value on the last day."""


def rates(
    world: dict[str, Any],
    means: tuple[float, ...],
    strategies: list[dict[str, Any]],
    runs: int = RUNS,
) -> dict[str, Any]:
    if world["population"] == "growing":
        runs = min(runs, MOST_GROWING_RUNS)
    spec = {"runs": runs, "world": world | {"means": dict(zip("ABC", means, strict=False))}}
    return abcore.simulate(
        spec | {"strategy": [{"policy": "split", **each} for each in strategies]}
    ).to_dict()


def by_population() -> None:
    """The effect is the one that a single z-test on the last day finds with 80% power."""
    print(
        "| population | method | false winners | power | users needed against one z-test |\n"
        "|---|---|---|---|---|"
    )
    for title, (population, users, variance) in _POPULATIONS.items():
        effect = _Z * (4 * variance / USERS) ** 0.5
        world: dict[str, Any] = {"population": population, "users": users}
        world |= {"sigma_user": 1, "sigma_noise": 1}
        plans = abcore.plan(**world, effect=effect).to_dict()["methods"]
        strategies = [{"method": plan["method"]} for plan in plans]
        null, lifted = rates(world, (0, 0), strategies), rates(world, (0, effect), strategies)
        for plan, false, true in zip(plans, null["strategies"], lifted["strategies"], strict=True):
            power = true["winner_rate"] - true["wrong_rate"]
            print(
                f"| {title} | `{plan['method']}` | {false['winner_rate']:.1%} | {power:.0%} | "
                f"{plan['users'] / USERS:.2f}x |"
            )
        print(f"| {title} | a daily z-test | {null['z_test_winner_rate']:.1%} | | |", flush=True)


def with_history() -> None:
    """Users are observed once, and each has an earlier value that explains a quarter of the next.

    The rates come from splitting that one log again and again.
    """
    rng, level, start = np.random.default_rng(0), 100, np.datetime64("2026-03-02")
    user, own = np.arange(USERS), level + rng.normal(size=USERS)
    during, before = (
        pd.DataFrame({"user_id": user, "revenue": own + rng.normal(size=USERS)}) for _ in range(2)
    )
    during = during.assign(variant=user % 2, date=start + user // (USERS // DAYS))
    log = pd.concat([during, before.assign(date=start - 1)])
    effect = _Z * (4 * during.revenue.to_numpy().var() / USERS) ** 0.5
    users = abcore.plan(data=log, effect=effect).to_dict()["methods"][0]["users"]
    found = abcore.check(log, lift=f"{100 * effect / level:.6f}%", runs=5000).to_dict()
    print(
        f"| observed once, with history | `joint` | {found['false_winners']['plan']['rate']:.1%} | "
        f"{found['power']['rate']:.0%} | {users / USERS:.2f}x |",
        flush=True,
    )


def hard_cases() -> None:
    once = {"population": "iid", "users": 200}
    skewed = {
        "population": "growing",
        "users": 200,
        "outcome": "revenue",
        "sigma_user": 2,
        "sigma_noise": 12,
        "split": {"A": 9, "B": 1},
    }
    cases: dict[str, tuple[dict[str, Any], tuple[float, float], int]] = {
        "a large effect, in the first 2 days of 28": (
            once | {"users": 2000, "periods": 2},
            (0, 0.11),
            28,
        ),
        "112 days, planned as 28": (once | {"periods": 112}, (0, 0.045), 28),
        "112 days, planned as 112": (once | {"periods": 112}, (0, 0.045), 112),
        "skewed revenue, split 90/10": (skewed, (2, 2.8), 28),
        "skewed revenue, split evenly": (skewed | {"split": {"A": 1, "B": 1}}, (2, 2.5), 28),
        "split 90/10": (once | {"split": {"A": 9, "B": 1}}, (0, 0.125), 28),
        "conversions of 0.3%": (once | {"users": 1000, "outcome": "bernoulli"}, (0.003, 0.005), 28),
    }
    print(
        "\n| case | `joint`: false winners | power | `mixture`: false winners | power |\n"
        "|---|---|---|---|---|"
    )
    for title, (world, means, horizon) in cases.items():
        strategies: list[dict[str, Any]] = [{"horizon": horizon}, {"method": "mixture"}]
        null, lifted = (
            rates(world, each, strategies)["strategies"] for each in ((means[0], means[0]), means)
        )
        cells = [
            f"{a['winner_rate']:.1%} | {b['winner_rate'] - b['wrong_rate']:.0%}"
            for a, b in zip(null, lifted, strict=True)
        ]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


def changed_shares() -> None:
    """Totals of users who stay. Each mean has the sign under which the odd arm looks best, or the
    only other arm worst, since nothing else is a verdict."""
    world = {"population": "growing", "users": 100, "periods": 21, "metric": "total"}
    world |= {"sigma_user": 1, "sigma_noise": 3}
    cases = {
        "a ramp of 5%, 20%, 50%": (2, {"A": 19, "B": 1}, ["8:A=4,B=1", "15:A=1,B=1"]),
        "an arm added on day 8": (-2, {"A": 1, "B": 1, "C": 0}, ["8:A=1,B=1,C=1"]),
        "an arm dropped on day 11": (2, {"A": 1, "B": 1, "C": 1}, ["11:A=1,B=1"]),
    }
    print("\n| design | false winners: within entry periods | plain difference |\n|---|---|---|")
    for title, (mean, split, changes) in cases.items():
        ramp = world | {"split": split, "split_from": changes}
        found = rates(ramp, (mean,) * len(split), [{}, {"stratify": "none"}], RUNS // 2)
        cells = [f"{each['winner_rate']:.1%}" for each in found["strategies"]]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


def giving_up() -> None:
    """Each effect is about the one that the plan finds with 80% power."""
    staying = {"population": "growing", "users": 30, "sigma_user": 1, "sigma_noise": 2}
    cohort = {"population": "static", "users": 500, "sigma_user": 0.3, "sigma_noise": 2}
    cases: dict[str, tuple[dict[str, Any], float]] = {
        "observed once": ({"population": "iid", "users": 200, "sigma_noise": 1}, 0.08),
        "a fixed cohort": (cohort, 0.13),
        "totals of users who stay": (staying | {"metric": "total"}, 0.26),
        "daily means of users who stay": (staying, 0.255),
    }
    print(
        "\n| users | days, with no effect | giving up | power | giving up |\n|---|---|---|---|---|"
    )
    for title, (world, effect) in cases.items():
        null, lifted = (
            rates(world | {"periods": 28}, (1, 1 + gap), [{}, {"futility": "1%"}], RUNS // 2)
            for gap in (0, effect)
        )
        cells = [f"{each['mean_time']:.1f}" for each in null["strategies"]]
        cells += [f"{each['winner_rate']:.1%}" for each in lifted["strategies"]]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    by_population()
    with_history()
    hard_cases()
    changed_shares()
    giving_up()

"""The reference tables for the paper's policies, run again: `python -m benchmarks.paper`.

The references come from a separate implementation. It exits with 1 on a mismatch.
"""

import math
import sys
from dataclasses import dataclass
from typing import Any

import abcore

MOST_STANDARD_ERRORS = 3.5
_POLICIES: list[dict[str, Any]] = [
    {"policy": "etc"},
    *({"policy": "ucb", "exploration": f} for f in (1, 1.5, 2, 4, 32, "inf")),
]
_ONCE = {"population": "iid", "sigma_noise": 1, "periods": 100_000}
_STAYING = {"population": "growing", "sigma_user": 1, "sigma_noise": 1, "periods": 5000}


@dataclass(frozen=True, kw_only=True)
class _Table:
    title: str
    world: dict[str, Any]
    delta: float | None
    runs: int
    greedy_runs: int
    """At exploration 1, which seldom decides."""
    references: list[tuple[float, float, float, float]]
    """For each policy: time and its standard error, then regret and its own. At exploration 1 the
    percentage undecided stands in for the time."""


_TABLES = [
    _Table(
        title="sigma 1, gap 0.5, delta 0.05",
        world=_ONCE | {"means": {"A": 0.5, "B": 0}},
        delta=0.05,
        runs=10_000,
        greedy_runs=2000,
        references=[
            (172, 1, 42.9, 0.3),
            (71, 1, 23.0, 0.3),
            (1899, 10, 36.4, 0.2),
            (938, 5, 45.6, 0.2),
            (526, 2, 68.1, 0.3),
            (438, 2, 102.4, 0.4),
            (433, 2, 108.1, 0.4),
        ],
    ),
    _Table(
        title="sigma 1, gap 0.2, calibrated to 5%",
        world=_ONCE | {"means": {"A": 0.2, "B": 0}},
        delta=None,
        runs=10_000,
        greedy_runs=2000,
        references=[
            (1741, 9, 174.1, 0.9),
            (99, 0.3, 81.0, 0.9),
            (18153, 74, 137.9, 0.6),
            (8845, 34, 174.2, 0.7),
            (4847, 16, 253.9, 0.9),
            (4032, 13, 377.4, 1.2),
            (4010, 13, 400.9, 1.3),
        ],
    ),
    _Table(
        title="users who stay, both sigmas 1, gap 2, delta 0.05",
        world=_STAYING | {"means": {"A": 2, "B": 0}},
        delta=0.05,
        runs=2_000,
        greedy_runs=200,
        references=[
            (54, 0.4, 53.8, 0.4),
            (95, 1.5, 22.9, 0.5),
            (617, 4, 38.1, 0.2),
            (280, 2, 47.3, 0.3),
            (143, 1, 70.2, 0.4),
            (115, 1, 107.1, 0.5),
            (115, 1, 114.8, 0.6),
        ],
    ),
]


def _row(table: _Table, policy: dict[str, Any], reference: tuple[float, ...]) -> float:
    """Print one policy's row. Returns its distance from the reference, in standard errors."""
    is_greedy = policy.get("exploration") == 1
    runs = table.greedy_runs if is_greedy else table.runs
    spec = {"runs": runs, "world": table.world, "strategy": [policy | {"delta": table.delta}]}
    (found,) = abcore.simulate(spec).to_dict()["strategies"]
    time, time_error, unit = found["mean_time"], found["mean_time_se"], ""
    if is_greedy:
        time, time_error = 100 * found["undecided_rate"], 100 * found["undecided_rate_se"]
        unit = "% undecided"
    regret, regret_error = found["mean_regret"], found["mean_regret_se"]
    their_time, their_time_error, their_regret, their_regret_error = reference
    cells = [
        found["name"],
        f"{time:.0f} ± {time_error:.1f}{unit}",
        f"{their_time:g}",
        f"{regret:.1f} ± {regret_error:.1f}",
        f"{their_regret:g}",
        f"{found['wrong_rate']:.2%}",
        f"{found['bound_time'] or math.inf:.0f} / {found['bound_regret']:.1f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return max(
        float(abs(time - their_time)) / math.hypot(time_error, their_time_error),
        float(abs(regret - their_regret)) / math.hypot(regret_error, their_regret_error),
    )


def main() -> int:
    worst = 0.0
    for table in _TABLES:
        print(f"\n{table.title}\n")
        print("| policy | mean time | reference | mean regret | reference | wrong arm | ", end="")
        print("bound: time / regret |\n|---|---|---|---|---|---|---|")
        for policy, reference in zip(_POLICIES, table.references, strict=True):
            worst = max(worst, _row(table, policy, reference))
    print(f"\nThe largest difference from a reference is {worst:.1f} standard errors.")
    return int(worst > MOST_STANDARD_ERRORS)


if __name__ == "__main__":
    sys.exit(main())

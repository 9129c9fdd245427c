"""The reference tables for the paper's policies, run again: `python -m benchmarks.paper`. Exits 1 on a mismatch.

The references come from a separate implementation, each with its own standard error.
"""

import math
import sys
from typing import Any

import abcore

MOST_STANDARD_ERRORS = 3.5
_POLICIES: list[dict[str, Any]] = [
    {"policy": "etc"},
    *({"policy": "ucb", "exploration": f} for f in (1, 1.5, 2, 4, 32, "inf")),
]
_ONCE = {"population": "iid", "sigma_noise": 1, "periods": 100_000}
_STAYING = {"population": "growing", "sigma_user": 1, "sigma_noise": 1, "periods": 5000}
# Title, world, gap, delta, (runs, runs at exploration 1), and for each policy "time, error, regret, error".
# At exploration 1 the first two are the share undecided, in percent, and its error.
_TABLES: list[tuple[str, dict[str, Any], float, float | None, tuple[int, int], str]] = [
    ("sigma 1, gap 0.5, delta 0.05", _ONCE, 0.5, 0.05, (10_000, 2000),
     "172 1 42.9 .3, 71 1 23.0 .3, 1899 10 36.4 .2, 938 5 45.6 .2, 526 2 68.1 .3, 438 2 102.4 .4, 433 2 108.1 .4"),
    ("sigma 1, gap 0.2, calibrated to 5%", _ONCE, 0.2, None, (10_000, 2000),
     "1741 9 174.1 .9, 99 .3 81.0 .9, 18153 74 137.9 .6, 8845 34 174.2 .7, 4847 16 253.9 .9, 4032 13 377.4 1.2, "
     "4010 13 400.9 1.3"),
    ("users who stay, both sigmas 1, gap 2, delta 0.05", _STAYING, 2, 0.05, (2000, 200),
     "54 .4 53.8 .4, 95 1.5 22.9 .5, 617 4 38.1 .2, 280 2 47.3 .3, 143 1 70.2 .4, 115 1 107.1 .5, 115 1 114.8 .6"),
]  # fmt: skip


def main() -> int:
    worst = 0.0
    for title, world, gap, delta, runs, references in _TABLES:
        print(
            f"\n{title}\n\n| policy | mean time | reference | mean regret | reference | wrong "
            "arm | bound: time / regret |"
        )
        print("|---|---|---|---|---|---|---|")
        for policy, reference in zip(_POLICIES, references.split(","), strict=True):
            is_greedy = policy.get("exploration") == 1
            spec = {
                "runs": runs[is_greedy],
                "world": world | {"means": {"A": gap, "B": 0}},
                "strategy": [policy | {"delta": delta}],
            }
            (found,) = abcore.simulate(spec).to_dict()["strategies"]
            time, time_error, regret, regret_error = map(float, reference.split())
            name, scale, unit = ("undecided_rate", 100, "% undecided") if is_greedy else ("mean_time", 1, "")
            worst = max(
                worst,
                abs(scale * found[name] - time) / math.hypot(scale * found[f"{name}_se"], time_error),
                abs(found["mean_regret"] - regret) / math.hypot(found["mean_regret_se"], regret_error),
            )
            bound = f"{found['bound_time'] or math.inf:.0f} / {found['bound_regret']:.1f}"
            cells = [f"{scale * found[name]:.0f} ± {scale * found[f'{name}_se']:.1f}{unit}", f"{time:g}"]
            cells += [f"{found['mean_regret']:.1f} ± {found['mean_regret_se']:.1f}", f"{regret:g}"]
            print(f"| {found['name']} | {' | '.join(cells)} | {found['wrong_rate']:.2%} | {bound} |", flush=True)
    print(f"\nThe largest difference from a reference is {worst:.1f} standard errors.")
    return int(worst > MOST_STANDARD_ERRORS)


if __name__ == "__main__":
    sys.exit(main())

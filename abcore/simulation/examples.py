"""Simulated event logs, and the example experiments and specs to start from."""

import io
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from abcore.config.plan import Plan
from abcore.config.spec import Spec
from abcore.config.tables import EVENTS
from abcore.core.messages import note, refusal
from abcore.ingest.sources.files import File
from abcore.ingest.sources.inputs import Inputs
from abcore.ingest.sources.part import Part, arrow_part
from abcore.ingest.sources.source import Opening, Source
from abcore.simulation.splits import Split
from abcore.simulation.worlds import Sampler

# One run of a fixed split as an event log, which is a source like any other.

FILE_NAME = "simulated.csv"
_MAX_ROWS = 10_000_000
_LAST_MONDAY = date(2026, 3, 30)


@dataclass(frozen=True, eq=False)
class SimulatedLog(Source):
    table: Any
    """This Arrow table has a row for each user and period."""
    plan: Plan
    """The strategy's, with the columns named."""

    @staticmethod
    def of(split: Split, seed: int, value: str = "value") -> "SimulatedLog":
        """It starts on a Monday, and ends in the past."""
        sampler = split.sampler
        if sampler.values_in_a_run > _MAX_ROWS:
            raise refusal("long_log", limit=_MAX_ROWS)
        users, arms, periods, values = _rows(split, seed)
        names = pa.array([f"simulated-{number}" for number in range(1, users.max() + 2)])
        weeks = -(-sampler.world.periods // 7)
        first_day = _LAST_MONDAY - timedelta(weeks=weeks)
        columns = {
            "user_id": names.take(users),
            "variant": pa.array(sampler.arms).take(arms),
            "date": np.datetime64(first_day) + periods,
            value: values,
        }
        named = {"user": "user_id", "arm": "variant", "time": "date", "value": value}
        dated = [
            str(replace(change, moment=str(first_day + timedelta(int(change.moment) - 1))))
            for change in sampler.world.split_from
            if int(change.moment) <= sampler.world.periods
        ]
        plan = split.plan.changed(**named, every="day", split_from=dated)
        return SimulatedLog(pa.table(columns), plan)

    def inputs(self) -> Inputs:
        return Inputs({EVENTS: [self]}, notes=(note("simulated", level="info"),))

    def csv(self) -> bytes:
        out = io.BytesIO()
        pyarrow.csv.write_csv(self.table, out)
        return out.getvalue()

    def version(self) -> object:
        return self

    def open(self, opening: Opening) -> list[Part]:
        return [arrow_part(FILE_NAME, self.table, opening.workspace)]

    def files(self) -> list[File]:
        file = File.temporary(FILE_NAME)
        file.path.write_bytes(self.csv())
        return [file]


def _rows(split: Split, seed: int) -> list[np.ndarray]:
    """Each row's user, arm, period and value, in order of period."""
    rng = np.random.default_rng([seed, 2**32])
    pieces, first_user = [], 0
    for arm, users in enumerate(split.sampler.users_by_look):
        for period, (values,) in enumerate(split.sampler.periods(rng, arm, 1)):
            ids = first_user + np.arange(users[period] - len(values), users[period])
            pieces.append((ids, np.full(len(ids), arm), np.full(len(ids), period), values))
        first_user += users[-1]
    ids, arms, periods, values = (np.concatenate(column) for column in zip(*pieces, strict=True))
    order = np.argsort(periods, kind="stable")
    return [column[order] for column in (ids, arms, periods, values)]


# Simulated experiments and specs to start from.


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
        story=(
            "3,000 visitors a day convert at 10% in both variants. A difference within 5% would "
            "not matter."
        ),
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

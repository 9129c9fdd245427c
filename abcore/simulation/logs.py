"""One run of a fixed split as an event log, which is a source like any other."""

import io
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from abcore.messages import note, refusal
from abcore.plans.plan import Plan
from abcore.plans.tables import EVENTS
from abcore.simulation.splits import Split
from abcore.sources.files.listing import File
from abcore.sources.inputs import Inputs
from abcore.sources.part import Part
from abcore.sources.source import Opening, Source
from abcore.sources.typed import arrow_part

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

"""One run, kept whole so that it can be watched, or downloaded as an event log."""

import io
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from abcore.analysis.study import Study
from abcore.errors import InputError
from abcore.inference.bands import Band
from abcore.inference.decision import Decision, decide
from abcore.inference.pair import Pair
from abcore.inference.widths import Closed, Width
from abcore.ingest.read import open_simulated
from abcore.options import Options
from abcore.simulation.bandits import Bandit
from abcore.simulation.checks import split_values
from abcore.simulation.splits import Split, arm_values
from abcore.timeline import Timeline

MAX_LOG_ROWS = 10_000_000
SIMULATED_LOG = "simulated.csv"
_LAST_MONDAY = date(2026, 3, 30)
_MOST_LOOKS_DRAWN = 300


def event_log(split: Split, seed: int, value: str = "value") -> Any:
    """An Arrow table with a row for each user and period. It starts on a Monday, and ends in the past."""
    source = split.source
    if split_values(source) > MAX_LOG_ROWS:
        raise InputError(f"One run's log would have over {MAX_LOG_ROWS:,} rows. Lower world.users or world.periods.")
    rng = np.random.default_rng([seed, 2**32])
    start = np.datetime64(_LAST_MONDAY - timedelta(weeks=-(-source.world.periods // 7)))
    pieces, first_user = [], 0
    for arm, users in enumerate(source.users_by_look):
        for period, (values,) in enumerate(arm_values(source, rng, arm, 1)):
            ids = first_user + np.arange(users[period] - len(values), users[period])
            pieces.append((ids, np.full(len(ids), arm), np.full(len(ids), period), values))
        first_user += users[-1]
    ids, arms, periods, values = (np.concatenate(column) for column in zip(*pieces, strict=True))
    order = np.argsort(periods, kind="stable")
    names = pa.array([f"simulated-{number}" for number in range(1, first_user + 1)])
    columns = [names.take(ids[order]), pa.array(source.arms).take(arms[order]), start + periods[order], values[order]]
    return pa.table(columns, names=["user_id", "variant", "date", value])


def log_csv(log: Any) -> bytes:
    out = io.BytesIO()
    pyarrow.csv.write_csv(log, out)
    return out.getvalue()


def study_of(log: Any, options: Options) -> Study:
    user, arm, time, value = log.column_names
    named = options.changed(user=user, arm=arm, time=time, value=value, every="day")
    return Study.of(open_simulated(SIMULATED_LOG, log), named)


@dataclass(frozen=True)
class BanditRun:
    """Thinned to a few hundred looks, the last of which is the run's last step."""

    band: Band
    timeline: Timeline
    decision: Decision


def bandit_run(bandit: Bandit, seed: int) -> BanditRun:
    steps: list[tuple[int, int, float, float]] = []
    bandit.run(np.random.default_rng([seed, 2**32]), 1, lambda *state: steps.append(state))
    stride = -(-len(steps) // _MOST_LOOKS_DRAWN)
    stride += stride % 2 if bandit.is_etc else 0
    times = np.arange(len(steps), 0, -stride)[::-1]
    users, mean = np.array(steps)[times - 1].T.reshape(2, 2, -1)
    unknown = np.full(users.shape, np.nan)
    pair = Pair(
        "mean", users, users, np.where(users > 0, mean, np.nan), unknown, unknown, None, np.ones(len(times), bool)
    )
    radii = bandit.radii[users.astype(int)]
    closed = np.where([bandit.tests_at(time) for time in times], Closed.OPEN, Closed.FEW_USERS)
    band = Band(pair, Width(radii.sum(0), radii, closed, True))
    count = len(times)
    decision = decide({1: band}, [], Options(), horizon=count, ended=count, last_planned=count)
    return BanditRun(
        band, Timeline("user" if bandit.users_stay else "pull", int(times[0]), count, step=stride), decision
    )

"""The check on one's own data: split the log's users again at random, and replay the plan on each split.

No split differs but by chance, so every winner is false. A lift is then injected into the same splits to show power.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from abcore.analysis.judged import check_range, planned_shares
from abcore.analysis.measured import with_metrics
from abcore.arrays import Bools, Floats, Ints, Progress, no_progress
from abcore.errors import InputError
from abcore.events import EventLog, Events, value_key
from abcore.inference import rules
from abcore.inference.bands import Band, bands_of, z_test_band
from abcore.inference.methods import METHODS
from abcore.inference.pair import pair_of
from abcore.inference.settings import settings_for
from abcore.ingest.guess import control_arm
from abcore.ingest.reading import Reading
from abcore.looks.build import entry_cohorts, recipe_for
from abcore.looks.kernel import Steps, sum_steps
from abcore.looks.moments import Moments
from abcore.looks.steps import cells_of, covariates_of, steps_of
from abcore.looks.sums import Looks, Sums, finish, sum_shard
from abcore.options import Options
from abcore.options.check import CheckRequest
from abcore.simulation.outcomes import UNDECIDED, Endings, endings_of
from abcore.timeline import Timeline

MAX_ROWS = 300_000
"""A larger log is checked on a random sample of its users with about this many rows."""
_LOOKS_IN_A_BATCH = 50_000


@dataclass(frozen=True)
class Checked:
    request: CheckRequest
    options: Options
    timeline: Timeline
    shares: Floats
    users: int
    all_users: int
    plan: Endings
    z_tests: Endings
    rows_as_users: Endings
    lifted: Endings
    """The plan's runs with the lift in arm 1; a run that names another arm counts as undecided."""


def _sample(log: EventLog, rows: int, seed: int) -> tuple[Events, int]:
    """One shard with all of some users' rows, and how many users there are in all."""

    def some_of(events: Events) -> tuple[Events, int]:
        kept = np.random.default_rng([seed, len(events.user)]).random(len(events.arm)) < MAX_ROWS / rows
        own = kept[events.user]
        values, covariates = (
            {key: column[where] for key, column in each.items()}
            for each, where in ((events.values, own), (events.covariates, kept))
        )
        user = (kept.cumsum() - 1)[events.user[own]]
        return Events(events.arm[kept], events.entry[kept], user, events.period[own], values, covariates), len(kept)

    parts, counts = zip(*log.shards.map(some_of), strict=True)
    offsets = np.cumsum([0, *(len(part.arm) for part in parts)])
    joined = Events(
        np.concatenate([part.arm for part in parts]),
        np.concatenate([part.entry for part in parts]),
        np.concatenate([part.user + offset for part, offset in zip(parts, offsets, strict=False)]),
        np.concatenate([part.period for part in parts]),
        {key: np.concatenate([part.values[key] for part in parts]) for key in parts[0].values},
        {key: np.concatenate([part.covariates[key] for part in parts]) for key in parts[0].covariates},
    )
    return joined, sum(counts)


class _Replayed:
    """One metric. A user's values do not depend on the split, so they are worked out once."""

    def __init__(self, log: EventLog, events: Events, options: Options, arms: int) -> None:
        self.options, self.arms = options, arms
        self.recipe = recipe_for(log, options, options.cohort)
        self.cohorts = entry_cohorts(log, self.recipe, arms)
        self.cells = cells_of(events, self.recipe)
        self.steps = steps_of(self.cells, self.recipe, covariates_of(events, self.recipe))
        self.method, self.settings = METHODS[options.method], settings_for(options, log.timeline, arms - 1)

    def looks(self, arm: Ints, steps: Steps | None = None) -> Looks:
        steps, recipe = steps or self.steps, self.recipe
        if self.method.statement:
            sums = sum_shard(self.cells, steps, arm, self.arms, recipe, self.cohorts)
        else:  # The other methods read the running sums alone.
            group = arm * len(self.cohorts) + np.searchsorted(self.cohorts, self.cells.entry, side="right") - 1
            running = sum_steps(steps, group, self.arms * len(self.cohorts), recipe.looks).grouped(self.arms, -1)
            sums = Sums(running, running.users.sum(1), running.users.sum(1))
        return finish(
            sums, recipe.metric, self.cohorts, window=self.options.window, has_covariate=bool(self.options.covariate)
        )

    def lifted(self, arm: Ints, plain: Looks, lift: float, chance: Floats) -> Looks:
        """Arm 1 made better by `lift`. A conversion cannot be scaled, so the arm that must end lower loses some."""
        lower = self.options.lower_is_better
        if self.recipe.metric == "conversion":
            lost: Bools = (arm == 1) & (chance < lift) if lower else (arm != 1) & (chance < lift / (1 + lift))
            value = self.steps.value.copy()
            value[0, lost[self.steps.user]] = 0
            return self.looks(arm, replace(self.steps, value=value))
        factor = np.ones(plain.moments.mean.shape)
        factor[1, :, 0] = 1 + lift * (-1 if lower else 1) * np.sign(plain.moments.mean[:, -1, 0].sum())
        within = None if plain.within is None else plain.within * factor[..., 0] ** 2
        return replace(plain, moments=plain.moments.scaled(factor), within=within)

    def bands(self, runs: Sequence[Looks]) -> dict[int, Band]:
        check_range(runs[0], self.options)
        self.method.require(runs[0], self.settings)
        return bands_of(_stacked(runs), 0, self.method, self.settings)


def _stacked(runs: Sequence[Looks]) -> Looks:
    def stack(name: str) -> Floats | None:
        return None if getattr(runs[0], name) is None else np.stack([getattr(run, name) for run in runs], 1)

    entered, moments = np.stack([run.entered for run in runs], 1), Moments.stack([run.moments for run in runs], 1)
    return Looks(runs[0].metric, moments, entered, runs[0].has_covariate, stack("returning"), stack("within"))


def _rows_as_users(events: Events, options: Options, timeline: Timeline, looks: int) -> tuple[Steps, Ints]:
    """Each row as a user of its own, and whose row it is."""
    value = events.values[value_key(options)]
    look = np.maximum(events.period - timeline.first - (timeline.count - looks), 0)
    kept = ~np.isnan(value) | (options.metric == "conversion" or not options.value)
    value = np.nan_to_num(value[kept])
    value = (value != 0).astype(float) if options.metric == "conversion" else value
    return Steps(np.arange(len(value)), look[kept], value[None]), events.user[kept]


def _shares(options: Options, arms: tuple[str, ...]) -> Floats:
    """The planned split, the control first. In a log without arms, --split names its own."""
    if len(arms) < 2:
        arms = tuple(label for label, _ in options.split) or ("A", "B")
        control = control_arm(arms, options.control) if options.control else arms[0]
    else:
        control = control_arm(arms, options.control)
    return planned_shares(options, (control, *(arm for arm in arms if arm != control)))


def check(reading: Reading, options: Options, request: CheckRequest, progress: Progress = no_progress) -> Checked:
    log, options = reading.data, with_metrics(reading, options)
    if not isinstance(log, EventLog):
        raise InputError("The check splits users again, and summaries have none. Give it the users' own rows.")
    shares = _shares(options, log.arms)
    events, all_users = _sample(log, reading.account.used * max(len(options.value), 1), request.seed)
    if len(events.arm) < 2 * len(shares):
        raise InputError("There are too few users to split. Give the check a longer log.")
    plans = [options, *(options.for_metric(each) for each in options.metrics if each.role == "guardrail")]
    primary, *guardrails = (_Replayed(log, events, plan, len(shares)) for plan in plans)
    looks, error = primary.recipe.looks, primary.settings.error
    row_steps, row_user = _rows_as_users(events, options, log.timeline, looks)
    rng = np.random.default_rng(request.seed)

    def ended(bands: Mapping[int, Band], others: Sequence[rules.Standing] = ()) -> Endings:
        return endings_of(bands, others, options, primary.settings.horizon)

    def z_tests(runs: Sequence[Looks]) -> Endings:
        stacked = _stacked(runs)
        return ended({arm: z_test_band(pair_of(stacked, 0, arm), error) for arm in range(1, len(shares))})

    batches, size = [], max(_LOOKS_IN_A_BATCH // (looks * len(shares)), 1)
    for first in range(0, request.runs, size):
        made = []
        for run in range(first, min(first + size, request.runs)):
            arm = rng.choice(len(shares), len(events.arm), p=shares)
            plain, by_row = primary.looks(arm), sum_steps(row_steps, arm[row_user], len(shares), looks)
            lifted = primary.lifted(arm, plain, request.lift.size, rng.random(len(arm)))
            made.append([plain, lifted, Looks("mean", by_row, by_row.users), *(each.looks(arm) for each in guardrails)])
            if not run % 20:
                progress(run / request.runs, f"Re-split {run:,} of {request.runs:,}")
        plains, lifteds, by_rows, *others = zip(*made, strict=True)
        safety = [rules.standing(each.bands(runs), each.options) for each, runs in zip(guardrails, others, strict=True)]
        batches.append(
            [
                ended(primary.bands(plains), safety),
                z_tests(plains),
                z_tests(by_rows),
                ended(primary.bands(lifteds), safety),
            ]
        )
    plan, naive, rows, found = (Endings.joined(each) for each in zip(*batches, strict=True))
    found = replace(found, winner=np.where(found.winner == 1, 1, UNDECIDED))
    timeline = replace(log.timeline, first=log.timeline.first + log.timeline.count - looks, count=looks)
    return Checked(request, options, timeline, shares, len(events.arm), all_users, plan, naive, rows, found)

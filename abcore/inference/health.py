"""Checks on whether a verdict can be believed. Each gives notes, and none changes a band."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from abcore.arrays import Floats
from abcore.errors import quoted
from abcore.figures import counted, level, number, percent
from abcore.inference.bands import Band
from abcore.inference.decision import Decision
from abcore.inference.rules import first_true
from abcore.inference.settings import Settings
from abcore.inference.sigmas import period_scale
from abcore.inference.widths import MIN_USERS, closed_looks
from abcore.looks.sums import EXTREME_USERS, Looks, mean_inverse_age
from abcore.notes import Note
from abcore.options import Options
from abcore.timeline import Timeline

DECIDED = ("ship", "keep_control", "no_difference")
_LARGE_SHARE = 0.25
_FEWEST_USERS_FOR_SHARES = 100
_UNDERSTATED = 1.5


def sample_ratio_note(
    entered: Floats, shares: Floats, arms: Sequence[str], when: str | None, *, is_stated: bool
) -> Note:
    seen = ", ".join(f"{percent(n / entered.sum())} in {quoted(arm)}" for arm, n in zip(arms, entered, strict=True))
    seen = f"were split {seen} {when}" if when else f"are split {seen}"
    if is_stated:
        planned = " / ".join(percent(share) for share in shares)
        said = f"Users {seen}, against a plan of {planned}. Chance cannot explain it: check assignment and logging."
        return Note("sample_ratio", said, "alert")
    said = (
        f"Users {seen}, too uneven for chance if the split was meant to be even. State the planned split "
        "with --split. If it was even, assignment or logging is broken and the result cannot be trusted."
    )
    return Note("sample_ratio", said, "alert")


def timing_notes(
    timeline: Timeline,
    ended: int,
    looks: Looks,
    bands: Mapping[int, Band],
    decision: Decision,
    options: Options,
    horizon: int,
) -> Iterator[Note]:
    noun = timeline.noun
    if timeline.unit == "once":
        said = (
            "The file has no time, so this result is valid once. Analysing a fresh export each day names false winners "
            "far more often than alpha: save the experiment to have each upload counted as a look."
        )
        yield Note("single_look", said)
        return
    if ended < timeline.count:
        said = (
            f"From {timeline.spoken(ended + 1)} on, the period has not ended. It is drawn as "
            "provisional and decides nothing."
        )
        yield Note("provisional", said, "info" if ended == timeline.count - 1 else "warning")
    elif timeline.ends_early:
        said = (
            f"The rows stop well before the end of {timeline.spoken(timeline.count)}, so "
            "the last look may still change."
        )
        yield Note("partial_period", said, "warning" if decision.look == timeline.count else "info")
    if options.horizon is None and ended > horizon and options.method in ("spending", "static-fixed"):
        said = (
            f"The experiment has run past the default plan of {counted(horizon, noun)}, after "
            "which the band widens. If it "
            "was planned to run longer, say so with --horizon; a length picked after "
            "seeing results voids the guarantee."
        )
        yield Note("past_horizon", said)
    opened = int(first_true(np.any([closed_looks(band.pair) == 0 for band in bands.values()], axis=0)))
    waited = opened if opened >= 0 else ended
    if waited >= max(horizon / 4, 2) and (bands[next(iter(bands))].closed[:waited] != 0).all():
        users = looks.entered.sum(0)
        launch = int(first_true(users >= 0.1 * users[min(waited, timeline.count - 1)])) + 1
        said = f"{counted(waited, noun)} of a plan of {horizon} passed before there were enough data for a band. "
        remedy = f"If the first rows are tests from before the launch, use --start {timeline.label(launch)}."
        yield Note("slow_start", said + (remedy if launch > 1 else "At this traffic the plan may be too short."))
    if (
        decision.outcome in DECIDED
        and decision.look
        and timeline.is_dated
        and max(decision.look, ended) < timeline.looks_in_a_week
    ):
        yield Note(
            "early_verdict",
            "The verdict rests on less than a week. Weekdays differ and novelty fades: consider a full week.",
        )
    elif (
        decision.outcome in DECIDED and decision.look and timeline.is_dated and decision.look < timeline.looks_in_a_week
    ):
        said = (
            "The verdict came in the first week, when weekday and novelty effects are strongest. "
            "Compare it with the current estimate."
        )
        yield Note("early_verdict", said, "info")


def assumption_notes(looks: Looks, bands: Mapping[int, Band], options: Options, settings: Settings) -> Iterator[Note]:
    pairs = [band.pair for band in bands.values()]
    is_once = looks.count == 1 or all(pair.is_observed_once[-1] for pair in pairs)
    if options.method in ("mixture", "iid") and not is_once:
        said = (
            f"The method '{options.method}' is proved only for users observed once, which these data do not show. With "
            f"returning users its error can pass {level(options.alpha)} in a long test; 'spending' allows for them."
        )
        yield Note("method_unproved", said)
    if settings.sigmas and options.method not in ("spending", "mixture") and (is_once or options.method != "iid"):
        for pair in pairs:
            within = 1 if options.method == "iid" else mean_inverse_age(pair.users)[:, -1]
            scale = 1 if options.method == "iid" else period_scale(pair)[-1]
            stated = (settings.sigmas[0] ** 2 + settings.sigmas[1] ** 2 * within) * scale**2
            ratio = float(np.max(pair.user_variance[:, -1] / np.maximum(stated, 1e-300)))
            if ratio > _UNDERSTATED and pair.users[:, -1].min() >= MIN_USERS:
                said = (
                    f"Users' values are {number(ratio**0.5, digits=2)} times as spread out as the "
                    "given sigmas allow, so the "
                    "band is too narrow. Raise the sigmas, or leave them out to estimate them."
                )
                yield Note("sigma_too_small", said, "alert")
                break


def outlier_notes(
    looks: Looks, bands: Mapping[int, Band], control: int, decision: Decision, arms: Sequence[str]
) -> Iterator[Note]:
    if looks.extremes is None or looks.metric == "conversion":
        return
    users, mean, squares = looks.moments.users[:, -1], looks.moments.mean[:, -1, 0], looks.moments.squares[:, -1, 0, 0]
    distance = np.nan_to_num(looks.extremes - mean[:, None])
    for arm, band in bands.items():
        both = [control, arm]
        if users[both].min() < _FEWEST_USERS_FOR_SHARES or band.closed[-1]:
            continue
        shares = (distance[both] ** 2).max(1) / users[both] ** 2 / (squares[both] / users[both] ** 2).sum()
        if shares.max() > _LARGE_SHARE:
            said = (
                f"One user in {quoted(arms[both[int(shares.argmax())]])} holds {percent(shares.max())} "
                "of the variance. Check "
                "for a bot or a test account, or limit extreme values with --cap."
            )
            yield Note("dominant_user", said)
            return
        if decision.outcome in ("ship", "keep_control") and abs(band.estimate[-1]) > band.half[-1]:
            # How much of the difference goes with the few users who pull hardest in its direction.
            pulls = np.sign(band.estimate[-1]) * distance[both] / users[both, None] * [[-1], [1]]
            share = np.sort(pulls.ravel())[-EXTREME_USERS:].sum() / abs(mean[arm] - mean[control] or np.inf)
            if share > 1 / 3 and looks.metric != "ratio":
                said = (
                    f"The verdict rests on a few users: {EXTREME_USERS} of them make {percent(share)} "
                    "of the difference for "
                    f"{quoted(arms[arm])}. See whether it holds with --cap."
                )
                yield Note("few_users", said)
                return

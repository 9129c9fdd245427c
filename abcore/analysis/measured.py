"""An experiment's per-look sums, with all that must be remembered of its files. It is small, whatever they were."""

from dataclasses import dataclass, replace

from abcore.arrays import Progress, no_progress
from abcore.errors import InputError
from abcore.events import EventLog
from abcore.figures import number
from abcore.ingest.account import Account
from abcore.ingest.reading import Reading
from abcore.looks.build import build_looks, looks_of_summaries, recipe_for
from abcore.looks.sums import Looks
from abcore.notes import Note
from abcore.options import Measurement, Options
from abcore.timeline import Timeline


@dataclass(frozen=True)
class Measured:
    options: Options
    arms: tuple[str, ...]
    timeline: Timeline
    looks: tuple[Looks, ...]
    """The primary metric's, then each other metric's."""
    caps: tuple[float | None, ...]
    segments: dict[str, Looks]
    account: Account
    guessed: dict[str, str]
    notes: tuple[Note, ...]

    def head(self, count: int) -> "Measured":
        """The experiment as it stood at an earlier look."""
        return replace(
            self,
            timeline=self.timeline.head(count),
            looks=tuple(each.head(count) for each in self.looks),
            segments={name: each.head(count) for name, each in self.segments.items()},
        )


def with_metrics(reading: Reading, options: Options) -> Options:
    """The options with each metric's kind made explicit."""
    usual = reading.usual_metrics
    others = tuple(
        replace(each, metric=each.metric or kind) for each, kind in zip(options.metrics, usual[1:], strict=True)
    )
    for each, kind in zip(options.measurements, usual, strict=True):
        if each.metric and (each.metric == "ratio") != (kind == "ratio"):
            raise InputError(
                "A ratio needs both --metric ratio and a --denominator. Give both, or neither.", option="metric"
            )
    return replace(options, metric=options.metric or usual[0], metrics=others)


def measure(reading: Reading, options: Options | None = None, progress: Progress = no_progress) -> Measured:
    """`options` may differ from the reading's in anything but columns and reading."""
    asked = options or reading.options
    options, data = with_metrics(reading, asked), reading.data
    guessed = reading.guessed | ({} if asked.metric else {"metric": str(options.metric)})
    notes, timeline = [n for n in reading.notes if n.code != "blank_values" or options.metric != "mean"], data.timeline
    if options.metric == "conversion" and options.value and reading.usual_metrics[0] == "total":
        notes.append(
            Note(
                "not_binary",
                "The values are not all 0 or 1. Any non-zero one is a conversion; to compare "
                "amounts use --metric total.",
                "info",
            )
        )
    if not isinstance(data, EventLog):
        usual = reading.usual_metrics[0]
        if options.metric not in (usual, "mean", "total") or options.cohort or options.cap or options.window:
            raise InputError(
                f"Summaries can only be compared as they are. Use --metric {usual}, with no cap, window or cohort."
            )
        looks = looks_of_summaries(data, str(options.metric))
        return Measured(options, data.arms, timeline, (looks,), (None,), {}, reading.account, guessed, tuple(notes))

    recipes = [recipe_for(data, each, options.cohort) for each in options.measurements]
    built = [build_looks(data, recipe, by_segment=not i, progress=progress) for i, recipe in enumerate(recipes)]
    for recipe in recipes:
        notes += _cap_notes(recipe.measurement, recipe.cap)
    if options.cohort:
        said = (
            f"The cohort is frozen: users who entered by {timeline.spoken(options.cohort)}, "
            "each timed from entry. A look is "
            "dated by when the last of them reached that age."
        )
        notes.append(Note("frozen_cohort", said, "info"))
        timeline = replace(timeline, first=timeline.first + options.cohort - 1, count=recipes[0].looks)
    segments = {name: each for name, each in zip(data.segments, built[0].segments, strict=True) if each.entered.any()}
    looks_of_all, caps = tuple(each.looks for each in built), tuple(recipe.cap for recipe in recipes)
    return Measured(options, data.arms, timeline, looks_of_all, caps, segments, reading.account, guessed, tuple(notes))


def _cap_notes(measurement: Measurement, cap: float | None) -> list[Note]:
    if cap is None or measurement.cap is None:
        return []
    origin = f", which {measurement.cap} of the non-zero values do not exceed" if measurement.cap.is_percent else ""
    return [
        Note(
            "capped",
            f"A user's {', '.join(measurement.value) or 'count'} in a period is capped at {number(cap)}{origin}.",
            "info",
        )
    ]

"""A saved experiment, and what its record adds to the verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from abcore.analysis.judged import Analysis, judge
from abcore.analysis.measured import Measured
from abcore.notes import Note
from abcore.options import Options
from abcore.views.report import report_html
from abcore.views.tables import Row, written
from abcore.views.verdict import Verdict, verdict_of

_STOPS = ("ship", "keep_control", "no_difference")


@dataclass(frozen=True)
class StoredFile:
    role: str
    """Either "events" or "assignments". Its name is only ever shown, never used as a path."""
    name: str
    chunks: tuple[str, ...]
    """The SHA-256 digest of each piece, in order."""


@dataclass(frozen=True)
class Follow:
    paths: tuple[str, ...]
    assignments: str | None
    signature: str
    """Of the files' names, sizes and times when they were last read."""


@dataclass(frozen=True)
class Entry:
    """`kind` is plan, data, state or decision. `detail` always holds a sentence under "text"."""

    at: datetime
    kind: str
    detail: dict[str, Any]

    @property
    def day(self) -> str:
        return f"{self.at.day} {self.at:%B %Y}"


@dataclass(frozen=True)
class Experiment:
    name: str
    hypothesis: str
    measured: Measured
    files: tuple[StoredFile, ...]
    created_at: datetime
    updated_at: datetime
    checked_at: datetime
    """When the copy was last known to be the whole source. A period that had not ended by then stays provisional."""
    follow: Follow | None = None
    stale: str | None = None
    archived: bool = False
    history: tuple[Entry, ...] = ()
    id: int = 0
    revision: int = 0

    @cached_property
    def analysis(self) -> Analysis:
        return judge(self.measured, now=self.checked_at)

    @cached_property
    def verdict(self) -> Verdict:
        return verdict_of(self.analysis)

    def entries(self, kind: str) -> list[Entry]:
        return [entry for entry in self.history if entry.kind == kind]

    @property
    def notes(self) -> list[Note]:
        """What the record adds to the analysis's own notes."""
        return list(self._notes())

    def _notes(self) -> Iterator[Note]:
        if self.stale:
            yield Note(
                "stale",
                f"Stale: this is the last good result, from {self.updated_at:%Y-%m-%d %H:%M} UTC. {self.stale}",
                "alert",
            )
        if changes := self.entries("plan"):
            listed = "; ".join(f"{entry.detail['text']} ({entry.day})" for entry in changes[-4:])
            more = f" and {len(changes) - 4} earlier changes" if len(changes) > 4 else ""
            yield Note(
                "plan_changed",
                f"The plan changed after data were seen, which the guarantee does not cover: {listed}{more}.",
            )
        if late := [entry for entry in self.entries("data") if entry.detail.get("late")]:
            is_latest = late[-1] is self.entries("data")[-1]
            yield Note("late_rows", f"On {late[-1].day}: {late[-1].detail['late']}", "warning" if is_latest else "info")
        now = (self.verdict.outcome, self.verdict.arm)
        announced = [
            e
            for e in self.entries("state")
            if e.detail["outcome"] in _STOPS and (e.detail["outcome"], e.detail["arm"]) != now
        ]
        if announced:
            said = (
                f"On {announced[-1].day} this experiment announced '{announced[-1].detail['headline']}', "
                "which no longer stands."
            )
            yield Note("verdict_withdrawn", said)
        if self.measured.timeline.unit == "upload":
            said = (
                "The file has no time, so each upload of new data is one look, of "
                f"{self.analysis.settings.horizon} planned. "
                "That is what makes looking again valid, and why early bands are wider than for a single analysis."
            )
            yield Note("uploads_are_looks", said, "info" if self.measured.options.horizon else "warning")

    @property
    def warnings(self) -> list[Note]:
        return [note for note in (*self.notes, *self.analysis.notes) if note.level != "info"]

    @property
    def decision(self) -> Entry | None:
        return next(reversed(self.entries("decision")), None)

    @property
    def urgency(self) -> int:
        """0 for a fault, 1 for a verdict that awaits the team, 2 while running, 3 once decided."""
        if any(note.level == "alert" for note in self.warnings) or self.verdict.outcome == "check_data":
            return 0
        is_answered = self.decision and self.decision.detail["headline"] == self.verdict.headline
        return 3 if is_answered else 1 if self.verdict.action == "stop" else 2

    def history_rows(self) -> list[Row]:
        kinds = {"plan": "Plan changed", "data": "Data", "state": "Verdict and health", "decision": "Team's decision"}
        return [
            {"When (UTC)": f"{entry.at:%Y-%m-%d %H:%M}", "What": kinds[entry.kind], "Detail": entry.detail["text"]}
            for entry in reversed(self.history)
        ]

    def report(self, checked: str = "") -> str:
        facts = {"Hypothesis": self.hypothesis, "The team's decision": self.decision and self.decision.detail["text"]}
        about = " ".join(f"{name}: {text.rstrip('.')}." for name, text in facts.items() if text)
        return report_html(
            self.analysis, self.name, about=about, notes=self.notes, history=self.history_rows(), checked=checked
        )


def plan_difference(before: Options, after: Options) -> str:
    """What changed, in words; empty if nothing did."""

    def shown(options: Options, name: str) -> str:
        value = options.to_dict().get(name, getattr(options, name))
        return "not set" if value in (None, ()) else written(value)

    return ", ".join(
        f"{declared.title.lower()} from {shown(before, name)} to {shown(after, name)}"
        for name, declared in Options.declarations().items()
        if getattr(before, name) != getattr(after, name)
    )

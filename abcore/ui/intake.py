"""Files on their way to becoming an analysis: what the analyst has answered, and what has been read so far."""

import uuid
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import streamlit as st

from abcore.analysis.judged import judge
from abcore.analysis.measured import Measured, measure, with_metrics
from abcore.analysis.study import Study
from abcore.errors import InputError
from abcore.ingest.read import Opened, read
from abcore.ingest.reading import Reading
from abcore.options import Options
from abcore.options.analysis import NO_COLUMN
from abcore.store import actions
from abcore.store.experiment import Follow
from abcore.store.sources import Data
from abcore.ui import parts, uploads


@dataclass
class Intake:
    origin: object
    """Tells whether the chosen files have changed."""
    data: Data
    follow: Follow | None = None
    answers: dict[str, Any] = field(default_factory=dict)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    taken_at: datetime = field(default_factory=actions.now)
    first_options: Options | None = None
    _done: dict[str, tuple[object, Any]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        files = self.data.events
        return files[0].name + (f" and {len(files) - 1} more" if len(files) > 1 else "")

    def _once(self, stage: str, inputs: object, work: Any) -> Any:
        """A stage runs again only when its inputs change. Its refusal is remembered too."""
        if stage not in self._done or self._done[stage][0] != inputs:
            try:
                with parts.progress() as progress:
                    self._done[stage] = (inputs, work(progress))
            except InputError as error:
                self._done[stage] = (inputs, error)
        if isinstance(outcome := self._done[stage][1], InputError):
            raise outcome
        return outcome

    def opened(self) -> Opened:
        def work(progress: Any) -> Opened:
            progress(0, "Opening the file")
            return self.data.opened(self.answers.get("sheet"))

        opened: Opened = self._once("open", self.answers.get("sheet"), work)
        return opened

    def reading(self) -> Reading:
        asked = Options.parse(
            {
                k: v
                for k, v in self.answers.items()
                if k == "metrics" or Options.declarations()[k].group in ("columns", "reading")
            }
        )
        needs_arms = asked.arm != NO_COLUMN
        reading: Reading = self._once(
            "read",
            asked.part("columns", "reading"),
            lambda progress: read(self.opened(), asked, progress, needs_arms=needs_arms),
        )
        return reading

    def options(self) -> Options:
        """The answers, with the columns as the reading found them."""
        return Options.parse(self.answers).read_as(self.reading().options)

    def study(self) -> Study:
        reading, options = self.reading(), self.options()
        inputs = (options.part("columns", "reading", "metric"), reading.guessed)
        measured: Measured = self._once("measure", inputs, lambda progress: measure(reading, options, progress))
        options = with_metrics(reading, options)
        return Study(self.opened(), reading, judge(replace(measured, options=options), now=self.taken_at))


def current_intake() -> Intake | None:
    intake: Intake | None = st.session_state.get("intake")
    return intake


def choose_files(*, allows_paths: bool) -> Intake | None:
    """The uploader empties when the page is left, so what it held stays in the session until it is replaced."""
    events = st.file_uploader(
        "Event log",
        accept_multiple_files=True,
        key="events",
        on_change=st.session_state.pop,
        args=("intake", None),
        help="CSV or other delimited text, gzip, zip, Parquet, JSON Lines or xlsx. Several files are stacked.",
    )
    path, assigned_path, follow = "", "", False
    with st.expander("Assignments in a second file" + (", or a path on this computer" if allows_paths else "")):
        assignments = st.file_uploader("Assignments: who is in which arm", key="assignments")
        if allows_paths:
            left, right = st.columns(2)
            path = left.text_input(
                "Path of a file or folder", help="For files over 2 GB, and for following one as it grows."
            )
            assigned_path = right.text_input("Path of the assignments, if any")
            follow = st.checkbox("Follow it once saved: pick up new rows and files")
    intake = current_intake()
    origin = ([each.file_id for each in events], assignments and assignments.file_id, path, assigned_path, follow)
    if (events or path) and (not intake or intake.origin != origin):
        st.session_state["intake"], before = None, intake
        if events:
            intake = Intake(origin, uploads.uploaded(events, assignments))
        elif assignments:
            raise InputError("With a path for the events, give a path for the assignments too.")
        else:
            intake = Intake(
                origin,
                *uploads.from_path(path.strip().strip('"'), assigned_path.strip().strip('"') or None, follow=follow),
            )
        if before and before.data.events[0].name == intake.data.events[0].name and not (assignments or assigned_path):
            intake.answers = before.answers
    elif intake and assignments and not (events or path or intake.data.assignments):
        added = uploads.uploaded([], assignments)
        intake = Intake(origin, replace(intake.data, assignments=added.assignments, keeps=(intake.data, added)))
    st.session_state["intake"] = intake
    return intake

"""Files on their way to becoming an analysis, and what the analyst has answered about them."""

import uuid
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from abcore.base import timeline
from abcore.experiments.experiment import Experiment
from abcore.messages import refusal
from abcore.plans.declare import Stage
from abcore.plans.plan import OPTIONS, Plan
from abcore.plans.values import NO_COLUMN
from abcore.sources.inputs import Inputs
from abcore.sources.table import Role
from abcore.ui import session, uploads
from abcore.ui.subject import Subject


@dataclass(kw_only=True)
class Intake:
    draft: Experiment
    origin: object = None
    """Tells whether the chosen files have changed."""
    answers: dict[str, Any] = field(default_factory=dict)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    first_plan: Plan | None = None

    @staticmethod
    def of(inputs: Inputs, **about: Any) -> "Intake":
        """`about` is for `Experiment.draft`."""
        first, *others = [file.name for file in inputs.files_of(Role.EVENTS)] or ["Experiment"]
        name = f"{first} and {len(others)} more" if others else first
        return Intake(draft=Experiment.draft(name, inputs, Plan(), **about))

    @property
    def has_no_arms(self) -> bool:
        return self.answers.get("arm") == NO_COLUMN

    def experiment(self, up_to: Stage = Stage.JUDGE) -> Experiment:
        """Under the answers that these stages need, so that a later fault stops nothing."""
        wanted = [name for name, option in OPTIONS.items() if option.stage <= up_to]
        plan = Plan.parse({name: self.answers.get(name) for name in wanted})
        experiment = replace(self.draft, plan=plan)
        return experiment.needing_no_arms() if self.has_no_arms else experiment

    def open(self, experiment: Experiment) -> None:
        """Make it what Monitor shows. Edits made there come back to these answers."""
        self.first_plan = self.first_plan or experiment.analysis.plan
        subject = Subject(experiment=experiment, first_plan=self.first_plan, answers=self.answers)
        session.current().subject = subject


@dataclass(frozen=True, kw_only=True)
class _Choice:
    """What the widgets hold."""

    events: list[UploadedFile]
    assignments: UploadedFile | None
    path: str = ""
    assignments_path: str = ""
    follow: bool = False

    @property
    def origin(self) -> object:
        uploaded = [each and each.file_id for each in (*self.events, self.assignments)]
        return uploaded, self.path, self.assignments_path, self.follow


def choose_files(*, allows_paths: bool) -> Intake | None:
    """The uploader empties when the page is left, so the session keeps what it held."""
    choice, visitor = _ask(allows_paths=allows_paths), session.current()
    held = visitor.intake
    if choice.events or choice.path:
        if not held or held.origin != choice.origin:
            visitor.intake = None  # Until the new files prove readable.
            visitor.intake = _taken(choice, held)
    elif held and choice.assignments and Role.ASSIGNMENTS not in held.draft.pipeline.inputs.sources:
        events = held.draft.pipeline.inputs.files_of(Role.EVENTS)
        visitor.intake = Intake.of(Inputs.of(events, uploads.kept(choice.assignments)))
    return visitor.intake


def _forget() -> None:
    session.current().intake = None


def _ask(*, allows_paths: bool) -> _Choice:
    events = st.file_uploader(
        "Event log",
        accept_multiple_files=True,
        key="events",
        on_change=_forget,
        help="CSV or other delimited text, gzip, zip, Parquet, JSON Lines or xlsx. Several files "
        "are stacked.",
    )
    label = "Assignments in a second file"
    with st.expander(f"{label}, or a path on this computer" if allows_paths else label):
        assignments = st.file_uploader("Assignments: who is in which arm", key="assignments")
        if not allows_paths:
            return _Choice(events=events, assignments=assignments)
        left, right = st.columns(2)
        hint = "For files over 2 GB, and for following one as it grows."
        return _Choice(
            events=events,
            assignments=assignments,
            path=left.text_input("Path of a file or folder", help=hint),
            assignments_path=right.text_input("Path of the assignments, if any"),
            follow=st.checkbox("Follow it once saved: pick up new rows and files"),
        )


def _taken(choice: _Choice, before: Intake | None) -> Intake:
    """The answers carry over when it is the same log, with nothing joined to it."""
    taken_at, follow = timeline.now(), None
    if choice.events:
        inputs = uploads.inputs_of(choice.events, choice.assignments)
    elif choice.assignments:
        raise refusal("mixed_origins")
    else:
        inputs, follow = uploads.from_path(
            choice.path, choice.assignments_path, follow=choice.follow
        )
    intake = Intake.of(inputs, follow=follow, taken_at=taken_at)
    intake.origin = choice.origin
    if before and before.draft.name == intake.draft.name and Role.ASSIGNMENTS not in inputs.sources:
        intake.answers = before.answers
    return intake

"""Giving a saved experiment new data, from an upload or from its sources, and going back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import streamlit as st

from abcore.app.ui import access, acting, elements, keeping, session
from abcore.app.ui.acting import Done
from abcore.app.ui.keeping import chosen
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.app.ui.uploads import uploaded
from abcore.config.tables import ASSIGNMENTS, EVENTS
from abcore.core.messages import refusal, say
from abcore.core.work import Progress
from abcore.experiments import following, saved, updates
from abcore.experiments.draft_tables import newer_database
from abcore.experiments.dropping import likely_table
from abcore.experiments.experiment import Experiment
from abcore.experiments.store.desks import Desk
from abcore.experiments.store.repository import Store
from abcore.experiments.updates import Update
from abcore.experiments.watching import has_sources
from abcore.experiments.wording import change_rows, schedule_in_words
from abcore.ingest.sources.database import database_in
from abcore.ingest.sources.files import File
from abcore.ingest.sources.inputs import Inputs, sources_of
from abcore.report.options import source_rows

_SCHEDULES = (0, 900, 3600, 6 * 3600, 86_400)


def schedule_field(every: int, **bound: Any) -> None:
    """Ask for a schedule in seconds, with 0 for none. `every` is among those offered."""
    choices = sorted({*_SCHEDULES, every})
    st.selectbox(
        "Read its tables again",
        choices,
        format_func=lambda each: f"Every {schedule_in_words(each)}" if each else "On request",
        help="A schedule runs while a page shows the experiment, or `abcore watch` is running.",
        **bound,
    )


def _inputs(experiment: Experiment, files: Sequence[File], *, may_query: bool) -> Inputs:
    if not files:
        raise refusal("no_file_chosen")
    if databases := [file for file in files if database_in(file)]:
        if files[1:]:
            raise refusal("database_alone", file=databases[0].name)
        return newer_database(experiment, databases[0], may_query=may_query)
    tables = dict.fromkeys(file.table for file in files)
    return Inputs({name: sources_of([f for f in files if f.table == name]) for name in tables})


@dataclass(frozen=True)
class _NewData:
    """The uploads and the update that wait for one experiment. They are kept on the desk."""

    opened: OpenExperiment
    desk: Desk
    may_query: bool

    @staticmethod
    def of(opened: OpenExperiment) -> "_NewData":
        return _NewData(opened, keeping.desk(), may_query=not access.is_shared())

    @property
    def name(self) -> str:
        return f"new-data:{self.opened.token}"

    @property
    def files(self) -> list[File]:
        return self.desk.held(self.name)

    @property
    def waiting(self) -> dict[str, str]:
        """This has the `way` of an update that is to be confirmed."""
        return self.desk.part(f"{self.name}:waiting")

    def proposed(self, way: str, latest: Experiment, progress: Progress) -> Update | None:
        """Work an update out again whenever the experiment has changed."""
        store = Store()
        inputs = partial(_inputs, latest, self.files, may_query=self.may_query)
        ways: dict[str, Callable[[], Update | None]] = {
            "replace": lambda: updates.replacement(store, latest, inputs(), progress=progress),
            "append": lambda: updates.appending(latest, inputs(), progress),
            "undo": lambda: updates.undoing(store, latest),
            "refresh": lambda: following.on_request(store, latest, progress),
            "full": lambda: following.on_request(store, latest, progress, full=True),
            "attach": lambda: following.attached(latest, progress),
        }
        wanted = (way, latest.record.id, latest.record.revision, self.files)
        return latest.pipeline.cache.get("update", wanted, ways[way])

    def take(self, way: str, progress: Progress, *, is_confirmed: bool = False) -> Done | None:
        """A replacement, an undoing and whatever loses data wait until they have been shown."""
        latest = self.opened.latest()
        if not is_confirmed:
            latest.pipeline.cache.forget("update")  # Its sources may have changed since.
        update = self.proposed(way, latest, progress)
        if update and not is_confirmed and (way in ("replace", "undo") or update.loses_data):
            self.waiting["way"] = way
            return None
        if update:
            update.apply(Store())
        self.cancel()
        self.desk.let_go(self.name, self.files if way in ("replace", "append") else ())
        if not update:
            return Done(str(say("empty_append")))
        return Done(" ".join(each.text for each in update.history) or "There is nothing new.")

    def cancel(self) -> None:
        self.waiting.clear()
        self.opened.experiment.pipeline.cache.forget("update")

    def button(self, label: str, way: str, **style: Any) -> None:
        acting.button(label, self.name, partial(self.take, way), part=way, **style)


def new_data(opened: OpenExperiment) -> None:
    experiment, new = opened.experiment, _NewData.of(opened)
    if new.waiting:
        _confirm(new)
        return
    is_refreshable = has_sources(experiment.plan) and experiment.record.is_attached
    if is_refreshable:
        _offer_refresh(new)
    elif has_sources(experiment.plan):
        st.caption(
            "It was imported, so it runs none of these queries and opens none of these paths."
        )
        elements.table(source_rows(experiment.plan))
        if new.may_query:
            new.button("Allow them, and read them now", "attach")
    if experiment.analysis.has_note("outdated") and not is_refreshable:
        hint = "Under today's defaults. The history will say what changed."
        new.button("Read everything again", "full", icon=":material/refresh:", help=hint)
    names = [each.name for each in experiment.plan.tables if not each.connection]
    if names or not experiment.plan.tables:
        _offer_upload(new, names or [EVENTS, ASSIGNMENTS])
    if saved.has_earlier_version(Store(), experiment):
        new.button("Undo the last change of data", "undo", icon=":material/undo:")


def _offer_refresh(new: _NewData) -> None:
    experiment = new.opened.experiment
    follow = experiment.record.follow

    def reschedule(every: int, progress: Progress) -> None:
        following.rescheduled(Store(), new.opened.latest(), every)

    def picked(every: int) -> None:
        acting.ask_for(f"{new.name}:schedule", partial(reschedule, every))

    with st.container(horizontal=True, vertical_alignment="bottom"):
        new.button("Refresh now", "refresh", icon=":material/refresh:", type="primary")
        has_lookback = any(each.lookback != "all" for each in experiment.plan.tables)
        if has_lookback or experiment.analysis.aggregates.is_outdated:
            hint = "For rows that changed before the lookback."
            new.button("Read everything again", "full", help=hint)
        if not follow or follow.every:
            every = follow.every if follow else 0
            schedule_field(every, width=200, **session.bound(f"{new.name}:every", every, picked))


def _offer_upload(new: _NewData, tables: list[str]) -> None:
    experiment = new.opened.experiment
    if arrived := uploaded("New data", new.name):
        placed = (
            replace(each, table=likely_table(experiment, each.name, tables)) for each in arrived
        )
        names = {each.name for each in arrived}
        new.desk.let_go(new.name, [each for each in new.files if each.name in names])
        new.desk.hold(new.name, placed)
        st.rerun()
    for file in new.files:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(file.name, width="stretch")
            if not database_in(file):
                own = new.desk.part(new.name)[file.path.name]
                st.selectbox(
                    "For the table",
                    tables,
                    format_func="For {}".format,
                    width=200,
                    label_visibility="collapsed",
                    **chosen(own, "table", file.path.name, tables[0], tables),
                )
            remove = partial(new.desk.let_go, new.name, [file])
            st.button("Remove", f"remove:{file.path.name}", on_click=remove, type="tertiary")
    with st.container(horizontal=True):
        hint = "The file is a newer export of everything."
        if experiment.record.follow:
            hint += " The experiment then stops updating automatically."
        new.button("Replace", "replace", help=hint, disabled=not new.files)
        hint = "The file holds only new rows, such as another day's."
        new.button("Append", "append", help=hint, disabled=not new.files)


def _confirm(new: _NewData) -> None:
    way, update = new.waiting["way"], None
    with st.container(border=True):
        st.markdown("**This is what would change**")
        with st.container(), elements.explained(), elements.progress() as progress:
            update = new.proposed(way, new.opened.experiment, progress)
        if update:
            elements.table(change_rows(update.before.analysis, update.after.analysis))
        if update and update.loses_data and update.files:
            elements.problem(say("loses_data"))
        with st.container(horizontal=True):
            work = partial(new.take, way, is_confirmed=True)
            acting.button(
                "Yes, use these data",
                new.name,
                work,
                part="yes",
                type="primary",
                disabled=not update,
            )
            st.button("Cancel", on_click=new.cancel)


def offer_shrunk_source(opened: OpenExperiment) -> None:
    stale, new = opened.experiment.record.stale, _NewData.of(opened)
    if stale and stale.code == "shrunk_source":
        work = partial(new.take, "refresh", is_confirmed=True)
        acting.button("Accept the source as it is", new.name, work, part="accept")

"""A saved experiment's sources: reading them now, on a schedule, or for the first time here."""

from typing import Any

import streamlit as st

from abcore.experiments import following
from abcore.experiments.experiment import Experiment
from abcore.experiments.updates import Update
from abcore.store.repository import Store
from abcore.ui import access, parts, session
from abcore.views.options import source_rows
from abcore.views.record import schedule_in_words

_SCHEDULES = (0, 900, 3600, 6 * 3600, 86_400)


def schedule_field(every: int = 0, **more: Any) -> int:
    """Ask for a schedule, and return it in seconds, with 0 for none."""
    choices = sorted({*_SCHEDULES, every})
    chosen: int = st.selectbox(
        "Read its tables again",
        choices,
        choices.index(every),
        format_func=lambda each: f"Every {schedule_in_words(each)}" if each else "On request",
        help="A schedule runs while a page shows the experiment, or `abcore watch` is running.",
        **more,
    )
    return chosen


def offer_refresh(experiment: Experiment, waiting: list[Update]) -> None:
    """An update that would lose data goes into `waiting`, to be confirmed."""
    if not experiment.record.is_attached:
        _offer_to_attach(experiment, waiting)
        return
    follow = experiment.record.follow
    with st.container(horizontal=True, vertical_alignment="bottom"):
        is_quick = st.button("Refresh now", icon=":material/refresh:", type="primary")
        hint = "For rows that changed before the lookback."
        has_lookback = any(each.lookback != "all" for each in experiment.plan.tables)
        is_outdated = experiment.analysis.measured.is_outdated
        is_full = (has_lookback or is_outdated) and st.button("Read everything again", help=hint)
        if not follow or follow.every:
            _schedule(experiment, follow.every if follow else 0)
    if is_quick or is_full:
        with parts.progress() as progress, st.spinner("Reading the tables"):
            _take(following.on_request(Store(), experiment, progress, full=is_full), waiting)


def offer_reading_again(experiment: Experiment, waiting: list[Update]) -> None:
    """Offer to read the rows of an experiment whose sums an earlier release made."""
    hint = "Under today's defaults. The history will say what changed."
    if st.button("Read everything again", icon=":material/refresh:", help=hint):
        with parts.progress() as progress, st.spinner("Reading the rows"):
            _take(following.on_request(Store(), experiment, progress, full=True), waiting)


def _schedule(experiment: Experiment, every: int) -> None:
    key = f"schedule:{experiment.record.id}:{every}"
    schedule_field(every, key=key, width=200)
    if session.widget(key) != every:
        following.rescheduled(Store(), experiment, session.widget(key))
        st.rerun()


def _take(update: Update, waiting: list[Update]) -> None:
    if update.loses_data:
        waiting[:] = [update]
    else:
        update.apply(Store())
        parts.tell_next(" ".join(each.text for each in update.history) or "There is nothing new.")
    st.rerun()


def _offer_to_attach(experiment: Experiment, waiting: list[Update]) -> None:
    st.caption("It was imported, so it runs none of these queries and opens none of these paths.")
    parts.table(source_rows(experiment.plan))
    if not access.is_shared() and st.button("Allow them, and read them now"):
        with parts.progress() as progress, st.spinner("Reading the tables"):
            _take(following.attached(Store(), experiment, progress), waiting)

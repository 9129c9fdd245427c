"""The forms in which a team describes an experiment and records its decision."""

from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

import streamlit as st

from abcore.app.ui import acting, elements, session
from abcore.app.ui.acting import Done
from abcore.app.ui.forms.form import Form
from abcore.app.ui.keeping import Edits, changes_to, offer_to_settle
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.config import values
from abcore.config.options import Declared, option
from abcore.core import timeline
from abcore.core.work import Progress
from abcore.experiments import actions, saved
from abcore.experiments.experiment import Experiment
from abcore.experiments.record import MAX_NAME, About, checked_name, checked_text
from abcore.experiments.store.repository import Store

_WIDTH = 380
_LONGEST_REASON = 300


@dataclass(frozen=True, kw_only=True)
class Description(Declared):
    name: str | None = option(checked_name, "Name", "")
    hypothesis: str | None = option(partial(checked_text, what="hypothesis"), "Hypothesis", "")
    owner: str | None = option(partial(checked_text, what="owner", limit=MAX_NAME), "Owner", "")
    tags: str | None = option(lambda typed: About(name="-", tags=(typed,)).checked(), "Tags", "")


@dataclass(frozen=True, kw_only=True)
class Decision(Declared):
    words: str | None = option(
        partial(checked_text, what="decision"), "What did the team decide?", ""
    )
    shipped: str | None = option(values.text, "Variant shipped", "The one that went to all users.")
    decided_on: str | None = option(values.text, "When", "")


@dataclass(frozen=True, kw_only=True)
class Reason(Declared):
    reason: str | None = option(
        partial(checked_text, what="reason", limit=_LONGEST_REASON), "Reason", ""
    )


def as_typed(about: About) -> dict[str, Any]:
    described = about.described() | {"tags": ", ".join(about.tags)}
    return {name: text for name, text in described.items() if text}


def about_in(typed: Mapping[str, Any]) -> About:
    texts = {name: typed.get(name) or "" for name in ("name", "hypothesis", "owner")}
    return About(**texts, tags=(typed.get("tags") or "",))


def about_fields(action: str, answers: MutableMapping[str, Any], shown: Mapping[str, Any]) -> Form:
    """Draw the fields, with any error of the action of this name at its own."""
    form = Form(
        Description.options(), action, answers, shown, faults=acting.faults(action, answers)
    )
    form.prose("name")
    form.prose("hypothesis", hint="What the team expects, and why", is_long=True)
    with st.grid(2, min_column_width=150):
        form.prose("owner")
        form.prose("tags", hint="checkout, mobile")
    return form


def offer_to_edit(about: About, token: str) -> None:
    name = f"about:{token}"
    edits = Edits(name, as_typed(about))

    def keep(progress: Progress) -> Done:
        store = Store()
        today = store.name_today(about.name)
        latest = as_typed(store.planned_as(today) or saved.load(store, today).record)
        typed = about_in(latest | changes_to(latest, edits))
        changes = {field: own for field, own in typed.described().items() if field in edits}
        link = {"experiment": actions.describe(store, today, changes)}
        edits.clear()
        return Done("The changes are kept.", elements.MONITOR, link)

    with acting.popover("Edit", name, icon=":material/edit:"), st.container(width=_WIDTH):
        form = about_fields(name, edits, edits.shown)
        has_clash = offer_to_settle(edits, name, partial(_title, form))
        acting.button(
            "Keep the changes", name, keep, fields=form.options, type="primary", disabled=has_clash
        )


def _title(form: Form, field: str) -> str:
    return f"“{form.options[field].title}”"


def _standing(experiment: Experiment) -> dict[str, Any]:
    if not (decision := experiment.decision):
        return {}
    day = decision.decided_on and decision.decided_on.isoformat()
    return {"words": decision.words, "shipped": decision.shipped, "decided_on": day}


def _record(opened: OpenExperiment, edits: Edits, progress: Progress) -> Done:
    """Words such as "Shipped B" name the variant, unless that was chosen too."""
    latest = opened.latest()
    typed = _standing(latest) | changes_to(_standing(latest), edits)
    words, shipped = (typed.get("words") or "").strip(), typed.get("shipped")
    if "shipped" not in edits:
        shipped = actions.arm_said_shipped(latest, words) or shipped
    day = date.fromisoformat(typed["decided_on"]) if typed.get("decided_on") else None
    words = words or (f"Shipped {shipped}" if shipped else "")
    actions.record_decision(Store(), latest, words, day, shipped=shipped)
    edits.clear()
    return Done("The decision is recorded.")


def _take_back(opened: OpenExperiment, edits: Edits, progress: Progress) -> Done:
    actions.take_back_decision(Store(), opened.latest())
    edits.clear()
    return Done("The decision is taken back.")


def is_due_to_decide(experiment: Experiment) -> bool:
    verdict = experiment.verdict
    return verdict.action == "stop" and not (verdict.doubts or experiment.is_answered)


def offer_to_decide(opened: OpenExperiment) -> None:
    experiment, name = opened.experiment, f"decide:{opened.token}"
    analysis, edits = experiment.analysis, Edits(name, _standing(experiment))
    form = Form(Decision.options(), name, edits, edits.shown, faults=acting.faults(name, edits))
    is_due = is_due_to_decide(experiment)
    label, kind = ("Record the team's decision", "primary") if is_due else ("Decision", "secondary")
    with (
        acting.popover(label, name, icon=":material/gavel:", type=kind),
        st.container(width=_WIDTH),
    ):
        form.prose("words")
        with st.grid(2, min_column_width=150):
            form.show("shipped", [analysis.arms[arm] for arm in analysis.primary.bands])
            _day_field(form, edits)
        has_clash = offer_to_settle(edits, name, partial(_title, form))
        with st.container(horizontal=True):
            work = partial(_record, opened, edits)
            acting.button(
                "Record the decision",
                name,
                work,
                fields=form.options,
                type="primary",
                disabled=has_clash,
            )
            if experiment.decision:
                work = partial(_take_back, opened, edits)
                acting.button("Take it back", name, work, part="back")


def _day_field(form: Form, edits: Edits) -> None:
    typed = form.value("decided_on")
    day = date.fromisoformat(typed) if typed else timeline.now().date()

    def store(picked: date | None) -> None:
        edits["decided_on"] = picked and picked.isoformat()

    st.date_input("When", format="YYYY-MM-DD", **session.bound(f"{form.key}:day", day, store))

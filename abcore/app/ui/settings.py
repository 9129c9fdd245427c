"""Monitor's settings. They open on request, and a change is shown before it is applied."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from abcore.app.ui import acting, elements, keeping, session
from abcore.app.ui.acting import Done
from abcore.app.ui.describing import Reason
from abcore.app.ui.forms import metric_cards, metrics
from abcore.app.ui.forms import plan as plan_form
from abcore.app.ui.forms.form import Form, faults_of
from abcore.app.ui.forms.offered import Offered
from abcore.app.ui.forms.tables import table_fields
from abcore.app.ui.keeping import Choices, Edits, changes_to, offer_to_settle
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.config.plan import OPTIONS
from abcore.core.messages import InputError, say
from abcore.core.work import Progress
from abcore.experiments.draft import begun_metrics
from abcore.experiments.experiment import Experiment
from abcore.experiments.replanning import change_plan, replanned
from abcore.experiments.store.repository import Store
from abcore.experiments.wording import change_rows
from abcore.report import markup
from abcore.report.options import as_title

_WIDTH = 4


def edits_of(opened: OpenExperiment) -> Edits:
    def tidied(field: str, typed: Any) -> Any:
        return begun_metrics(typed) or None if field == "metrics" and typed else typed

    return Edits(f"plan:{opened.token}", opened.experiment.analysis.plan.to_dict(), tidied)


def offer_settings(opened: OpenExperiment) -> None:
    is_open = bool(opened.choices.get("settings"))
    label = "Close the settings" if is_open else "Settings"
    toggle = partial(opened.choices.update, settings=not is_open)
    st.button(label, f"settings:{opened.token}", on_click=toggle, icon=":material/tune:")


def settings(opened: OpenExperiment) -> None:
    """Edits that are not applied stay in sight when the settings are closed."""
    edits, is_open = edits_of(opened), opened.choices.get("settings")
    if not (is_open or edits):
        return
    with st.container(border=True):
        left, right = (
            st.columns([3, 2], gap="large") if is_open else (st.container(), st.container())
        )
        with right, st.container(key="outcome"):
            outcome = _outcome(opened, edits) if edits else None
        faults = faults_of(outcome, edits) if isinstance(outcome, InputError) else {}
        form = Form(OPTIONS, f"panel:{opened.token}", edits, edits.shown, faults=faults)
        if is_open:
            with left, st.container(gap="xsmall"):
                _fields(opened, form)
        with right:
            if outcome:
                _offer_to_apply(
                    opened, edits, outcome, is_marked=bool(is_open) and form.has_faults()
                )
            else:
                st.caption("What a change would do is shown here, before you apply it.")


def _fields(opened: OpenExperiment, form: Form) -> None:
    analysis = opened.experiment.analysis
    offered = Offered(arms=analysis.arms, timeline=analysis.timeline, plan=analysis.plan)
    with_columns = partial(_with_columns, opened, form, offered)
    plan_form.essentials(form, offered)
    if not form.value("summary"):
        with form.section("What is measured", metrics.DEFINING, lazy=True) as drawn:
            if drawn:
                metrics.defining_fields(form, with_columns(), _WIDTH)
        with form.section("Guardrails and other metrics", ["metrics"], lazy=True) as drawn:
            if drawn:
                metric_cards.further_cards(form, with_columns(), width=_WIDTH)
    plan_form.sections(form, offered, with_columns)
    if form.value("tables"):
        with form.section("Tables", ["tables"], lazy=True) as drawn:
            if drawn:
                table_fields(form, with_columns())


def _with_columns(opened: OpenExperiment, form: Form, offered: Offered) -> Offered:
    with elements.explained(), elements.progress() as progress:
        if opened.has_rows:
            tables = opened.experiment.tables(progress)
            return replace(offered, tables=tables).of_table(form.value("table"))
    return offered


def _outcome(opened: OpenExperiment, edits: Edits) -> Experiment | InputError:
    """Work out what the edits would come to: the experiment itself, if they change nothing."""
    experiment = opened.experiment
    changes = {field: each.value for field, each in edits.merged_into(edits.shown).items()}

    def work() -> Experiment | InputError | None:
        try:
            if opened.draft:
                tried = opened.draft.under(changes, progress)
                return tried if tried.analysis.plan.differs_from(experiment.analysis.plan) else None
            update = replanned(experiment, changes, progress)
            return update.outcome if update else None
        except InputError as error:
            return error

    with elements.progress() as progress:
        wanted = (opened.token, experiment.record.revision, repr(edits.shown), repr(changes))
        return session.remembered("changed plan", wanted, work) or experiment


def _offer_to_apply(
    opened: OpenExperiment,
    edits: Edits,
    outcome: Experiment | InputError,
    *,
    is_marked: bool,
) -> None:
    name = f"plan:{opened.token}"
    why = keeping.desk().part(f"reason:{name}")
    said = "The result below is still without your edits."
    elements.html(markup.banner("Not applied yet", said, "neutral", small=True))
    has_clash = offer_to_settle(edits, name, as_title)
    if isinstance(outcome, InputError):
        elements.problem(say("not_yet", why=outcome.said) if is_marked else outcome.said)
    elif outcome is opened.experiment:
        st.caption("These edits change nothing so far.")
    else:
        elements.table(change_rows(opened.experiment.analysis, outcome.analysis, only_changes=True))
        if opened.saved and "plan_changed" in outcome.analysis.doubts:
            hint = "Why the plan changes, for the record"
            Form(Reason.options(), f"reason:{name}", why).prose("reason", hint=hint)
    is_stuck = (
        has_clash
        or outcome is opened.experiment
        or (isinstance(outcome, InputError) and not (opened.draft and outcome.question))
    )
    with st.container(horizontal=True):
        work = partial(_apply, opened, edits, why, opened.choices)
        acting.button("Change the plan", name, work, type="primary", disabled=is_stuck)
        acting.button("Discard", name, partial(_discard, edits), part="discard")


def _apply(
    opened: OpenExperiment, edits: Edits, why: dict[str, Any], choices: Choices, progress: Progress
) -> Done:
    latest = opened.latest()
    changes = changes_to(latest.analysis.plan.to_dict(), edits)
    if opened.draft:
        opened.draft.answers.update(changes)
    else:
        change_plan(Store(), latest, changes, progress, reason=why.get("reason") or "")
    edits.clear()
    why.clear()
    choices["settings"] = False
    return Done("The plan is changed.")


def _discard(edits: Edits, progress: Progress) -> Done:
    return Done("Your edits are discarded.", undo=partial(edits.put_back, edits.taken_away()))

"""What may be done about a verdict's doubts: a mend, a confirmation or a reason."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from abcore.analysis.diagnostics.registry import OVERRULABLE
from abcore.app.ui import access, acting, elements, keeping
from abcore.app.ui.describing import Reason
from abcore.app.ui.forms.form import Form
from abcore.app.ui.new_data import offer_shrunk_source
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.config.plan import mending
from abcore.core.messages import Note, refusal
from abcore.core.work import Progress
from abcore.experiments.replanning import change_plan, explain
from abcore.experiments.store.repository import Store
from abcore.report.options import offered_split

Changes = Callable[[Mapping[str, Any]], Mapping[str, Any]]
"""Given a plan's latest settings, it gives the changes to make."""


def changing_plan(opened: OpenExperiment, changes: Changes, *, mends: str = "") -> acting.Work:
    """A saved plan changes on the record. A draft takes the changes as further answers.

    If the change `mends` a fault that stopped the experiment, that fault is its reason.
    """

    def work(progress: Progress) -> None:
        latest = opened.latest()
        wanted = changes(latest.analysis.plan.to_dict())
        if opened.draft and mends:
            opened.draft.mend(wanted)
        elif opened.draft:
            opened.draft.answers.update(wanted)
        else:
            change_plan(Store(), latest, wanted, progress, reason=mends)

    return work


def offer_answers(opened: OpenExperiment, code: str) -> None:
    analysis = opened.experiment.analysis
    doubt, notes = analysis.doubts[code], [note for note in analysis.notes if note.code == code]
    if not access.may_edit():
        if opened.saved and any(note.said.option for note in notes):
            st.caption("This dashboard is view-only: the settings named here are its owner's.")
        return
    if code == "stale":
        offer_shrunk_source(opened)
    _offer_mends(opened, notes, doubt.summary if code in analysis.stops else "")
    for label, changes in doubt.answers.items():
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            work = changing_plan(opened, partial(_as_they_are, changes))
            acting.button(
                label, f"settle:{opened.token}:{code}:{label}", work, icon=":material/check:"
            )
            if "split" in changes:
                elements.soft(offered_split(changes))
    if code in OVERRULABLE:
        _ask_for_a_reason(opened, code, "Overrule this check", partial(_overrule, opened, code))
    elif code == "plan_changed" and opened.saved and opened.saved.record.unexplained_changes:
        _ask_for_a_reason(opened, code, "Explain the change", partial(_explain, opened))


def _as_they_are(changes: Mapping[str, Any], settings: Mapping[str, Any]) -> Mapping[str, Any]:
    return changes


def _offer_mends(opened: OpenExperiment, notes: Sequence[Note], fault: str) -> None:
    for note in notes:
        for mend in note.mends:
            work = changing_plan(opened, partial(mending, typed=mend.changes), mends=fault)
            with elements.mend_row(mend) as button:
                name = f"mend:{opened.token}:{note.code}:{mend.flags}"
                acting.button(name=name, work=work, **button)


def _overrule(opened: OpenExperiment, code: str, reason: str, progress: Progress) -> None:
    changing_plan(opened, partial(mending, typed={"accept": f"{code}:{reason}"}))(progress)


def _explain(opened: OpenExperiment, reason: str, progress: Progress) -> None:
    explain(Store(), opened.latest(), reason)


def _ask_for_a_reason(
    opened: OpenExperiment, code: str, label: str, record: Callable[[str, Progress], None]
) -> None:
    name = f"reason:{opened.token}:{code}"
    answers = keeping.desk().part(name)

    def work(progress: Progress) -> None:
        if not (reason := (answers.get("reason") or "").strip()):
            raise refusal("overruled.needs_reason", option="reason")
        record(reason, progress)
        answers.clear()

    with acting.popover(label, name, type="tertiary"), st.container(width=380):
        st.caption("The history and the report will show your reason, beside the result.")
        form = Form(Reason.options(), name, answers, faults=acting.faults(name, answers))
        form.prose("reason", hint="Why the result is sound all the same")
        acting.button("Record the reason", name, work, fields=form.options, type="primary")

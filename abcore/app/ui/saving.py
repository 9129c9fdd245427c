"""Saving an experiment, and looking after one that is saved or only planned."""

from collections.abc import Callable

import streamlit as st

from abcore.app import board
from abcore.app.ui import access, acting, elements, intake, keeping, live, studies
from abcore.app.ui.acting import Done
from abcore.app.ui.describing import about_fields, about_in, offer_to_edit
from abcore.app.ui.keeping import chosen
from abcore.app.ui.new_data import schedule_field
from abcore.app.ui.open_experiment import OpenExperiment, last_opened, token_of
from abcore.core import timeline
from abcore.core.formatting import quoted
from abcore.core.limits import MAX_LOOKS
from abcore.core.work import Progress
from abcore.experiments import actions, transfer
from abcore.experiments.draft import Draft
from abcore.experiments.record import MAX_NAME, About
from abcore.experiments.store.drafts import Drafts
from abcore.experiments.store.repository import PlannedExperiment, Store
from abcore.experiments.watching import has_sources
from abcore.report import markup

_USUAL_UPLOADS = 28


def offer_to_save(opened: OpenExperiment, *, is_due: bool) -> None:
    assert opened.draft
    analysis, name = opened.experiment.analysis, f"save:{opened.token}"
    answers, waiting = keeping.desk().part(name), awaited_by(opened.draft)
    suggested = {"name": opened.draft.name.rsplit(".", 1)[0][:MAX_NAME]}
    counts_uploads = analysis.settings.is_single_look and not waiting
    save = saving(opened)

    def work(progress: Progress) -> Done:
        about = waiting or about_in(suggested | answers)
        uploads = answers.get("uploads", _USUAL_UPLOADS) if counts_uploads else None
        return save(about, uploads, answers.get("every", 0))

    label, kind = ("Save, to share it and add data", "primary") if is_due else ("Save", "secondary")
    with (
        acting.popover(label, name, icon=":material/bookmark:", type=kind),
        st.container(width=380),
    ):
        if waiting:
            elements.soft(f"These are the first data of {quoted(waiting.name)}.")
        fields = () if waiting else about_fields(name, answers, suggested).options
        if counts_uploads:
            st.number_input(
                "How many uploads are planned?",
                1,
                MAX_LOOKS,
                help="Each upload of new data is one analysis. If this is the only one, say 1.",
                **chosen(answers, "uploads", name, _USUAL_UPLOADS),
            )
        if has_sources(analysis.plan):
            schedule_field(0, **chosen(answers, "every", name, 0))
        acting.button("Save experiment", name, work, fields=fields, type="primary")


def awaited_by(draft: Draft) -> PlannedExperiment | None:
    with elements.explained():
        joins = draft.record.joins
        return Store().planned_as(Store().name_today(joins)) if joins else None
    return None


def saving(opened: OpenExperiment) -> Callable[[About, int | None, int], Done]:
    """Give the work that saves a draft, and takes the visitor and any choices to the experiment."""
    desk, last, choices = keeping.desk(), last_opened(), opened.choices

    def save(about: About, uploads: int | None, every: int) -> Done:
        assert opened.draft
        had_aa_test = bool(opened.ready) and studies.was_run(opened, choices)
        kept = opened.draft.save(Store(), about, uploads, every)
        last.draft = None
        token = token_of(kept)
        desk.part(f"choices:{token}").update(choices)
        desk.part(f"edits:plan:{token}").update(desk.part(f"edits:plan:{opened.token}"))
        desk.part(f"save:{opened.token}").clear()
        link = {"experiment": kept.name}
        if had_aa_test:
            studies.carry_over(OpenExperiment(link=link, saved=kept), choices)
        return Done(f"Saved as {quoted(kept.name)}.", elements.MONITOR, link)

    return save


def housekeeping(opened: OpenExperiment) -> None:
    is_archived = opened.experiment.record.archived

    def archive(progress: Progress) -> None:
        actions.set_archived(Store(), opened.latest(), archived=not is_archived)

    with st.container(horizontal=True):
        _offer_export(opened)
        label = "Restore" if is_archived else "Archive"
        acting.button(label, f"archive:{opened.token}", archive, icon=":material/archive:")
        offer_to_delete(opened.experiment.name)


def _offer_export(opened: OpenExperiment) -> None:
    """It is made first, so that what it holds is said before it is passed on."""
    memo, name = keeping.desk().memo, f"export:{opened.token}"
    with st.popover("Export", icon=":material/output:", key=name), st.container(width=380):
        st.caption("One file, to import elsewhere. It has the rows and columns that the plan uses.")
        hint = "Other experiments and personal details in the same files would go with it."
        all_data = st.toggle("With every row and column", key=f"{name}:all", help=hint)

        def export(progress: Progress) -> None:
            latest = opened.latest()
            file, holds = transfer.exported(Store(), latest, all_data=all_data)
            holds += f" It was made at {timeline.now():%H:%M} UTC."
            memo.put("export", (name, all_data), (file, holds, latest.record.revision))

        made = memo.peek("export", (name, all_data))
        if made:
            file, holds, revision = made
            is_old = revision != opened.experiment.record.revision
            called = elements.file_name(opened.experiment.name, transfer.SUFFIX)
            elements.download("Download", file.path.read_bytes, called, "application/octet-stream")
            elements.soft(holds + " The experiment has changed since." * is_old)
        label = "Make it again" if made else "Make the export"
        acting.button(label, name, export, type="secondary" if made else "primary")


def offer_to_delete(name: str) -> None:
    last = last_opened()

    def delete(progress: Progress) -> Done:
        Store().delete(name)
        last.opened = None
        return Done(f"Deleted {quoted(name)}.", elements.EXPERIMENTS)

    with acting.popover("Delete", f"delete:{name}", icon=":material/delete:"):
        st.write(
            "This removes the experiment, its history and its copy of the data. It cannot be "
            "undone."
        )
        acting.button("Delete for good", f"delete:{name}", delete, type="primary")


def named_planned() -> PlannedExperiment | None:
    """The one that the address names, by today's name or an earlier one."""
    name = st.query_params.get("experiment")
    with elements.explained(stop=True):
        return Store().planned_as(Store().name_today(name)) if name else None


def planned_page(waiting: PlannedExperiment) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        elements.title(waiting.name, " · ".join(filter(None, [waiting.owner, waiting.hypothesis])))
        if access.may_edit():
            offer_to_edit(waiting, f"planned:{next(iter(waiting.was), waiting.name)}")
            offer_to_delete(waiting.name)
    elements.html(markup.banner(board.WAITING, board.fixed_sentence(waiting.settings), "open"))
    if access.may_edit():
        for record in Drafts().of_owner(access.visitor_id()):
            if record.joins in (waiting.name, *waiting.was):
                label = f"Go on with {elements.as_code(record.name)}, which you have not added yet"
                st.page_link(elements.NEW_ANALYSIS, label=label, query_params={"draft": record.id})
        intake.first_files("Its first data", waiting)
    live.keep_live([], lambda: Store().planned_as(waiting.name) != waiting)

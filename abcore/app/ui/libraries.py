"""Saving a draft's metrics as a library, and starting from one."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from abcore.app.ui import access, acting, elements, intake, keeping
from abcore.app.ui.acting import Done
from abcore.app.ui.forms.form import Form
from abcore.app.ui.forms.offered import Attempt
from abcore.config import values
from abcore.config.options import Declared, option
from abcore.config.plan import ResolvedPlan
from abcore.core.formatting import listing, quoted
from abcore.core.messages import InputError
from abcore.core.work import Progress
from abcore.experiments.draft import Draft
from abcore.experiments.experiment import Experiment
from abcore.experiments.libraries import EXAMPLE_LIBRARY, Libraries, as_toml, library_of
from abcore.report.definitions import measure_of

_NAMED = 4
_SAVE = "save-library"


@dataclass(frozen=True, kw_only=True)
class _Saving(Declared):
    name: str | None = option(values.text, "Name of the library", "")
    replacing: bool = option(values.flag, "Replace a library of that name", "", default=False)


def offer_libraries() -> None:
    """Offer each library as the start of a new analysis."""
    libraries = Libraries()
    st.subheader("Start from a library of metrics", anchor=False)
    with st.grid(3, min_column_width=240):
        for name in (*libraries.names(), EXAMPLE_LIBRARY):
            with st.container(border=True, height="stretch"), elements.explained():
                _card(libraries, name)


def _card(libraries: Libraries, name: str) -> None:
    with st.container(), elements.explained():
        elements.heading(name, "")
        known = ResolvedPlan.parse(libraries.read(name)).metrics
        elements.soft(listing((each.name or measure_of(each, "day") for each in known), _NAMED))
    with st.container(horizontal=True, vertical_alignment="center"):
        work = partial(_start_from, access.visitor_id(), name)
        acting.button("Start from it", f"library:{name}", work, icon=":material/play_arrow:")
        if name != EXAMPLE_LIBRARY:
            with st.popover("Delete", type="tertiary"):
                st.write("Experiments that were started from it keep their metrics.")
                acting.button(
                    "Delete it", f"library:{name}:delete", lambda _: libraries.delete(name)
                )


def _start_from(owner: str, name: str, progress: Progress) -> Done:
    draft = intake.new_draft(owner)
    _apply(draft, name, progress)
    return intake.shown_in_new_analysis(draft)


def _apply(draft: Draft, name: str, progress: Progress) -> None:
    intake.tables_of(draft).take_settings({"metrics": None} | Libraries().read(name))
    draft.sync()


def library_buttons(attempt: Attempt) -> None:
    """Offer to keep these metrics for later experiments, or to take those of a library."""
    libraries, draft = Libraries(), attempt.draft
    with acting.popover("Save as a library", _SAVE, icon=":material/bookmark_add:"):
        if attempt.experiment:
            _saving(libraries, attempt.experiment, draft)
        else:
            st.write("Metrics can be saved once the data can be read with them.")
    if names := libraries.names():
        with acting.popover("Use a library", "use-library", icon=":material/bookmarks:"):
            st.write("Its metrics take the place of these.")
            for name in names:
                work = partial(_apply, draft, name)
                acting.button(elements.as_code(name), "use-library", work, part=name)


def _saving(libraries: Libraries, experiment: Experiment, draft: Draft) -> None:
    library = library_of(
        experiment.analysis.plan, draft.plan(), is_example=draft.record.is_simulated
    )
    answers = keeping.desk().part(f"{_SAVE}:{draft.record.id}")

    def save(progress: Progress) -> Done:
        name, replacing = answers.get("name") or "", bool(answers.get("replacing"))
        try:
            saved = libraries.save(name, library, replacing=replacing)
        except InputError as error:
            raise InputError(error.said, option="name") from None
        answers.clear()
        return Done(f"Saved. New analysis now offers {quoted(saved)}.")

    st.write("The metrics and the tables are kept, without this experiment's own settings.")
    form = Form(_Saving.options(), _SAVE, answers, faults=acting.faults(_SAVE, answers))
    form.prose("name", hint="Such as Checkout")
    form.show("replacing")
    acting.button("Save the library", _SAVE, save, fields=form.options, type="primary")
    elements.download(
        "Or download it", partial(as_toml, library), "library.toml", "application/toml"
    )

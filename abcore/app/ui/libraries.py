"""Saving a draft's metrics as a library, and starting from one."""

from functools import partial

import streamlit as st

from abcore.app.ui import access, elements, intake
from abcore.app.ui.forms.offered import Attempt
from abcore.config.plan import ResolvedPlan
from abcore.core.formatting import listing, quoted
from abcore.experiments.draft import Draft
from abcore.experiments.experiment import Experiment
from abcore.experiments.libraries import EXAMPLE_LIBRARY, Libraries, as_toml, library_of
from abcore.experiments.store.drafts import Drafts
from abcore.report import markup
from abcore.report.definitions import measure_of

_NAMED = 4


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
        if st.button("Start from it", key=f"library:{name}", icon=":material/play_arrow:"):
            draft = Draft.new(Drafts(), access.visitor_id())
            _apply(draft, libraries, name)
            intake.go_to(draft)
        if name != EXAMPLE_LIBRARY:
            with st.popover("Delete", type="tertiary"):
                st.write("Experiments that were started from it keep their metrics.")
                st.button(
                    "Delete it", f"library:{name}:delete", on_click=libraries.delete, args=[name]
                )


def _apply(draft: Draft, libraries: Libraries, name: str) -> None:
    with st.spinner("Reading its tables"):
        intake.tables_of(draft).take_settings({"metrics": None} | libraries.read(name))
    draft.sync()


def library_buttons(attempt: Attempt) -> None:
    """Offer to keep these metrics for later experiments, or to take those of a library."""
    libraries, draft = Libraries(), attempt.draft
    with st.container(horizontal=True):
        with st.popover("Save as a library", icon=":material/bookmark_add:"):
            if attempt.experiment:
                _saving(libraries, attempt.experiment, draft)
            else:
                st.write("Metrics can be saved once the data can be read with them.")
        if names := libraries.names():
            with st.popover("Use a library", icon=":material/bookmarks:"), elements.explained():
                st.write("Its metrics take the place of these.")
                for name in names:
                    if st.button(elements.as_code(name), key=f"use-library:{name}"):
                        _apply(draft, libraries, name)
                        st.rerun()


def _saving(libraries: Libraries, experiment: Experiment, draft: Draft) -> None:
    library = library_of(
        experiment.analysis.plan, draft.plan(), is_example=draft.record.is_simulated
    )
    with st.form(f"library:{draft.record.id}", border=False):
        st.write("The metrics and the tables are kept, without this experiment's own settings.")
        name = st.text_input("Name of the library", placeholder="Such as Checkout")
        replacing = st.checkbox("Replace a library of that name")
        if st.form_submit_button("Save the library", type="primary"):
            with elements.explained():
                saved = libraries.save(name, library, replacing=replacing)
                elements.html(markup.news(f"Saved. New analysis now offers {quoted(saved)}."))
    elements.download(
        "Or download it", partial(as_toml, library), "library.toml", "application/toml"
    )

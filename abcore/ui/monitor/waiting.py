"""Monitor, for an experiment that has a plan and no data yet."""

import streamlit as st

from abcore.store.drafts import Drafts
from abcore.store.repository import Store
from abcore.store.waiting import Waiting
from abcore.ui import access, intake, live, parts
from abcore.ui.describing import offer_to_edit
from abcore.ui.monitor.record import offer_to_delete
from abcore.views import board, markup


def named_waiting() -> Waiting | None:
    """The one that the address names."""
    name = st.query_params.get("experiment")
    with parts.explained(stop=True):
        return Store().waiting_as(name) if name else None


def waiting_page(waiting: Waiting) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        parts.title(waiting.name, " · ".join(filter(None, [waiting.owner, waiting.hypothesis])))
        if access.may_edit():
            offer_to_edit(waiting)
            offer_to_delete(waiting.name)
    parts.html(markup.banner(board.WAITING, board.fixed_sentence(waiting.settings), "open"))
    if access.may_edit():
        for record in Drafts().of_owner(access.visitor_id()):
            if record.joins == waiting.name:
                label = f"Go on with {parts.as_code(record.name)}, which you have not added yet"
                st.page_link(parts.NEW_ANALYSIS, label=label, query_params={"draft": record.id})
        with parts.explained():
            if files := intake.uploaded("Its first event log", f"first:{waiting.name}"):
                intake.start_with(files, waiting)
            if st.button("Several tables, or a database", icon=":material/database:"):
                intake.start_with([], waiting)
    live.keep_live([], lambda: Store().waiting_as(waiting.name) != waiting)

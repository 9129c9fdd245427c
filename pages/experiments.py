"""The home page: a board of the saved experiments, those needing action first."""

import streamlit as st

from abcore.app import board as view
from abcore.app.ui import access, cards, elements, intake, live
from abcore.app.ui.open_experiment import offer_examples
from abcore.app.ui.saving import offer_to_delete
from abcore.core.formatting import quoted
from abcore.core.messages import refusal
from abcore.experiments import transfer
from abcore.experiments.record import About
from abcore.experiments.saved import Board, load_board
from abcore.experiments.store.repository import Store
from abcore.report import markup


def offer_import() -> None:
    with st.popover("Import", icon=":material/input:"), st.form("import", border=False):
        upload = st.file_uploader("An exported experiment")
        name = st.text_input("Under another name", placeholder="Keep its own")
        if st.form_submit_button("Import it"):
            with elements.explained():
                if not upload:
                    raise refusal("no_file_chosen")
                record = transfer.import_experiment(
                    Store(), intake.kept_upload(upload), name or None
                )
                intake.release_upload(upload)
                elements.tell_next(f"Imported {quoted(record.name)}.")
                st.rerun()


def offer_upload() -> None:
    with elements.explained():
        if files := intake.uploaded("Upload an event log", "first"):
            intake.start_with(files)
    st.caption(
        "A row for each event, with a user, an arm, a time and a value: CSV, Excel, Parquet or "
        "JSON Lines. Columns are guessed."
    )


def filtered(board: Board) -> tuple[Board, bool]:
    """What the visitor asked to see, and whether as a table. The address keeps both."""
    every = [*(card.record for card in board.cards), *board.waiting]
    all_tags = view.distinct(tag for each in every for tag in each.tags)
    owners = view.distinct(each.owner for each in every if each.owner)
    tags: list[str] = []
    owner = None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input("Search", icon=":material/search:", **elements.in_address("search"))
        if all_tags:
            tags = st.multiselect(
                "Tags", all_tags, placeholder="Any", **elements.in_address("tags")
            )
        if owners:
            owner = st.selectbox(
                "Owner", owners, None, placeholder="Anyone", **elements.in_address("owner")
            )
        layout = st.segmented_control(
            "View",
            ["Cards", "Table"],
            default="Cards",
            required=True,
            **elements.in_address("view"),
        )

    def is_wanted(about: About, *more: str) -> bool:
        return view.has_labels(about, tags, owner) and view.matches(about, search, *more)

    wanted = Board(
        cards=[card for card in board.cards if is_wanted(card.record, card.metric, card.reason)],
        waiting=[each for each in board.waiting if is_wanted(each, view.WAITING)],
        faults={},
    )
    return wanted, layout == "Table"


def show(board: Board, *, as_table: bool) -> None:
    if figures := view.tally(board.cards):
        with st.expander(view.tally_line(figures)):
            elements.html(markup.tiles(figures))
    if not (board.cards or board.waiting):
        st.caption("No experiment matches.")
    elif as_table:
        cards.table(board.cards, board.waiting)
    else:
        cards.groups(board.current, board.waiting)
        if archived := [card for card in board.cards if card.record.archived]:
            with st.expander(f"Archived ({len(archived)})"):
                cards.grid(archived, "archived")


elements.begin()
with st.container(), elements.explained(stop=True), elements.progress() as progress:
    version = Store().version()
    board = load_board(Store(), progress)
has_any = bool(board.cards or board.waiting)

with st.container(horizontal=True, vertical_alignment="center"):
    if has_any:
        elements.title("Experiments", view.attention_line(board.current))
    else:
        promise = "Live bands and a verdict for an A/B test, valid however often you check."
        elements.title("Stop or continue?", promise)
    if access.may_edit():
        offer_import()
        if has_any and st.button("New analysis", type="primary", icon=":material/upload:"):
            intake.start_afresh()

for name, fault in board.faults.items():
    elements.problem(fault)
    if access.may_edit():
        offer_to_delete(name)

if has_any:
    wanted, as_table = filtered(board)
    show(wanted, as_table=as_table)
if not (board.current or board.waiting):
    if access.may_edit():
        offer_upload()
    else:
        st.caption("No experiment is running.")
    offer_examples()
live.keep_live(board.current, lambda: Store().version() != version)

"""The home page: a board of the saved experiments, those needing action first."""

from functools import partial
from typing import Any

import streamlit as st

from abcore.app import board as view
from abcore.app.ui import access, acting, cards, elements, intake, keeping, live, page, session
from abcore.app.ui.acting import Done
from abcore.app.ui.describing import Description
from abcore.app.ui.forms.form import Form
from abcore.app.ui.open_experiment import offer_examples
from abcore.app.ui.saving import offer_to_delete
from abcore.app.ui.uploads import uploaded
from abcore.core.formatting import quoted
from abcore.core.messages import refusal
from abcore.core.work import Progress
from abcore.experiments import transfer
from abcore.experiments.record import About
from abcore.experiments.saved import Board, load_board
from abcore.experiments.store.repository import Store
from abcore.report import markup

VIEWS = ("Cards", "Table")
EXPORTS = "A file that “Export” made, in an experiment's “Data and history”."


def offer_import() -> None:
    desk, name = keeping.desk(), "import"
    answers = desk.part(f"{name}:answers")

    def work(progress: Progress) -> Done:
        if not (files := desk.held(name)):
            raise refusal("no_file_chosen")
        record = transfer.import_experiment(Store(), files[0], answers.get("name"))
        desk.let_go(name, files)
        answers.clear()
        return Done(f"Imported {quoted(record.name)}.")

    with acting.popover("Import", name, icon=":material/input:"), st.container(width=380):
        with elements.explained():
            if arrived := uploaded("An exported experiment", name, several=False, help=EXPORTS):
                desk.let_go(name, desk.held(name))
                desk.hold(name, arrived)
                st.rerun()
        elements.soft(", ".join(file.name for file in desk.held(name)))
        form = Form(Description.options(), name, answers, faults=acting.faults(name, answers))
        form.prose("name", hint="Keep its own")
        acting.button("Import it", name, work, fields=["name"], type="primary")


def asked_for() -> dict[str, Any]:
    """An address that has a search sets it. Otherwise it is as the visitor left it."""
    asked: dict[str, Any] = session.kept("board", {"tags": []})
    arrival, query = session.while_here("arrival", {"is_new": True}), st.query_params
    if arrival.pop("is_new", False) and query.keys() & {"search", "tags", "owner", "view"}:
        asked.clear()
        asked.update(query.to_dict(), tags=query.get_all("tags"))
    return asked


def filtered(board: Board) -> tuple[Board, bool]:
    """What the visitor asked to see, and whether as a table. The address keeps both."""
    every = [*(card.record for card in board.cards), *board.waiting]
    all_tags = view.distinct(tag for each in every for tag in each.tags)
    owners = view.distinct(each.owner for each in every if each.owner)
    asked = asked_for()
    asked["tags"] = [each for each in asked["tags"] if each in all_tags]
    kept = partial(keeping.chosen, asked, key="board")
    tags: list[str] = []
    owner = None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input("Search", icon=":material/search:", **kept("search", first=""))
        if all_tags:
            tags = st.multiselect("Tags", all_tags, placeholder="Any", **kept("tags", first=[]))
        if owners:
            bound = kept("owner", first=None, among=owners)
            owner = st.selectbox("Owner", owners, None, placeholder="Anyone", **bound)
        bound = kept("view", first=VIEWS[0], among=VIEWS)
        layout = st.segmented_control("View", VIEWS, required=True, **bound)
    single = {"search": search, "owner": owner, "view": layout if layout != VIEWS[0] else None}
    query = {name: [value] if value else [] for name, value in single.items()}
    elements.put_in_address("board", query | {"tags": tags})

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
        as_csv = partial(view.as_csv, board.cards, board.waiting)
        elements.download("Download as CSV", as_csv, "experiments.csv", "text/csv")
    else:
        cards.groups(board.current, board.waiting)
        if archived := [card for card in board.cards if card.record.archived]:
            with st.expander(f"Archived ({len(archived)})"):
                cards.grid(archived, "archived")


page.begin()
with st.container(), elements.explained(stop=True), elements.progress() as progress:
    version = Store().version()
    board = load_board(Store(), progress)
has_any = bool(board.cards or board.waiting)

with st.container(horizontal=True, vertical_alignment="center"):
    if has_any:
        elements.title("Experiments", view.attention_line(board.current))
    else:
        promise = (
            "Live confidence bands and a verdict for an A/B test, valid however often you check."
        )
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
        intake.first_files("Upload your data")
    else:
        st.caption("No experiment is running.")
    offer_examples()
live.keep_live(board.current, lambda: Store().version() != version)

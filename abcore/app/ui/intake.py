"""A draft's files: taking them in, asking what a later one is, listing them, and removing them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import streamlit as st

from abcore.app.ui import access, acting, elements, keeping, session
from abcore.app.ui.acting import Done
from abcore.app.ui.keeping import chosen
from abcore.app.ui.open_experiment import last_opened, open_by_draft_id, show_as_open
from abcore.app.ui.uploads import uploaded
from abcore.config.tables import ASSIGNMENTS
from abcore.core.formatting import counted, listing, quoted
from abcore.core.messages import refusal, say
from abcore.core.work import Progress
from abcore.experiments.draft import Draft
from abcore.experiments.draft_tables import DraftTables
from abcore.experiments.dropping import Dropping, Purpose
from abcore.experiments.store.drafts import DAYS_KEPT, MOST_FOR_AN_OWNER, DraftRecord, Drafts
from abcore.experiments.store.repository import PlannedExperiment
from abcore.ingest.sources.database import database_in
from abcore.ingest.sources.files import File
from abcore.report import markup

_FEW_FILES = 4
_PURPOSES = {
    Purpose.MORE_ROWS: "More rows of this experiment",
    Purpose.REPLACEMENT: "A better file for this plan",
    Purpose.ANOTHER_TABLE: "Another table of this experiment",
}


def open_draft() -> Draft | None:
    """The one that the address names, or else the one last worked on."""
    held = last_opened().draft
    if not (id := st.query_params.get("draft") or (held and held.record.id)):
        return None
    opened = open_by_draft_id(id)
    if opened.saved:
        if "draft" in st.query_params:
            st.switch_page(elements.MONITOR, query_params=opened.link)
        return None
    show_as_open(opened)
    return opened.draft


def new_draft(owner: str, waiting: PlannedExperiment | None = None) -> Draft:
    """`waiting` is the planned experiment whose first data it is to hold."""
    draft = Draft.new(Drafts(), owner)
    if waiting:
        draft.record.joins = waiting.name
        draft.answers.update(waiting.settings)
    return draft


def tables_of(draft: Draft) -> DraftTables:
    return DraftTables(draft, may_query=not access.is_shared())


def shown_in_new_analysis(draft: Draft, news: str = "") -> Done:
    draft.sync()
    return Done(news, elements.NEW_ANALYSIS, {"draft": draft.record.id})


def start_afresh() -> NoReturn:
    last = last_opened()
    last.draft = None
    if last.opened and last.opened.draft:
        last.opened = None
    st.switch_page(elements.NEW_ANALYSIS, query_params={})


def _dropped(draft: Draft, files: Sequence[File]) -> Done:
    repeats = Dropping(tables_of(draft)).take(files)
    news = say("already_there", files=[file.name for file in repeats]) if repeats else ""
    return shown_in_new_analysis(draft, str(news))


def _drop_zone(label: str, name: str, draft_for: Callable[[], Draft]) -> None:
    with elements.explained():
        if files := uploaded(label, name):
            acting.ask_for(name, lambda _: _dropped(draft_for(), files))
            st.rerun()


def first_files(label: str, waiting: PlannedExperiment | None = None) -> None:
    """Offer each way to begin a draft: files, a database, or a path."""
    begin = partial(new_draft, access.visitor_id(), waiting)

    def from_a_database(progress: Progress) -> Done:
        tables = tables_of(begin())
        tables.begin()
        return shown_in_new_analysis(tables.draft)

    _drop_zone(label, "first files", begin)
    st.caption(
        "Drop one file or many: an event log, or exposures, orders and users together. Each "
        "table's role and columns are guessed, and can be corrected."
    )
    acting.button("From a database", "database", from_a_database, icon=":material/database:")
    if not access.is_shared():
        with st.expander("Or a path on this computer"):
            _path_fields("first path", {}, begin)


def offer_drafts() -> None:
    drafts = Drafts().of_owner(access.visitor_id())
    if drafts:
        st.subheader("Go on with a draft", anchor=False)
        st.caption(
            f"Your latest {MOST_FOR_AN_OWNER} drafts are kept, each for {DAYS_KEPT} days after it "
            "was last opened."
        )
    for record in drafts:
        with st.container(horizontal=True, vertical_alignment="center", width=640):
            elements.soft(f"{record.name} · from {record.taken_at:%Y-%m-%d %H:%M} UTC")
            st.page_link(elements.NEW_ANALYSIS, label="Open", query_params={"draft": record.id})
            work = partial(_discard, record)
            acting.button("Discard", f"discard:{record.id}", work, type="tertiary")


def _discard(record: DraftRecord, progress: Progress) -> Done:
    mark = partial(Drafts().set_discarded, record.id)
    mark(is_discarded=True)
    return Done(f"Discarded {quoted(record.name)}.", undo=partial(mark, is_discarded=False))


def more_files(draft: Draft) -> None:
    record = draft.record
    _drop_zone("More files" if record.tables else "Files", f"files:{record.id}", lambda: draft)
    if record.pending:
        _ask_what_for(draft)


def files_of_a_log(draft: Draft) -> None:
    record = draft.record
    if len(record.tables) > _FEW_FILES:
        with st.expander(counted(len(record.tables), "file")):
            listed(draft, None)
    else:
        listed(draft, None)
    if record.path and not access.is_shared():
        shown = {
            "path": record.path,
            "assignments": record.assignments_path,
            "follow": bool(record.follow),
        }
        with st.expander("Path on this computer" + ", updated automatically" * bool(record.follow)):
            _path_fields(f"path:{record.id}", shown, lambda: draft)


def listed(draft: Draft, table: str | None) -> None:
    """List the files of one table, or else all those of a log."""
    for file in draft.record.files_of(table) if table else draft.record.tables:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False, width=640):
            role = " (the assignments)" * (not table and file.table == ASSIGNMENTS)
            st.text(file.name + role, width="stretch")
            if not table or len(draft.record.files_of(table)) > 1:
                remove = partial(draft.remove, file.stored)
                st.button("Remove", f"remove:{file.stored}", on_click=remove, type="tertiary")
    if table:
        remove = partial(tables_of(draft).remove, table)
        st.button("Remove this table", f"remove:{table}", on_click=remove, icon=":material/close:")


def _ask_what_for(draft: Draft) -> None:
    dropping, name = Dropping(tables_of(draft)), f"pending:{draft.record.id}"
    owner, names = access.visitor_id(), [each.name for each in draft.record.pending]

    def settle(purpose: Purpose, progress: Progress) -> None:
        dropping.settle(purpose)

    def start_another(progress: Progress) -> Done:
        done = _dropped(new_draft(owner), [each.copy() for each in dropping.pending])
        dropping.forget_pending()
        return done

    with st.container(border=True):
        asked = f"What {'are' if names[1:] else 'is'} {listing(names, most=3)}?"
        elements.html(markup.banner("One question", asked, "open", small=True))
        with st.container(horizontal=True):
            for purpose in session.remembered(name, list(draft.record.files), dropping.purposes):
                acting.button(_PURPOSES[purpose], name, partial(settle, purpose), part=purpose.name)
            acting.button("Another experiment", name, start_another, part="another")
            st.button("Cancel", on_click=dropping.forget_pending, type="tertiary")


def _path_fields(name: str, shown: Mapping[str, Any], draft_for: Callable[[], Draft]) -> None:
    """Paths may be pasted with their quotes, as Windows copies them."""
    typed = keeping.desk().part(name)

    def read(progress: Progress) -> Done:
        given = {**shown, **typed}
        path, assignments = (
            given.get(each, "").strip().strip('"') for each in ("path", "assignments")
        )
        if access.is_shared() or not path:
            raise refusal("no_paths" if path else "no_path_given")
        tables = tables_of(draft_for())
        if database_in(File(path, Path(path).expanduser())):
            tables.begin()
            tables.take_path(path)
        else:
            tables.draft.take_path(path, assignments, follow=bool(given.get("follow")))
        typed.clear()
        return shown_in_new_analysis(tables.draft)

    def field(part: str, blank: object) -> dict[str, Any]:
        return chosen(typed, part, name, shown.get(part, blank))

    left, right = st.columns(2)
    hint = "For files over 2 GB, and for one that grows."
    left.text_input("Path of a file or folder", help=hint, **field("path", ""))
    right.text_input("Path of the assignments, if any", **field("assignments", ""))
    label = "Update automatically once saved: pick up new rows and files"
    st.checkbox(label, **field("follow", blank=False))
    acting.button("Read it", name, read)

"""The one way in which a button changes something, so that it is safe to click twice.

A press only asks for its work. That is done at the start of the next run, before anything is drawn,
and is done once for each time that the button was shown. A second click may cut a run short: the
work then either had not been committed and starts again, or had been and is not repeated. The
browser holds most second clicks back in any case, in `careful_input.js`.
"""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st

from abcore.app.ui import access, elements, session
from abcore.core.authors import made_by
from abcore.core.messages import EXPLAINED, InputError, Message, explanation
from abcore.core.work import Progress
from abcore.experiments.store.repository import ChangedMeanwhileError
from abcore.report import markup

_TRIES = 3
"""Work is tried again, on the latest state, if someone else saved in the same moment."""


@dataclass(frozen=True)
class Done:
    news: str = ""
    page: str | None = None
    """The visitor is taken to this page, with `link` as its query."""
    link: Mapping[str, str] = field(default_factory=dict)
    undo: Callable[[], None] | None = None


Work = Callable[[Progress], Done | None]
"""It loads what it changes afresh, and once it has committed, it makes no call to Streamlit."""


@dataclass(frozen=True)
class _Press:
    name: str
    work: Work
    fields: Collection[str]


@dataclass
class _Fault:
    field: str
    said: Message
    answers: str | None = None
    """The fault stands while the form's answers are these."""


@dataclass
class _Actions:
    lock: threading.Lock = field(default_factory=threading.Lock)
    due: list[_Press] = field(default_factory=list)
    turns: Counter[str] = field(default_factory=Counter)
    successes: Counter[str] = field(default_factory=Counter)
    faults: dict[str, _Fault] = field(default_factory=dict)
    outcome: Done | Message | None = None
    """This is told until the next action, or until the visitor leaves the page."""
    told_on: str | None = None
    serial: int = 0

    def press(self, press: _Press, turn: int) -> None:
        if turn == self.turns[press.name]:
            self.turns[press.name] += 1
            self.due.append(press)

    def end_with(self, outcome: Done | Message | None) -> None:
        self.outcome, self.told_on, self.serial = outcome, None, self.serial + 1

    def perform(self, press: _Press, progress: Progress) -> None:
        self.faults.pop(press.name, None)
        try:
            access.require_editing()
            with made_by(access.visitor_name()):
                self.end_with(_tried(press.work, progress))
            self.successes[press.name] += 1
        except EXPLAINED as error:
            if isinstance(error, InputError) and error.option in press.fields:
                self.faults[press.name] = _Fault(str(error.option), error.said)
                self.end_with(None)
            else:
                self.end_with(explanation(error))


def _tried(work: Work, progress: Progress) -> Done | None:
    for _ in range(_TRIES - 1):
        try:
            return work(progress)
        except ChangedMeanwhileError:
            continue
    return work(progress)


def _actions() -> _Actions:
    return session.kept("actions", _Actions())


def button(
    label: str, name: str, work: Work, *, fields: Collection[str] = (), part: str = "", **style: Any
) -> None:
    """Draw a button that changes something. An error about one of the `fields` goes to `faults`.

    Buttons of one name are alternatives, of which only the first that is pressed counts. Their
    `part` tells them apart.
    """
    actions = _actions()
    turn = actions.turns[name]
    asked = (_Press(name, work, fields), turn)
    st.button(
        label, key=f"action-{name}:{part}:{turn}", on_click=actions.press, args=asked, **style
    )
    if actions.due:  # Only a fragment is running, and work is done at the start of a whole page.
        st.rerun()


def ask_for(name: str, work: Work) -> None:
    """Have some work done from a widget's callback."""
    actions = _actions()
    actions.press(_Press(name, work, ()), actions.turns[name])


def faults(name: str, answers: object) -> dict[str, Message]:
    """Give the last press's error by its field, until the answers change."""
    if not (fault := _actions().faults.get(name)):
        return {}
    fault.answers = fault.answers or repr(answers)
    return {fault.field: fault.said} if fault.answers == repr(answers) else {}


def popover(label: str, name: str, **style: Any) -> Any:
    """Make a popover that closes once the action of this name has succeeded."""
    return st.popover(label, key=f"popover:{name}:{_actions().successes[name]}", **style)


def tell(news: str) -> None:
    """Say what was just done. It is shown once the page has run again."""
    _actions().end_with(Done(news))


def carry_out() -> None:
    """Do the work that was asked for, and say how it went."""
    actions = _actions()
    with st.container(key="notice-working"), elements.progress() as progress, actions.lock:
        while actions.due:
            progress(0, "Working")
            try:
                actions.perform(actions.due[0], progress)
            except Exception:
                actions.due.clear()
                raise
            del actions.due[0]
    if isinstance(done := actions.outcome, Done) and done.page:
        actions.outcome = replace(done, page=None)
        st.switch_page(done.page, query_params=dict(done.link))
    actions.told_on = actions.told_on or session.current().page
    if actions.told_on != session.current().page:
        actions.outcome = None
    _tell(actions)


def _tell(actions: _Actions) -> None:
    outcome = actions.outcome
    is_lasting = isinstance(outcome, Message) or bool(outcome and outcome.undo)
    key = f"notice-{'lasting' if is_lasting else 'passing'}-{actions.serial}"
    with st.container(key=key, horizontal=True, vertical_alignment="center", wrap=False):
        if isinstance(outcome, Message):
            elements.problem(outcome)
        elif outcome and outcome.news:
            elements.html(markup.news(outcome.news))
        if isinstance(outcome, Done) and (undo := outcome.undo):
            button("Undo", "undo", lambda _: undo(), icon=":material/undo:")
        if is_lasting:
            st.button("Dismiss", on_click=actions.end_with, args=[None], type="tertiary")

"""What every page begins with."""

from pathlib import Path

from abcore.app.ui import access, acting, elements
from abcore.report import markup

_SCRIPTS = "\n".join(
    Path(__file__).with_name(name).read_text(encoding="utf-8")
    for name in ("keep_zoom.js", "careful_input.js")
)


def begin(*, edits: bool = False) -> None:
    """Every page starts here, so that none is open without a login, however it was reached."""
    access.require_login()
    elements.html(markup.render("page_style.html"))
    elements.script("page", _SCRIPTS, once=True)
    elements.script("login", access.login_script())
    acting.carry_out()
    if edits:
        with elements.explained(stop=True):
            access.require_editing()

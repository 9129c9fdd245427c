"""Ways to work the pages in Streamlit's AppTest."""

import html
import re
from dataclasses import replace

import pandas as pd
from streamlit.testing.v1 import AppTest

from tests.support.logs import ROOT

PAGES = sorted(path.stem for path in (ROOT / "pages").glob("*.py"))


def visit(page, app=None, **query):
    app = app or AppTest.from_file(ROOT / "app.py", default_timeout=120).run()
    app.switch_page(f"pages/{page}.py")
    app.query_params.update(query)
    return run(app)


def run(element):
    app = element.run()
    assert not app.exception, app.exception[0].stack_trace
    return app


def _bodies(app):
    bodies = (each.proto.body for each in app.get("html"))
    return [body for body in bodies if not body.startswith(("<style>", "<script>"))]


def _text(body):
    return html.unescape(re.sub(r"<[^>]+>", " ", body)).strip()


def words(app):
    return " ".join(map(_text, _bodies(app))).strip()


def problems(app):
    """The errors that the page shows."""
    return [_text(body) for body in _bodies(app) if "ab-problem" in body]


def subject_of(app):
    opened = app.session_state["session"].kept["last opened"].opened
    return opened if opened.saved else replace(opened, ready=opened.draft.experiment())


def widget(app, kind, label):
    return next(each for each in getattr(app, kind) if each.label.startswith(label))


def press(app, label):
    return run(widget(app, "button", label).click())


def with_settings(app):
    return press(app, "Settings")


def changed(app, kind, label, value):
    """Set one of Monitor's settings, and apply that."""
    run(widget(with_settings(app), kind, label).set_value(value))
    return press(app, "Change the plan")


def uploaded(content, name="log.csv"):
    return dropped(visit("new_analysis"), {name: content})


def dropped(app, files):
    listed = [
        (
            name,
            own.to_csv(index=False).encode() if isinstance(own, pd.DataFrame) else own,
            "text/csv",
        )
        for name, own in files.items()
    ]
    return visit("new_analysis", run(app.file_uploader[0].set_value(listed)))


def monitored(content):
    return visit("monitor", press(uploaded(content), "See the verdict"))


def tabs_of(app, key):
    for label in [tab.label for tab in app.tabs]:
        app.session_state[key] = label
        yield label, run(app)

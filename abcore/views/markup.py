"""HTML for the pages and the report alike. The templates escape all text, so it stays text."""

from collections.abc import Iterable, Sequence

import jinja2
from markupsafe import Markup

from abcore.analysis.judged import Analysis
from abcore.messages import Message, Note
from abcore.views import colours
from abcore.views.bars import bars_of
from abcore.views.comparisons import adjustment, comparisons
from abcore.views.naming import standing_title
from abcore.views.options import as_title
from abcore.views.prospects import Figure, progress_of
from abcore.views.rows import Row
from abcore.views.verdict import tone_of, verdict_of

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("abcore.views"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["colours"] = colours
_TEMPLATES.filters["worded"] = lambda message: message.worded(as_title)


def render(template: str, /, **context: object) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(context))


def _part(macro: str, *arguments: object) -> Markup:
    return Markup(getattr(_TEMPLATES.get_template("parts.html").module, macro)(*arguments))


def title(text: str, below: str = "") -> Markup:
    return _part("title", text, below)


def heading(text: str, below: str) -> Markup:
    return _part("heading", text, below)


def soft(text: str) -> Markup:
    return _part("soft", text)


def banner(
    headline: str,
    reason: str,
    tone: str,
    footnote: str = "",
    *,
    small: bool = False,
    method: str = "",
) -> Markup:
    """`method` is one click away, behind the footnote."""
    return _part("banner", headline, reason, tone, footnote, small, method)


def verdict_banner(
    analysis: Analysis, footnote: str = "", *, small: bool = False, method: str = ""
) -> Markup:
    verdict = verdict_of(analysis)
    tone = tone_of(verdict)
    return banner(verdict.headline, verdict.reason, tone, footnote, small=small, method=method)


def tiles(figures: Sequence[Figure]) -> Markup:
    return _part("tiles", figures)


def reading(sentence: str) -> Markup:
    return _part("reading", sentence)


def news(text: str) -> Markup:
    return _part("news", text)


def field_problem(message: Message) -> Markup:
    return _part("field_problem", message.worded(as_title))


def notes(remarks: Iterable[Note]) -> Markup:
    return _part("notes", list(remarks))


def problem(message: Message) -> Markup:
    return _part("problem", message)


def table(rows: Sequence[Row]) -> Markup:
    return _part("table", rows)


def scorecard(analysis: Analysis) -> Markup:
    found = comparisons(analysis)
    return render(
        "scorecard.html",
        title=standing_title(analysis),
        comparisons=found,
        bars=bars_of(found),
        adjustment=adjustment(analysis),
        names_metrics=len(analysis.metrics) > 1 or bool(analysis.plan.primary.name),
    )


def progress(analysis: Analysis) -> Markup:
    said, share = progress_of(analysis)
    return soft(said) if share is None else _part("progress", said, share)

"""HTML and small images for the pages and the report. The templates escape all text."""

import base64
from collections.abc import Iterable, Sequence

import jinja2
import numpy as np
from markupsafe import Markup

from abcore.analysis.checklist import Checked
from abcore.analysis.evaluation import Analysis
from abcore.core.messages import Message, Note
from abcore.report import palette
from abcore.report.comparisons import adjustment, axis_of, bars_of, comparisons
from abcore.report.diagnostics import STATUS_TONES, STATUS_WORDS, soundness_of
from abcore.report.naming import Row, has_lift, standing_title
from abcore.report.options import as_title
from abcore.report.palette import settled_range
from abcore.report.prospects import Figure, progress_of, users_of
from abcore.report.tables import evidence_rows
from abcore.report.verdict import tone_of, verdict_of

_MOST_ROWS = 12
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("abcore.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["colours"] = palette
_TEMPLATES.filters["worded"] = lambda message: message.worded(as_title)


def render(template: str, /, **context: object) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(context))


def _part(macro: str, *arguments: object) -> Markup:
    return Markup(getattr(_TEMPLATES.get_template("parts.html").module, macro)(*arguments))


def title(text: str, below: str = "", *, is_brief: bool = False) -> Markup:
    """With `is_brief`, a long text below is cut to one line, and opens on a click."""
    return _part("title", text, below, is_brief)


def decision(text: str, shipped: str | None) -> Markup:
    return _part("decision", text, shipped)


def strip(analysis: Analysis, freshness: str) -> Markup:
    """Show how far along an experiment is, and whether its data are fresh and sound."""
    progress, share = progress_of(analysis)
    timeline = analysis.timeline
    until = (
        "" if timeline.is_single_look else f"Its rows go up to {timeline.spoken(timeline.count)}"
    )
    soundness = soundness_of(analysis)
    return _part("strip", progress, share, users_of(analysis), freshness, until, soundness)


def heading(text: str, below: str) -> Markup:
    return _part("heading", text, below)


def metric_card(name: str, role: str, sentence: str, preview: str) -> Markup:
    return _part("metric_card", name, role, sentence, preview)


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


def checks(found: Sequence[Checked]) -> Markup:
    return _part("checks", found, STATUS_WORDS, STATUS_TONES)


def scorecard(
    analysis: Analysis, arm: int | None = None, *, is_open: bool = False, with_evidence: bool = True
) -> Markup:
    """The p-values and the like are one click away, unless it `is_open`.

    In a long one, so are the further metrics of all arms but this.
    """
    found = comparisons(analysis)
    rows = list(zip(found, bars_of(found), strict=True))
    further = rows[len(analysis.primary.bands) :] if len(rows) > _MOST_ROWS else []
    folded = [row for row in further if arm is not None and row[0].arm != analysis.arms[arm]]
    return render(
        "scorecard.html",
        title=standing_title(analysis),
        control=analysis.arms[analysis.control],
        rows=[row for row in rows if row not in folded],
        folded=folded,
        axis=axis_of(found),
        evidence=evidence_rows(analysis, with_difference=True) if with_evidence else [],
        is_open=is_open,
        adjustment=adjustment(analysis),
        names_metrics=len(analysis.metrics) > 1 or bool(analysis.plan.primary.name),
    )


def notebook_cell(analysis: Analysis) -> Markup:
    """Show the verdict, its warnings and the scorecard, with styles of their own and no script."""
    shown = [note for note in analysis.notes if note.is_warning or note.code == "simulated"]
    parts = [verdict_banner(analysis, small=True), notes(shown), scorecard(analysis)]
    return render("notebook.html", parts=parts)


def progress(analysis: Analysis) -> Markup:
    said, share = progress_of(analysis)
    said += f" · {users_of(analysis)}"
    return soft(said) if share is None else _part("progress", said, share)


_WIDTH, _HEIGHT = 300, 64


def sparkline(analysis: Analysis, arm: int) -> str:
    """Draw a card's small chart, as the data URL of an image that needs no script."""
    svg = render("sparkline.svg", width=_WIDTH, height=_HEIGHT, lines=_lines(analysis, arm))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.strip().encode()).decode()


def _lines(analysis: Analysis, arm: int) -> dict[str, list[str]]:
    """The points of each line; none if there is no band yet."""
    band, now = analysis.primary.bands[arm], analysis.current
    figures = np.stack(band.figures(as_lift=has_lift(band, now)))[:, :now]
    figures = figures[:, np.isfinite(figures[1])]
    span = settled_range(*figures, always=[0])
    if not span:
        return {}
    if figures.shape[1] == 1:
        figures = figures.repeat(2, axis=1)
    estimate, low, high = figures
    xs = np.linspace(0, _WIDTH, len(estimate))
    lines = {}
    for name, values in {"estimate": estimate, "low": low, "high": high, "zero": 0 * xs}.items():
        ys = _HEIGHT * (span[1] - values) / (span[1] - span[0])
        lines[name] = [f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True)]
    return lines

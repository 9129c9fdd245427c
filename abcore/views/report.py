"""One HTML file that holds the whole result, opens offline and prints well."""

from collections.abc import Sequence
from html import escape
from typing import Any

from plotly.offline import get_plotlyjs

from abcore.analysis.judged import Analysis
from abcore.notes import Note
from abcore.views import detail_charts, markup, tables
from abcore.views.band_chart import band_chart
from abcore.views.verdict import guarantee_of, tone_of, verdict_of

_PAGE_CSS = """
body{font:15px/1.45 system-ui,sans-serif;color:#1b2333;background:#fff;max-width:720px;margin:2rem auto;padding:0 1rem;
  print-color-adjust:exact;-webkit-print-color-adjust:exact}
.ab-table{font-size:.85rem} td[data-name^=When],td[data-name=Count]{white-space:nowrap}
h2{font-size:1.1rem;margin:1.4rem 0 .3rem} section{break-inside:avoid;margin:1rem 0}
@media print{body{margin:0;font-size:12px} .ab-scroll{overflow:visible}}"""
# The file may be opened anywhere, and must never call out.
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_MOST_CHARTS = 12


def _chart(figure: Any) -> str:
    figure.update_layout(template="plotly_white", font={"family": "system-ui, sans-serif"})
    return str(figure.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False}))


def report_html(
    analysis: Analysis,
    name: str,
    *,
    about: str = "",
    notes: Sequence[Note] = (),
    history: Sequence[tables.Row] = (),
    checked: str = "",
) -> str:
    """The keywords add what the analysis does not know: a saved experiment's record, and the HTML of a check."""
    verdict, remarks, arm = verdict_of(analysis), (*notes, *analysis.notes), analysis.leading_arm
    charts = [
        (scored, each) for scored in analysis.metrics for each in sorted(scored.bands, key=lambda other: other != arm)
    ]
    sections = [
        ("", markup.banner(verdict.headline, verdict.reason, tone_of(verdict))),
        ("", markup.notes(note for note in remarks if note.level != "info" or note.code == "simulated")),
        ("", markup.scorecard(analysis) + "<br>" + markup.progress(analysis)),
        *(
            (
                f"{analysis.arms[each]}: {tables.title_of(analysis, scored)}",
                _chart(band_chart(analysis, each, scored=scored).figure()),
            )
            for scored, each in charts[:_MOST_CHARTS]
        ),
    ]
    if analysis.measured.segments:
        forest = _chart(detail_charts.segments_chart(analysis, arm))
        sections.append(
            (f"By {analysis.options.by} (exploratory)", forest + markup.table(tables.segment_rows(analysis)))
        )
    if (ages := detail_charts.age_chart(analysis, arm)) is not None:
        sections.append(("By time since entry (exploratory)", _chart(ages)))
    sections += [
        (
            "Method",
            f"<p>{escape(guarantee_of(analysis))}</p>" + markup.notes(note for note in remarks if note.level == "info"),
        ),
        ("Plan", markup.table(tables.plan_rows(analysis))),
        ("Check on these data", checked),
        ("History", markup.table(history)),
        (
            "Rows",
            markup.soft(", ".join(analysis.measured.account.files[:20]))
            + markup.table(tables.account_rows(analysis.measured.account)),
        ),
    ]
    body = "".join(
        f"<section>{f'<h2>{escape(title)}</h2>' if title else ''}{content}</section>"
        for title, content in sections
        if content
    )
    made = markup.soft(f"{about} Report made by abcore on {analysis.now:%Y-%m-%d at %H:%M} UTC.".strip())
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" '
        'content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><title>{escape(name)}</title>'
        f"<style>{markup.CSS}{_PAGE_CSS}</style><script>{get_plotlyjs()}</script></head>"
        f'<body><h1 class="ab-title">{escape(name)}</h1>{made}{body}</body></html>'
    )

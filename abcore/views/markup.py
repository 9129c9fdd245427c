"""HTML for the pages and the report alike. Every piece of text is escaped here, so users' text stays text."""

from collections.abc import Iterable, Sequence
from html import escape

from abcore.analysis.judged import Analysis
from abcore.figures import ABSENT, counted
from abcore.notes import Note
from abcore.views.style import TONES, faded
from abcore.views.tables import Row, comparisons
from abcore.views.text import standing_title
from abcore.views.verdict import LABELS, Verdict, tone_of

CSS = (
    "".join(f".ab-{tone}{{--tone:{hue};--wash:{faded(hue, 0.1)}}}" for tone, hue in TONES.items())
    + """
.ab-verdict{border-left:6px solid var(--tone);background:var(--wash);border-radius:8px;padding:1rem 1.25rem;
  overflow-wrap:anywhere}
.ab-verdict .ab-headline{font-size:1.65rem;font-weight:700;line-height:1.25;margin:0 0 .3rem}
.ab-verdict.ab-small .ab-headline{font-size:1.2rem}
.ab-verdict p{margin:0;font-size:1.03rem;line-height:1.5}
.ab-verdict p.ab-soft{margin-top:.45rem;font-size:.85rem}
.ab-note{border-left:3px solid var(--tone);background:var(--wash);border-radius:5px;padding:.45rem .8rem;
  margin:0 0 .4rem;
  font-size:.95rem;overflow-wrap:anywhere}
.ab-pill{display:inline-block;border:1px solid var(--tone);background:var(--wash);border-radius:1em;
  padding:.05rem .65rem;
  font-weight:600;font-size:.88rem;white-space:nowrap}
.ab-soft{opacity:.72;font-size:.88rem;overflow-wrap:anywhere}
.ab-title{font-size:1.9rem;font-weight:700;line-height:1.2;margin:0;padding:0;overflow-wrap:anywhere}
.ab-name{font-size:1.15rem;font-weight:650;overflow-wrap:anywhere}
.ab-pills{display:flex;flex-wrap:wrap;gap:.3rem;margin:.3rem 0 .5rem}
.ab-figure{font-size:1.6rem;font-weight:700}
.ab-spark{display:block;width:100%;height:64px;margin:.5rem 0}
.ab-scroll{overflow-x:auto}
.ab-table{width:100%;border-collapse:collapse;font-variant-numeric:tabular-nums;font-size:.95rem}
.ab-table th{text-align:left;font-weight:600;font-size:.82rem;opacity:.72}
.ab-table th,.ab-table td{padding:.45rem .9rem .45rem 0;border-bottom:1px solid rgba(123,132,148,.25);
  vertical-align:top}
.ab-table b{font-size:1.1rem}
.ab-bar{height:7px;border-radius:4px;background:rgba(123,132,148,.22);margin-top:.3rem}
.ab-bar div{height:100%;border-radius:4px;background:var(--tone)}
@media (max-width:640px){
  .ab-table thead{display:none}
  .ab-table tr{display:grid;grid-template-columns:1fr 1fr;gap:.3rem .8rem;padding:.5rem 0;
  border-bottom:1px solid rgba(123,132,148,.25)}
  .ab-table td{border:0;padding:0;overflow-wrap:anywhere}
  .ab-table td::before{content:attr(data-name);display:block;font-size:.75rem;opacity:.72}
  .ab-verdict .ab-headline{font-size:1.3rem}
}"""
)


def soft(text: str) -> str:
    return f'<div class="ab-soft">{escape(text)}</div>'


def pill(text: str, tone: str) -> str:
    return f'<span class="ab-pill ab-{tone}">{escape(text)}</span>'


def outcome_pill(verdict: Verdict) -> str:
    return pill("No longer clear" if verdict.still_supported is False else LABELS[verdict.outcome], tone_of(verdict))


def banner(headline: str, reason: str, tone: str, footnote: str = "", *, small: bool = False) -> str:
    foot = f'<p class="ab-soft">{escape(footnote)}</p>' if footnote else ""
    return (
        f'<div class="ab-verdict ab-{tone}{" ab-small" * small}" role="status"><div '
        f'class="ab-headline">{escape(headline)}</div>'
        f"<p>{escape(reason)}</p>{foot}</div>"
    )


def notes(remarks: Iterable[Note]) -> str:
    looks = {"alert": ("bad", "Alert. "), "warning": ("alert", "Warning. "), "info": ("neutral", "")}
    return "".join(
        f'<div class="ab-note ab-{looks[note.level][0]}"><b>{looks[note.level][1]}</b>{escape(note.message)}</div>'
        for note in remarks
    )


def _table(rows: Sequence[dict[str, str]]) -> str:
    """Cells are already HTML; names are text."""
    head = "".join(f"<th>{escape(name)}</th>" for name in rows[0])
    body = "".join(
        "<tr>" + "".join(f'<td data-name="{escape(name)}">{cell}</td>' for name, cell in row.items()) + "</tr>"
        for row in rows
    )
    return (
        '<div class="ab-scroll"><table '
        f'class="ab-table"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
    )


def table(rows: Sequence[Row]) -> str:
    return _table([{name: escape(cell) for name, cell in row.items()} for row in rows]) if rows else ""


def scorecard(analysis: Analysis) -> str:
    def two_lines(main: str, below: str) -> str:
        return f"<b>{escape(main)}</b>" + ("" if below == ABSENT else soft(below))

    rows = [
        ({"Metric": two_lines(each.metric, each.role)} if len(analysis.metrics) > 1 else {})
        | {
            "Arm": two_lines(each.arm, f"{each.users} users"),
            "Value": two_lines(each.levels[1], f"vs {each.levels[0]}"),
            "Lift": two_lines(*each.lift),
            "Difference": two_lines(*each.difference),
            "Status": pill(each.status, each.tone),
        }
        for each in comparisons(analysis)
    ]
    return soft(standing_title(analysis)) + _table(rows)


def progress(analysis: Analysis) -> str:
    done, horizon, noun = analysis.ended, analysis.settings.horizon, analysis.timeline.noun
    users = counted(analysis.primary.looks.entered[:, analysis.current - 1].sum(), "user")
    if analysis.settings.is_single_look:
        return soft(f"One look · {users}")
    plan = f"{horizon} planned" if analysis.options.horizon else f"a default plan of {horizon}"
    said = f"{noun.capitalize()} {done} of {plan}" if done <= horizon else f"{noun.capitalize()} {done}, past {plan}"
    return (
        f'{soft(f"{said} · {users}")}<div class="ab-bar ab-open"><div '
        f'style="width:{100 * min(done / horizon, 1):.0f}%"></div></div>'
    )

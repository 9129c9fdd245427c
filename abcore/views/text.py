"""Plain text, for a terminal or a chat."""

import shlex
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from abcore.analysis.judged import Analysis
from abcore.figures import ABSENT
from abcore.notes import Note
from abcore.options.declare import flag_of
from abcore.views.naming import metric_name
from abcore.views.tables import Row, account_rows, comparison_rows, comparisons, segment_rows
from abcore.views.verdict import guarantee_of, verdict_of

_WIDTH = 100


def printable(text: str) -> str:
    """Users' text must not carry a terminal's control codes."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)


def table(rows: Sequence[Row]) -> str:
    lines = [list(rows[0]), *([cell.replace("\n", " ") for cell in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip() for line in lines
    )


def blocks(parts: Iterable[str]) -> str:
    return printable("\n\n".join(part for part in parts if part))


def note_lines(notes: Iterable[Note]) -> str:
    return printable(
        "\n".join(paragraph(f"{'Note' if n.level == 'info' else 'Warning'}: {n.message}", "  ") for n in notes)
    )


def standing_title(analysis: Analysis) -> str:
    timeline = analysis.timeline
    when = (
        "Result" if timeline.unit == "once" else f"As of {timeline.spoken(analysis.current)} (look {analysis.current})"
    )
    return f"{when}: {metric_name(analysis.options, timeline)}, against {analysis.arms[analysis.control]}"


def guesses(guessed: Mapping[str, str]) -> str:
    flags = " ".join(f"{flag_of(name)} {shlex.quote(value)}" for name, value in guessed.items())
    return flags and f"Guessed: {flags}"


def analysis_text(analysis: Analysis, *, with_notes: bool = True) -> str:
    verdict, by = verdict_of(analysis), analysis.options.by
    return blocks(
        [
            f"{verdict.headline}\n{paragraph(verdict.reason)}",
            note_lines(analysis.notes) if with_notes else "",
            f"{standing_title(analysis)}\n{table(comparison_rows(analysis))}",
            f"By {by} (exploratory; corrected for the number of segments)\n{table(segment_rows(analysis))}"
            if by
            else "",
            table(account_rows(analysis.measured.account)),
            paragraph(guarantee_of(analysis)),
            paragraph(guesses(analysis.guessed), "  "),
        ]
    )


def chat_summary(analysis: Analysis, name: str, extra: Sequence[Note] = ()) -> str:
    verdict = verdict_of(analysis)
    lines = [f"{name}: {verdict.headline}", verdict.reason, standing_title(analysis)]
    for each in comparisons(analysis):
        estimate, band = each.difference if each.lift[1] == ABSENT else each.lift
        metric = f", {each.metric}" if len(analysis.metrics) > 1 else ""
        ends = "" if band == ABSENT else f" ({band})"
        lines.append(f"• {each.arm}{metric}: {each.levels[1]} vs {each.levels[0]}, {estimate}{ends}. {each.status}.")
    lines += [f"Warning: {n.message}" for n in (*extra, *analysis.notes) if n.level != "info"]
    lines += [n.message for n in analysis.notes if n.code == "simulated"]
    return printable("\n".join([*lines, guarantee_of(analysis)]))

"""Plain text, for a terminal, a chat or a webhook."""

import shlex
import textwrap
from collections.abc import Iterable, Mapping, Sequence

import tomli_w

from abcore.analysis.breakdowns import heterogeneity
from abcore.analysis.bridge import Step
from abcore.analysis.checklist import Status, checklist
from abcore.analysis.diagnostics.registry import OVERRULABLE
from abcore.analysis.evaluation import Analysis
from abcore.core.formatting import ABSENT, printable
from abcore.core.messages import Note, as_flag
from abcore.report import diagnostics
from abcore.report.breakdowns import Section, finding, sections
from abcore.report.comparisons import Evidence, adjustment, comparisons, evidence
from abcore.report.naming import Row, standing_title
from abcore.report.options import as_title, reading_sentence
from abcore.report.prospects import gains
from abcore.report.tables import account_rows, comparison_rows, evidence_rows
from abcore.report.verdict import guarantee_of, plain_guarantee, verdict_of

_WIDTH = 100
_NO_MENTIONS = str.maketrans({"<": "<\u200b", "@": "@\u200b"})
"""A space of no width keeps <!channel> and @here from calling anyone."""


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )


def table(rows: Sequence[Row]) -> str:
    lines = [list(rows[0])]
    lines += [[cell.replace("\n", " ") for cell in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def blocks(*parts: str) -> str:
    return printable("\n\n".join(part for part in parts if part))


def note_lines(notes: Iterable[Note]) -> str:
    """Write notes for the owner's own terminal, and so with their private clauses.

    A mend stays on one line, so that its flags can be copied.
    """
    lines = []
    for note in notes:
        said = f"{'Warning' if note.is_warning else 'Note'}: {note.said.revealed()}"
        lines += [paragraph(said, "  "), *(f"  {mend}" for mend in note.mends)]
        if note.level == "alert" and note.code in OVERRULABLE:
            lines.append(f"  To overrule this check, use {as_flag('accept', note.code)}:REASON.")
    return printable("\n".join(lines))


def guesses(guessed: Mapping[str, str]) -> str:
    """Ready to paste: flags for the command, and the keys of a plan's tables."""
    flags = []
    tables: dict[str, dict[str, str]] = {}
    for name, value in guessed.items():
        if name.startswith("tables."):
            table, _, key = name.removeprefix("tables.").rpartition(".")
            tables.setdefault(table, {})[key] = value
        else:
            flags.append(as_flag(name, shlex.quote(value)))
    said = [paragraph(f"Guessed: {' '.join(flags)}", "  ")] if flags else []
    if tables:
        as_a_plan = tomli_w.dumps({"tables": tables}).replace("\n\n", "\n").rstrip()
        said.append(f"Guessed, as a plan would say it:\n{textwrap.indent(as_a_plan, '  ')}")
    return printable("\n".join(said))


def _section(section: Section) -> str:
    said = paragraph(" ".join([*section.findings, section.about]))
    return f"{section.title}\n{table(section.rows)}\n{said}"


def _checks(analysis: Analysis) -> str:
    """The checks that passed or do not apply are listed by their codes alone."""
    checks = checklist(analysis)
    quiet = (Status.PASSED, Status.NOT_APPLICABLE)
    rows = diagnostics.check_rows([each for each in checks if each.status not in quiet])
    lines = [diagnostics.tally_of(checks), *([table(rows)] if rows else [])]
    for status in quiet:
        if codes := [each.code for each in checks if each.status is status]:
            lines.append(
                paragraph(f"{diagnostics.STATUS_WORDS[status]}: {', '.join(codes)}.", "  ")
            )
    return "\n".join(lines)


def bridge_text(analysis: Analysis, steps: Sequence[Step]) -> str:
    if not steps:
        return ""
    tables = (
        f"{arm} against {analysis.arms[analysis.control]}\n"
        + table(diagnostics.bridge_rows(analysis, steps, arm))
        for arm in steps[0].levels
    )
    return blocks(f"{diagnostics.BRIDGE_TITLE}\n{paragraph(diagnostics.ABOUT_THE_BRIDGE)}", *tables)


def analysis_text(analysis: Analysis, notes: Iterable[Note] = ()) -> str:
    verdict = verdict_of(analysis)
    return blocks(
        f"{verdict.headline}\n{paragraph(verdict.reason)}",
        "\n".join(paragraph(str(figure), "  ") for figure in gains(analysis)),
        note_lines(notes),
        f"{standing_title(analysis)}\n{table(comparison_rows(analysis))}",
        paragraph(adjustment(analysis)),
        table(evidence_rows(analysis)),
        *map(_section, sections(analysis)),
        _checks(analysis),
        paragraph(reading_sentence(analysis)),
        table(account_rows(analysis.aggregates.account)),
        paragraph(guarantee_of(analysis)),
        guesses(analysis.aggregates.guessed),
    )


def chat_summary(analysis: Analysis, name: str) -> str:
    verdict, notes = verdict_of(analysis), analysis.notes
    lines = [f"{name}: {verdict.headline}", verdict.reason, standing_title(analysis)]
    for each, sure in zip(comparisons(analysis), evidence(analysis), strict=True):
        who = f"{each.arm}, {each.metric}" if len(analysis.metrics) > 1 else each.arm
        levels = f"{each.arm_level} vs {each.control_level}"
        effect = f"{'adjusted ' if each.is_adjusted else ''}{each.effect}"
        lines.append(f"• {who}: {levels}, {effect}. {each.status.words}.{_how_sure(sure)}")
    differing = [each for each in heterogeneity(analysis, analysis.primary) if each.look]
    lines += [finding(analysis, each) for each in differing]
    lines += map(str, gains(analysis))
    lines += [f"Warning: {note.said.worded(as_title)}" for note in notes if note.is_warning]
    lines += [note.message for note in notes if note.code == "simulated"]
    return printable("\n".join([*lines, plain_guarantee(analysis)])).translate(_NO_MENTIONS)


def _how_sure(sure: Evidence) -> str:
    figures = {"p-value": sure.p_value, "chance to beat control": sure.chance_better}
    said = ", ".join(f"{name} {value}" for name, value in figures.items() if value != ABSENT)
    return f" ({said})" if said else ""

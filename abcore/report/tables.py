"""An analysis as tables for people."""

from abcore.analysis.diagnostics.plan import is_unproved
from abcore.analysis.evaluation import Analysis
from abcore.analysis.paper import Allocation
from abcore.core.formatting import ABSENT, number, percent
from abcore.ingest.rows.account import Account, LeftOut
from abcore.report.comparisons import Comparison, comparisons, evidence
from abcore.report.naming import Row, Unit, effect_of, method_name
from abcore.report.verdict import LABELS
from abcore.stats.stopping import Outcome


def figures_of(each: Comparison) -> Row:
    return {
        "Variant": each.arm,
        "Users (variant vs control)": each.users,
        "Clusters": each.clusters,
        "Control": each.control_level,
        "Value": each.arm_level,
        "Difference": str(each.difference),
        "Lift": str(each.lift) + (", adjusted" if each.is_adjusted else ""),
        "Status": each.status.words,
    }


def without_empty_columns(rows: list[Row]) -> list[Row]:
    return [{name: row[name] for name in row if any(each[name] for each in rows)} for row in rows]


def comparison_rows(analysis: Analysis) -> list[Row]:
    found = comparisons(analysis)
    if len(analysis.metrics) == 1:
        return without_empty_columns([figures_of(each) for each in found])
    rows = [{"Metric": f"{each.metric} ({each.role})"} | figures_of(each) for each in found]
    return without_empty_columns(rows)


def evidence_rows(analysis: Analysis, *, with_difference: bool = False) -> list[Row]:
    rows = [
        {
            "Metric": each.metric if len(analysis.metrics) > 1 else "",
            "Variant": each.arm,
            "Difference": str(each.difference) if with_difference else "",
            "Standard error": sure.standard_error,
            "p-value (always valid)": sure.p_value,
            "Chance to beat control": sure.chance_better,
        }
        for each, sure in zip(comparisons(analysis), evidence(analysis), strict=True)
    ]
    return without_empty_columns(rows)


def method_row(analysis: Analysis, arm: int) -> Row:
    decision, primary = analysis.decision, analysis.primary
    verdict = LABELS[decision.outcome]
    if decision.outcome == Outcome.SHIP:
        verdict += f" {analysis.arms[analysis.leading_arm]}"
    look = analysis.shown_look(primary)
    return {
        "Method": method_name(analysis.method),
        "Verdict": verdict,
        "Would have stopped": analysis.timeline.spoken(decision.look)
        if decision.look
        else "not yet",
        "Confidence interval": effect_of(
            primary.bands[arm], look, Unit.of(primary.metric), as_lift=False
        ).band
        or ABSENT,
        "Guarantee": "unproved for returning users"
        if is_unproved(analysis)
        else analysis.guarantee,
    }


def allocation_rows(analysis: Analysis, found: Allocation) -> list[Row]:
    return [
        {
            "Variant": analysis.arms[arm],
            "Mean": number(found.means[place]),
            "Radius": number(found.radii[place]),
            "Index": number(found.indices[place]),
        }
        for place, arm in enumerate([analysis.control, analysis.leading_arm])
    ]


def account_rows(account: Account) -> list[Row]:
    if account.tables:
        by_table = ((name, account_rows(own)) for name, own in account.tables.items())
        return [{"Table": name} | row for name, rows in by_table for row in rows]
    entries = [("Used", account.used, "")]
    for each in account.left_out:
        entries.append((f"Left out: {each.reason}", each.rows, _lines(each, account)))
    return [
        {
            "Rows": what,
            "Count": f"{rows:,}",
            "Share": percent(rows / max(account.rows, 1)),
            "Lines": lines,
        }
        for what, rows, lines in entries
    ]


def _lines(left_out: LeftOut, account: Account) -> str:
    by_file: dict[str, list[str]] = {}
    for file, line in left_out.first_lines:
        by_file.setdefault(file, []).append(str(line))
    listed = [", ".join(lines) for lines in by_file.values()]
    if len(account.files) > 1:
        listed = [f"{file}: {lines}" for file, lines in zip(by_file, listed, strict=True)]
    has_more = left_out.rows > len(left_out.first_lines) > 0
    return "; ".join(listed) + (", …" if has_more else "")

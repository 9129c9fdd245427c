"""What `analyze`, `check`, `simulate` and `plan` return. Charts and pandas load only when asked for."""

from typing import TYPE_CHECKING, Any

from abcore.analysis.judged import Analysis
from abcore.notes import Note
from abcore.views.payload import payload
from abcore.views.tables import flat_rows
from abcore.views.text import analysis_text
from abcore.views.verdict import Verdict, verdict_of

if TYPE_CHECKING:
    import pandas as pd

    from abcore.planning.planner import Planned
    from abcore.simulation.resplit import Checked
    from abcore.simulation.runner import Simulated


def _frame(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)


class Result:
    """An analysed experiment."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self._analysis)

    @property
    def notes(self) -> tuple[Note, ...]:
        return self._analysis.notes

    def to_dict(self) -> dict[str, Any]:
        """What `abcore analyze --json` prints."""
        return payload(self._analysis)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each metric, arm and look."""
        figures = ["mean_control", "mean_arm", "estimate", "low", "high", "lift", "lift_low", "lift_high"]
        return _frame(flat_rows(self._analysis)).astype(dict.fromkeys(figures, float))

    def to_html(self, title: str = "Experiment") -> str:
        """The self-contained report."""
        from abcore.views.report import report_html

        return report_html(self._analysis, title)

    def plot(self, arm: str | None = None) -> Any:
        """A Plotly figure of an arm's band over time; by default, the leading arm's."""
        from abcore.ingest.guess import find_arm
        from abcore.views.band_chart import band_chart

        arms = self._analysis.arms
        others = [arms[index] for index in self._analysis.primary.bands]
        return band_chart(
            self._analysis, None if arm is None else arms.index(find_arm(others, str(arm), "arm"))
        ).figure()

    def __repr__(self) -> str:
        return analysis_text(self._analysis)


class CheckResult:
    """A plan's false winners and power on re-splits of a log."""

    def __init__(self, checked: "Checked") -> None:
        from abcore.views import check

        self._checked, self._view = checked, check

    def to_dict(self) -> dict[str, Any]:
        return self._view.check_payload(self._checked)

    def plot(self) -> Any:
        return self._view.false_winners_chart(self._checked)

    def __repr__(self) -> str:
        return self._view.check_text(self._checked)


class SimulationResult:
    """Many simulated runs of each strategy."""

    def __init__(self, simulated: "Simulated") -> None:
        from abcore.views import simulation

        self._simulated, self._view = simulated, simulation

    def to_dict(self) -> dict[str, Any]:
        return self._view.simulation_payload(self._simulated)

    def to_frame(self) -> "pd.DataFrame":
        return _frame(self.to_dict()["strategies"])

    def plot(self) -> Any:
        return self._view.winners_chart(self._simulated)

    def __repr__(self) -> str:
        return self._view.simulation_text(self._simulated)


class PlanResult:
    """What each method needs."""

    def __init__(self, planned: "Planned") -> None:
        from abcore.views import planning

        self._planned, self._view = planned, planning

    def to_dict(self) -> dict[str, Any]:
        return self._view.plan_payload(self._planned)

    def to_frame(self) -> "pd.DataFrame":
        return _frame(self._view.plan_records(self._planned))

    def plot(self) -> Any:
        return self._view.power_chart(self._planned)

    def __repr__(self) -> str:
        return self._view.plan_text(self._planned)

"""What the public functions return. Each prints as the command of the same name does.

Charts and pandas load only when they are asked for.
"""

from typing import TYPE_CHECKING, Any

from abcore.analysis.judged import Analysis
from abcore.experiments.experiment import Experiment
from abcore.messages import Note
from abcore.planning.planner import Planned
from abcore.schema.arms import find_arm
from abcore.simulation.resplit import Checked
from abcore.simulation.runner import Simulated
from abcore.views.check import check_payload, check_text
from abcore.views.payload import payload
from abcore.views.planning import method_figures, planned_payload, planned_text
from abcore.views.rows import FIGURES, flat_rows
from abcore.views.simulation import simulation_payload, simulation_text
from abcore.views.text import analysis_text
from abcore.views.verdict import Verdict, verdict_of

if TYPE_CHECKING:
    import pandas as pd


def _frame(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)


class Result:
    """An analysed experiment, as `abcore.analyze` returns it.

    Example:
        >>> import abcore
        >>> result = abcore.analyze("tests/data/shop.csv", value="revenue")
        >>> result.verdict.action, result.verdict.arm
        ('stop', 'variant')
        >>> result.to_frame().columns[:5].tolist()
        ['metric', 'arm', 'control', 'look', 'period']
        >>> result.to_html("New checkout").startswith("<!doctype html>")
        True
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    @property
    def verdict(self) -> Verdict:
        """Whether to stop, and why."""
        return verdict_of(self._analysis)

    @property
    def notes(self) -> tuple[Note, ...]:
        """Remarks on the data and the verdict, the most urgent first."""
        return self._analysis.notes

    def to_dict(self) -> dict[str, Any]:
        """What `abcore analyze --json` prints."""
        return payload(self._analysis)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each metric, arm and look."""
        figures = [*FIGURES, "observed_control", "observed_arm"]
        return _frame(flat_rows(self._analysis)).astype(dict.fromkeys(figures, float))

    def to_html(self, title: str = "Experiment") -> str:
        """The report, as one page that opens offline.

        Args:
            title: Its heading.
        """
        return Experiment.of_sums(title, self._analysis).report()

    def plot(self, arm: str | None = None) -> Any:
        """A Plotly figure of an arm's band over time.

        Args:
            arm: The arm's label. Default: the leading arm.
        """
        from abcore.views.charts.band import band_chart

        analysis, chosen = self._analysis, self._analysis.leading_arm
        if arm is not None:
            compared = [analysis.arms[index] for index in analysis.primary.bands]
            chosen = analysis.arms.index(find_arm(compared, str(arm), "arm"))
        return band_chart(analysis, chosen).figure()

    def __repr__(self) -> str:
        return analysis_text(self._analysis, self.notes)


class CheckResult:
    """A plan's false winners and power on re-splits of a log."""

    def __init__(self, checked: Checked) -> None:
        self._checked = checked

    def to_dict(self) -> dict[str, Any]:
        """What `abcore check --json` prints."""
        return check_payload(self._checked)

    def plot(self) -> Any:
        """A Plotly figure of the false winners by each look."""
        from abcore.views.charts.check import false_winners_chart

        return false_winners_chart(self._checked)

    def __repr__(self) -> str:
        return check_text(self._checked)


class SimulationResult:
    """Many simulated runs of each strategy."""

    def __init__(self, simulated: Simulated) -> None:
        self._simulated = simulated

    def to_dict(self) -> dict[str, Any]:
        """What `abcore simulate --json` prints."""
        return simulation_payload(self._simulated)

    def to_frame(self) -> "pd.DataFrame":
        """Give a DataFrame with a row for each strategy."""
        return _frame(self.to_dict()["strategies"])

    def plot(self) -> Any:
        """A Plotly figure of the runs that have named a winner by each period."""
        from abcore.views.charts.simulation import winners_chart

        return winners_chart(self._simulated)

    def __repr__(self) -> str:
        return simulation_text(self._simulated)


class PlanResult:
    """What each method needs."""

    def __init__(self, planned: Planned) -> None:
        self._planned = planned

    def to_dict(self) -> dict[str, Any]:
        """What `abcore plan --json` prints."""
        return planned_payload(self._planned)

    def to_frame(self) -> "pd.DataFrame":
        """Give a DataFrame with a row for each method."""
        return _frame([method_figures(plan) for plan in self._planned.methods])

    def plot(self) -> Any:
        """A Plotly figure of each method's power by day."""
        from abcore.views.charts.planning import power_chart

        return power_chart(self._planned)

    def __repr__(self) -> str:
        return planned_text(self._planned)

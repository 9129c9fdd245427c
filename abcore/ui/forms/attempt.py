"""How far a draft's answers get: each stage that succeeds has its part of the page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from abcore.experiments.draft import Draft
from abcore.experiments.experiment import Experiment
from abcore.messages import InputError
from abcore.plans.declare import Stage
from abcore.plans.plan import OPTIONS
from abcore.reading.result import Reading
from abcore.sources.table import Table
from abcore.ui import parts, session
from abcore.ui.forms.faults import faults_of
from abcore.ui.forms.form import Form
from abcore.ui.forms.offered import Offered


@dataclass(kw_only=True)
class Attempt:
    draft: Draft
    tables: Sequence[Table] = ()
    reading: Reading | None = None
    experiment: Experiment | None = None
    trouble: InputError | None = None

    @staticmethod
    def of(draft: Draft) -> "Attempt":
        attempt = Attempt(draft=draft)
        try:
            with parts.progress() as progress:
                attempt.tables = draft.experiment(Stage.OPEN).tables(progress)
                attempt.reading = draft.experiment(Stage.READ).reading(progress)
                whole = draft.experiment()
                if not draft.has_no_arms:
                    attempt.experiment = whole.analysed(progress)
        except InputError as error:
            attempt.trouble = error
        return attempt

    @property
    def form(self) -> Form:
        found = self.experiment.analysis.measured if self.experiment else self.reading
        answers = self.draft.answers
        return Form(
            OPTIONS,
            self.draft.record.id,
            answers,
            current=found.plan.to_dict() if found else {},
            guessed=found.guessed if found else (),
            faults=faults_of(self.trouble, answers),
        )

    @property
    def offered(self) -> Offered:
        """While the rows cannot be read, the arms and periods are those last seen."""
        last = session.kept(f"last-read:{self.draft.record.id}", {"offered": Offered()})
        if self.reading:
            data = self.reading.data
            last["offered"] = Offered(arms=data.arms, timeline=data.timeline)
        offered = replace(last["offered"], tables=self.tables)
        return offered.of_table(self.draft.answers.get("table"))

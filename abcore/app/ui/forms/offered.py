"""How far a draft's answers get, and the columns, labels and arms that its form can then offer."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from abcore.app.ui import elements, session
from abcore.app.ui.forms.form import Form, faults_of
from abcore.config.options import Stage
from abcore.config.plan import OPTIONS, AnyPlan, Plan
from abcore.config.tables import Role
from abcore.config.values import Match
from abcore.core.messages import InputError
from abcore.core.timeline import Timeline
from abcore.experiments.draft import Draft
from abcore.experiments.experiment import Experiment
from abcore.ingest.cells import ANY, MISSING_LABELS, fold, natural_order
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.currencies import currency_columns
from abcore.ingest.columns.pooling import experiment_columns
from abcore.ingest.columns.sample import MOST_COLUMNS_TRIED, holds_dates, is_filled, labels_in
from abcore.ingest.reading import Reading
from abcore.ingest.sources.table import Table, with_care

_MOST_LABELS = 200
_FEW_IN_THE_SAMPLE = 60
_ROWS_SEARCHED = 1_000_000


def matches_in(table: Table) -> list[Match]:
    """List the labels to pick from: events, then each column of a few labels, then "filled" for
    gaps.
    """
    named = [*words.ranked(table.columns, words.EVENT)[:2], *experiment_columns(table.columns)]
    labels = {column: table.labels(column, _MOST_LABELS) for column in named}
    others = [column for column in table.columns if column not in named]
    few = [each for each in others if len(labels_in(table, each)) <= _FEW_IN_THE_SAMPLE]
    few = [column for column in few[:MOST_COLUMNS_TRIED] if not holds_dates(table, column)]
    labels |= _commonest(table, few)
    matches = [
        Match(column, label)
        for column, own in labels.items()
        for label in own
        if fold(label) not in MISSING_LABELS
    ]
    sparse = [column for column in others[:MOST_COLUMNS_TRIED] if not is_filled(table, column)]
    return matches + [
        Match(column, ANY) for column in (*sparse, *experiment_columns(table.columns))
    ]


def _commonest(table: Table, columns: list[str]) -> dict[str, list[str]]:
    """Find each column's commonest labels, in one pass over the first rows of each part."""
    found: dict[str, set[str]] = {column: set() for column in columns}
    for part in table.parts if columns else ():
        cells = [f"trim({part.cell(each).text}) AS x{at}" for at, each in enumerate(columns)]
        most = _ROWS_SEARCHED // len(table.parts)
        rows = f"SELECT {', '.join(cells)} {part.sound_rows} LIMIT {most}"
        tops = [f"approx_top_k(x{at}, {_MOST_LABELS})" for at in range(len(columns))]
        (by_column,) = part.query(f"SELECT {', '.join(tops)} FROM ({rows})")
        for column, labels in zip(columns, by_column, strict=True):
            found[column].update(labels or ())
    return {column: sorted(own, key=natural_order)[:_MOST_LABELS] for column, own in found.items()}


@dataclass(frozen=True, kw_only=True)
class Offered:
    tables: Sequence[Table] = ()
    """These are the opened tables. An experiment that holds only its sums has none."""
    arms: Sequence[str] = ()
    timeline: Timeline | None = None
    """Unknown until the rows have been read."""
    plan: AnyPlan = field(default_factory=Plan)
    """A preview reads the cells as this plan does."""

    @property
    def has_time(self) -> bool:
        return not (self.timeline and self.timeline.is_single_look)

    @property
    def event_tables(self) -> list[str]:
        """Their names, of a plan that has tables."""
        return sorted(
            each.key for each in self.tables if each.given_name and each.role is Role.EVENTS
        )

    @property
    def has_assignments(self) -> bool:
        return any(each.role is Role.ASSIGNMENTS for each in self.tables)

    def of_table(self, name: str | None) -> "Offered":
        """Offer the same, with that table as the events."""
        return replace(self, tables=sorted(self.tables, key=lambda each: each.key != name))

    def only(self, name: str | None) -> "Offered":
        """Offer that table alone."""
        return replace(self, tables=self.of_table(name).tables[:1])

    def labels_of(self, column: str | None) -> list[str]:
        """List a column's labels in any of the tables, or the first few if it has very many."""
        having = [each for each in self.tables if column and each.named(column)]
        matches = (match for table in having for match in _matches_of(table))
        known = [label for own, label in matches if own == column and label != ANY]
        sampled = (text for table in having for text in table.present(str(column)))
        return list(dict.fromkeys(known or sampled))[:_MOST_LABELS]

    def example_of(self, column: str | None) -> str:
        return next((f"Such as {each}" for each in self.labels_of(column)), "A value")

    @property
    def currencies(self) -> list[str]:
        events = [each for each in self.tables if each.role is Role.EVENTS]
        columns = dict.fromkeys(column for each in events for column in currency_columns(each))
        own = replace(self, tables=events)
        return list(dict.fromkeys(label for each in columns for label in own.labels_of(each)))

    @property
    def columns(self) -> list[str]:
        """These are the columns of all the tables."""
        return list(dict.fromkeys(column for table in self.tables for column in table.columns))

    def segment_columns(self, settings: Mapping[str, Any]) -> list[str]:
        """List the columns that are not a plan's user, arm or time, in any of its tables."""
        taken = set[str | None]()
        for own in (settings, *(settings.get("tables") or {}).values()):
            for named in map(own.get, ("user", "alias", "arm", "time", "exposure_time")):
                taken.update(named if isinstance(named, list) else [named])
        return [column for column in self.columns if column not in taken]

    @property
    def event_columns(self) -> list[str]:
        return self.tables[0].columns if self.tables else []

    @property
    def events(self) -> list[str]:
        """Each column of the events with each of its labels."""
        return self._matches(self.tables[:1])

    @property
    def labels(self) -> dict[str, list[str]]:
        """These are the labels of each column of the events that has two or more."""
        found: dict[str, list[str]] = {}
        for table in self.tables[:1]:
            for column, label in _matches_of(table):
                found.setdefault(column, []).extend([label] if label != ANY else [])
        return {column: own for column, own in found.items() if len(own) > 1}

    def _matches(self, tables: Sequence[Table]) -> list[str]:
        return list(dict.fromkeys(str(match) for table in tables for match in _matches_of(table)))


def _matches_of(table: Table) -> list[Match]:
    def work() -> list[Match]:
        return with_care([table], lambda: matches_in(table))

    return session.remembered(f"matches:{table.key}", table, work)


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
            with elements.progress() as progress:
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
        found = self.experiment.analysis.aggregates if self.experiment else self.reading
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
        for stage in (Stage.OPEN, Stage.READ):
            with suppress(InputError):
                offered = replace(offered, plan=self.draft.plan(stage))
        return offered.of_table(self.draft.answers.get("table"))

"""A team's libraries of tables and metrics, kept as plan files beside the store."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w

from abcore.config.conditions import Condition
from abcore.config.documents import plan_settings, read_document
from abcore.config.metric import BETTER
from abcore.config.plan import Plan, ResolvedPlan
from abcore.config.tables import written_tables
from abcore.core.files import write_whole
from abcore.core.messages import refusal
from abcore.experiments.draft_tables import EXAMPLE
from abcore.experiments.store.database import store_path
from abcore.ingest.cells import fold
from abcore.ingest.columns.conditions import columns_of, parsed_test
from abcore.ingest.columns.pooling import experiment_columns

EXAMPLE_LIBRARY = "Simulated shop (an example)"
_OF_THE_COMPANY = (
    *("user", "alias", "arm", "time", "exposure_time", "timezone", "date_order", "decimal"),
    *("encoding", "currency", "rates", "cluster"),
)
"""These settings hold for all of a team's experiments, as a length or a split does not."""
_A_NAME = re.compile(r"[^\W_][\w -]{0,59}")


def library_of(plan: ResolvedPlan, asked: Plan, *, is_example: bool = False) -> dict[str, Any]:
    """Give a plan's tables and metrics, without what picks or runs one experiment.

    Each metric keeps the covariates that were `asked` for, since history is found afresh each time.
    """
    metrics = []
    for metric, own in zip(plan.restated().metrics, asked.metrics, strict=True):
        kept = replace(metric, covariates=own.covariates, goal=BETTER).to_dict()
        metrics.append({key: kept.pop(key) for key in ("name", "role") if key in kept} | kept)
    settings = {key: value for key, value in plan.to_dict().items() if key in _OF_THE_COMPANY}
    if plan.data.rates:
        settings["rates"] = dict(plan.data.rates)
    if where := Plan().with_data(where=_of_any_experiment(plan.data.where)).to_dict():
        settings |= where
    tables = tuple(
        replace(
            each,
            where=_of_any_experiment(each.where),
            file=EXAMPLE.name if is_example and each.table and not each.has_source else each.file,
        )
        for each in plan.tables
    )
    return settings | ({"tables": written_tables(tables)} if tables else {}) | {"metrics": metrics}


def _of_any_experiment(where: tuple[Condition, ...]) -> tuple[Condition, ...]:
    return tuple(
        each for each in where if not experiment_columns(columns_of(parsed_test(each, "where")))
    )


def as_toml(library: dict[str, Any]) -> str:
    return tomli_w.dumps(library)


@dataclass(frozen=True)
class Libraries:
    folder: Path = field(default_factory=lambda: store_path().with_name("libraries"))

    def names(self) -> list[str]:
        found = (path.stem for path in self.folder.glob("*.toml"))
        return sorted(filter(_A_NAME.fullmatch, found), key=str.casefold)

    def named(self, name: str) -> str | None:
        """Give the library that has this name in any case, as some file systems see it."""
        return next((each for each in self.names() if fold(each) == fold(name)), None)

    def read(self, name: str) -> dict[str, Any]:
        """Give a library's flat settings. A table keeps its file's name as it was written."""
        path = EXAMPLE.with_name("library.toml") if name == EXAMPLE_LIBRARY else self._path(name)
        return Plan.parse(plan_settings(read_document(path))).to_dict()

    def save(self, name: str, library: dict[str, Any], *, replacing: bool = False) -> str:
        """Keep a library, and return its name."""
        earlier = self.named(name)
        path = self._path(earlier or name.strip())
        if earlier and not replacing:
            raise refusal("library_exists", name=earlier)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(path, as_toml(library).encode())
        return path.stem

    def delete(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        if not _A_NAME.fullmatch(name):
            raise refusal("bad_library_name")
        return self.folder / f"{name}.toml"

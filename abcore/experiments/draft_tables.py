"""A draft's tables. Each is copied or fetched once, when it is added, and the copy is then used."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from abcore.config.plan import PARTS, Plan
from abcore.config.tables import ASSIGNMENTS, EVENTS, Role, TablePlan, named_tables
from abcore.core.messages import InputError, refusal, suggestion
from abcore.experiments.draft import Draft
from abcore.experiments.experiment import Experiment
from abcore.experiments.inputs import sources_for
from abcore.experiments.narrowing import narrowed
from abcore.ingest.columns.tables import likely_role
from abcore.ingest.sources.connections import connected, connection_names
from abcore.ingest.sources.database import Database, database_in
from abcore.ingest.sources.fetching import DatabaseSource, Round, database_source
from abcore.ingest.sources.files import File
from abcore.ingest.sources.inputs import Inputs
from abcore.ingest.sources.source import Source

EXAMPLE = Path(__file__).parent.parent / "example" / "simulated_shop.sqlite"
_SOURCE_KEYS = ("file", "connection", "table", "query", "columns")
_CHOOSING_ROWS = ("where", "start", "end", "alias", "timezone", "by", "cluster")
_LISTING_SECONDS = 60
_FORMAT_ENDINGS = re.compile(
    r"(\.(csv|tsv|txt|dat|(nd)?jsonl?|parquet|pq|snappy|xls[xmb]?|ods|gz|zip|zst|bz2|xz))+$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Offer:
    """A database that tables can be taken from."""

    label: str
    file: File | None = None
    """This is the database's file. A connection has none."""
    is_kept: bool = False
    """Whether the file stays where it is, so that a refresh can read it again."""

    @property
    def database(self) -> Database:
        database = database_in(self.file) if self.file else connected(self.label)
        if not database:
            raise refusal("no_database_file", database=self.label)
        return database

    def tables(self, *, may_query: bool) -> list[str]:
        """A view in an uploaded file is SQL of the visitor's own."""
        with self.database.session(_LISTING_SECONDS) as session:
            return session.tables(with_views=may_query or not self.file)

    def plan(self, name: str, *, table: str | None = None, query: str | None = None) -> TablePlan:
        path = str(self.file.path) if self.file and self.is_kept else None
        connection = None if self.file else self.label
        return TablePlan(name=name, file=path, connection=connection, table=table, query=query)

    def source(self, table: TablePlan, *, may_query: bool) -> DatabaseSource:
        if not may_query and table.query:
            raise refusal("no_sql_when_shared")
        named = table.table or table.name
        if not may_query and named not in (known := self.tables(may_query=False)):
            hint = suggestion(named, known)
            raise refusal("no_such_table", database=self.label, table=named, suggestion=hint)
        return database_source(table, self.database, Round())


@dataclass(frozen=True)
class DraftTables:
    draft: Draft
    may_query: bool
    """Whether the visitor may send SQL and paths."""

    @property
    def answers(self) -> dict[str, dict[str, Any]]:
        return dict(self.draft.answers.get("tables") or {})

    def offers(self) -> list[Offer]:
        record, drafts = self.draft.record, self.draft.drafts
        uploaded = drafts.files(record, record.databases) if drafts else []
        paths = map(Path, record.database_paths if self.may_query else [])
        return [
            *(Offer(file.name, file) for file in reversed(uploaded)),
            *(Offer(str(path), File(path.name, path), is_kept=True) for path in paths),
            *map(Offer, connection_names()),
            Offer("Simulated shop (an example)", File(EXAMPLE.name, EXAMPLE)),
        ]

    def begin(self) -> None:
        """A log and its assignments become the first tables, with their columns as answered."""
        if self.draft.record.has_tables:
            return
        with self.draft.changing_files() as (record, _):
            answers, tables = record.answers, self.answers
            of_log, record.tables = (
                {role: record.files_of(role) for role in (EVENTS, ASSIGNMENTS)},
                [],
            )
            for role, files in ((role, files) for role, files in of_log.items() if files):
                name = role if table_name(files[0].name) in tables else table_name(files[0].name)
                record.tables += [replace(each, table=name) for each in files]
                tables[name] = {"role": role}
            last = list(tables)[-1:]
            owners = {"user": list(tables)[:1], "time": list(tables)[:1], "arm": last}
            if of_log[ASSIGNMENTS]:
                owners["exposure_time"] = last
            for option, names in owners.items():
                if (answer := answers.pop(option, None)) and names:
                    tables[names[0]][option.removeprefix("exposure_")] = answer
            record.has_tables, answers["tables"] = True, tables

    def take_databases(self, files: Sequence[File]) -> None:
        """Their tables are then offered, and any that the plan names are read."""
        self.begin()
        with self.draft.changing_files() as (record, drafts):
            names = {file.name for file in files}
            others = [each for each in record.databases if each.name not in names]
            record.databases = [*others, *drafts.kept(record, files)]
        self.fill_in()

    def awaiting(self, file: str) -> str | None:
        """Name the table that has no rows yet, and whose plan names such a file."""
        for name, own in self.answers.items():
            is_its = PurePath(own.get("file") or "").name == file or name == table_name(file)
            if is_its and not self.draft.record.files_of(name):
                return name
        return None

    def take_path(self, typed: str) -> None:
        if not self.may_query or not typed:
            raise refusal("no_paths" if typed else "no_path_given")
        path = Path(typed).expanduser().absolute()
        if database_in(File(path.name, path)):
            with self.draft.changing_files() as (record, _):
                record.database_paths = list(dict.fromkeys([str(path), *record.database_paths]))
            return
        table = TablePlan(name=table_name(path.name), file=str(path))
        self.keep(table, _copied(sources_for(table, Plan(), Round())))

    def take_from(self, offer: Offer, table: TablePlan) -> None:
        source: Source = offer.source(table, may_query=self.may_query)
        with suppress(InputError):  # The answers so far may not make a plan.
            source = self._narrowly(table, source) if table.connection else source
        self.keep(
            table, source.files(), is_simulated=bool(offer.file and offer.file.path == EXAMPLE)
        )

    def _narrowly(self, table: TablePlan, source: Source) -> Source:
        """Ask only for the events that the assignments and the answers so far show to be needed."""
        own = _with_source(self.answers.get(table.name, {"role": likely_role(table.name)}), table)
        choosing = (Role.ASSIGNMENTS, Role.IDENTITIES)
        tables = {name: each for name, each in self.answers.items() if each.get("role") in choosing}
        settings = {name: self.draft.answers.get(name) for name in _CHOOSING_ROWS}
        plan = Plan.parse(settings | {"tables": tables | {table.name: own}})
        inputs = Inputs({**self.draft.inputs.tables, table.name: [source]})
        return narrowed(plan, inputs).tables[table.name][0]

    def require_allowed(self, settings: Mapping[str, Any]) -> None:
        tables = named_tables(settings)
        if not self.may_query and any(
            each.query or each.file not in (None, EXAMPLE.name) for each in tables
        ):
            raise refusal("no_sql_when_shared")

    def take_settings(self, settings: Mapping[str, Any]) -> None:
        """Take in a plan's flat settings. Its metrics take the place of those that were there."""
        settings = dict(settings)
        if tables := settings.pop("tables", None):
            self.require_allowed(tables)
        if settings.keys() & {"value", "event", "funnel"}:
            settings = dict.fromkeys(PARTS["metric"].keys() - {"goal"}) | settings
        self.draft.answers.update(settings)
        if tables:
            self.take_plan(tables)

    def take_plan(self, settings: Mapping[str, Any]) -> None:
        """Take in a plan file's tables. One whose file is not to be found waits for an upload."""
        self.require_allowed(settings)
        tables = named_tables(settings)
        self.begin()
        with self.draft.changing_files() as (record, _):
            own = {name: dict(each) for name, each in settings.items()}
            record.answers["tables"] = self.answers | own
            with_source = [each.name for each in tables if each.has_source]
            record.tables = [each for each in record.tables if each.table not in with_source]
        self.fill_in()

    def fill_in(self) -> None:
        """Read each table that has a source, and no copy yet."""
        held = {each.table for each in self.draft.record.tables}
        offers = reversed(self.offers())
        uploaded = {each.file.name: each for each in offers if each.file and not each.is_kept}
        for table in assignments_first(e for e in named_tables(self.answers) if e.name not in held):
            path = Path(table.file or "")
            if table.connection:
                self.take_from(Offer(table.connection), table)
            elif path.name in uploaded:
                if path.name == EXAMPLE.name and not table.query:
                    table = replace(table, table=table.table or table.name)
                self.take_from(uploaded[path.name], replace(table, file=None))
            elif table.file and self.may_query and path.exists():
                table = replace(table, file=str(path.absolute()))
                self.keep(table, _copied(sources_for(table, Plan(), Round())))

    def remove(self, name: str) -> None:
        with self.draft.changing_files() as (record, _):
            record.tables = [each for each in record.tables if each.table != name]
            record.answers["tables"] = {k: own for k, own in self.answers.items() if k != name}
            if record.answers.get("table") == name:
                record.answers.update(table=None, value=None, event=None, metric=None)

    def keep(
        self, table: TablePlan, files: Sequence[File], *, role: str = "", is_simulated: bool = False
    ) -> None:
        """A table of the same name keeps its role and columns, and takes these rows."""
        with self.draft.changing_files() as (record, drafts):
            tables, role = self.answers, role or likely_role(table.name)
            if role == "assignments" and any(own.get("role") == role for own in tables.values()):
                role = "events"
            tables[table.name] = _with_source(tables.get(table.name, {"role": role}), table)
            named_tables({name: {} for name in tables})
            kept = drafts.kept(record, [replace(file, table=table.name) for file in files])
            record.tables = [*(each for each in record.tables if each.table != table.name), *kept]
            record.answers["tables"] = tables
            record.is_simulated |= is_simulated


def newer_database(experiment: Experiment, file: File, *, may_query: bool) -> Inputs:
    """Read an experiment's tables again from a newer copy of the database that they came from."""
    own = [each for each in experiment.plan.tables if each.table or each.query]
    own = [each for each in own if not each.connection]
    if not own:
        raise refusal("not_of_a_database", file=file.name, name=experiment.name)
    if any(each.query for each in own) and not experiment.record.is_attached:
        raise refusal("not_attached", name=experiment.name)
    offer = Offer(file.name, file)
    sources = {each.name: [offer.source(each, may_query=may_query)] for each in own}
    return Inputs(sources).snapshot()


def table_name(file: str) -> str:
    """Name a table after its file, less the endings that say its format."""
    stem = _FORMAT_ENDINGS.sub("", PurePath(file).name)
    return stem.replace(".", "_").strip("_ ") or "table"


def assignments_first(tables: Iterable[TablePlan]) -> list[TablePlan]:
    """They say which rows of the others to fetch."""
    return sorted(
        tables, key=lambda each: Role.ASSIGNMENTS not in (each.role, likely_role(each.name))
    )


def _copied(sources: Sequence[Source]) -> list[File]:
    return [file for each in sources for file in each.snapshot().files()]


def _with_source(answers: Mapping[str, Any], table: TablePlan) -> dict[str, Any]:
    """Keep the answers about a table, but take from `table` where its rows come from."""
    kept = {key: value for key, value in answers.items() if key not in _SOURCE_KEYS}
    return kept | {key: value for key, value in table.to_dict().items() if key in _SOURCE_KEYS}

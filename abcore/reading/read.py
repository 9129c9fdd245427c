"""Read tables as whichever shape they have."""

from collections.abc import Sequence
from dataclasses import replace

from abcore.base.progress import Progress, no_progress
from abcore.messages import refusal
from abcore.plans.plan import Plan
from abcore.plans.tables import Role
from abcore.reading.findings import of_files
from abcore.reading.log import read_log
from abcore.reading.result import Reading
from abcore.reading.summaries import read_summaries
from abcore.schema import vocabulary as words
from abcore.schema.currencies import currency_columns
from abcore.schema.experiments import experiment_columns
from abcore.schema.layout import lay_out
from abcore.schema.several import as_one_table
from abcore.schema.summary_columns import summary_columns
from abcore.sources.spark import sample_every_label, sent_to_spark
from abcore.sources.table import Table, with_care


def read(
    tables: Sequence[Table],
    plan: Plan,
    progress: Progress = no_progress,
    *,
    needs_arms: bool = True,
    lists_rows: bool = False,
) -> Reading:
    """The events come first among the tables. `lists_rows` asks for `Reading.needed_places`."""
    is_in_spark = any(table.is_in_spark for table in tables)
    if is_in_spark:
        frames = (part.spark_frame for table in tables for part in table.parts)
        session = next(each for each in frames if each is not None).sparkSession
        tables = [sent_to_spark(table, session) for table in tables]
        _prepare_spark([table for table in tables if table.rows])
    for table in tables:
        if not table.rows and (table is tables[0] or table.role is Role.ASSIGNMENTS):
            raise refusal("no_rows", table=table.name)

    def work() -> Reading:
        of_one_table = as_one_table(plan, tables[0])
        columns = summary_columns(tables[0], of_one_table) if len(tables) == 1 else None
        if not columns:
            layout = lay_out(tables, plan, needs_arms=needs_arms)
            return read_log(layout, progress, needs_arms=needs_arms, lists_rows=lists_rows)
        if is_in_spark:
            raise refusal("spark_summaries")
        return read_summaries(tables[0], columns, of_one_table)

    try:
        reading = with_care(tables, work)
    except OSError as error:
        raise refusal("reading_failed", reason=error.strerror or error) from None
    return replace(reading, notes=(*reading.notes, *of_files(tables)))


def _prepare_spark(tables: Sequence[Table]) -> None:
    """Guesses are made from a sample, which must not miss a second experiment or a rare event."""
    for table in tables:
        if len(table.parts) > 1 or not table.is_in_spark:
            raise refusal("spark_mixed")
        (part,) = table.parts
        telling = [
            *experiment_columns(table.columns),
            *words.ranked(table.columns, words.EVENT)[:1],
        ]
        for column in (*telling, *currency_columns(table)):
            sample_every_label(part, column)
        table.find_nested_columns()

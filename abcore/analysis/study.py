"""An analysis that can be changed, redoing only the stages that a change touches."""

from dataclasses import dataclass, replace
from typing import Any

from abcore.analysis.judged import Analysis, judge
from abcore.analysis.measured import measure
from abcore.arrays import Progress, no_progress
from abcore.ingest.read import Opened, read
from abcore.ingest.reading import Reading
from abcore.notes import Note
from abcore.options import Options
from abcore.options.analysis import NO_COLUMN

SIMULATED = Note("simulated", "These data are simulated.", "info")


def pinned(options: Options) -> Options:
    """Options under which a later file is read the same way: counting rows must then be said, not left to a guess."""
    return options if options.value or options.event or options.summary else replace(options, value=(NO_COLUMN,))


@dataclass(frozen=True)
class Study:
    opened: Opened
    reading: Reading
    analysis: Analysis

    @staticmethod
    def of(opened: Opened, options: Options, progress: Progress = no_progress) -> "Study":
        reading = read(opened, options, progress)
        if opened.simulated_log is not None:
            reading = replace(reading, notes=(SIMULATED, *reading.notes))
        return Study(opened, reading, judge(measure(reading, progress=progress)))

    def changed(self, progress: Progress = no_progress, **changes: Any) -> "Study":
        before = self.analysis
        options = before.options.changed(**changes)
        if options.part("columns", "reading") != before.options.part("columns", "reading"):
            return Study.of(self.opened, pinned(options), progress)
        measured = before.measured
        if options.part("metric") != before.options.part("metric"):
            measured = measure(self.reading, options, progress)
            options = measured.options
        return replace(self, analysis=judge(measured, options, before.now))

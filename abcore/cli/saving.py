"""`abcore save`: one experiment, or one for each label of a column."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from abcore.base import timeline
from abcore.base.figures import counted, printable, quoted
from abcore.cli.analyze import in_spark, uses_spark
from abcore.cli.output import print_json, print_result, progress_line, tell
from abcore.cli.parser import description, plan_settings
from abcore.experiments import actions, watching
from abcore.experiments.catalogue import read_each
from abcore.experiments.experiment import Experiment
from abcore.messages import InputError, refusal
from abcore.plans.plan import Plan
from abcore.sources.parsed import ParsedRows
from abcore.store.record import About
from abcore.store.repository import Store
from abcore.views import text
from abcore.views.payload import SCHEMA
from abcore.views.record import schedule_in_words


def save(arguments: Namespace) -> None:
    if arguments.each:
        _save_each(arguments)
    elif arguments.files or arguments.plan:
        save_one(arguments)
    else:
        raise refusal("name_and_file")


def save_one(arguments: Namespace) -> None:
    store, about = Store(), About(name=arguments.name, **description(arguments)).checked()
    store.require_free(about.name)
    waiting = store.waiting_as(about.name)
    draft = _draft(arguments, (waiting.settings if waiting else {}) | plan_settings(arguments))
    inputs = replace(draft.pipeline.inputs, parsed=ParsedRows())
    draft = replace(draft, pipeline=replace(draft.pipeline, inputs=inputs))
    with progress_line() as progress:
        draft = draft.analysed(progress)
    draft.pipeline.release()
    experiment = actions.save(store, draft, about)
    if (follow := experiment.record.follow) and follow.every:
        tell(f"Its tables are read every {schedule_in_words(follow.every)}, while abcore runs.")
    tell(f"Saved {quoted(experiment.name)}. {text.guesses(draft.analysis.measured.guessed)}")
    print_result(arguments, experiment)


def _draft(arguments: Namespace, settings: dict[str, object]) -> Experiment:
    plan, taken_at = Plan.parse(settings), timeline.now()
    if uses_spark(arguments):
        (plan, inputs), follow = in_spark(arguments, plan), None
    else:
        plan, inputs, follow = watching.take_with_plan(
            plan,
            arguments.files,
            arguments.assignments,
            follow=arguments.follow,
            every=watching.seconds_in(arguments.refresh_every),
        )
    return Experiment.draft("", inputs, plan, follow=follow, taken_at=taken_at)


def _save_each(arguments: Namespace) -> None:
    if arguments.report or uses_spark(arguments):
        raise refusal("each_alone", option="report" if arguments.report else "engine")
    is_only_word = not arguments.files and "tables" not in plan_settings(arguments)
    if is_only_word or Path(arguments.name).expanduser().is_file():
        arguments.name, arguments.files = "", [arguments.name, *arguments.files]
    store, whole = Store(), _draft(arguments, plan_settings(arguments))
    about = About(name="", **description(arguments))
    saved: dict[str, str] = {}
    refused: dict[str, InputError] = {}
    with progress_line() as progress:
        outcomes = read_each(whole, arguments.each, progress)
        for done, (label, outcome) in enumerate(outcomes.items()):
            name = f"{arguments.name} {label}".strip()
            progress(done / len(outcomes), f"Saving {done + 1:,} of {len(outcomes):,}")
            try:
                if isinstance(outcome, InputError):
                    raise outcome
                kept = actions.save(store, outcome, replace(about, name=name))
                saved[name] = kept.verdict.headline
            except InputError as error:
                if error.may_pass:
                    raise
                refused[name] = error
    _tell_of_each(arguments, saved, refused)


def _tell_of_each(
    arguments: Namespace, saved: dict[str, str], refused: dict[str, InputError]
) -> None:
    for name, error in refused.items():
        tell(f"Not saved: {quoted(name)}. {error}")
    if not saved:
        raise refusal("none_saved", count=len(refused))
    if arguments.json:
        reasons = {name: str(error.said) for name, error in refused.items()}
        print_json({"schema": SCHEMA, "saved": list(saved), "not_saved": reasons})
    else:
        rows = [{"Name": name, "Verdict": headline} for name, headline in saved.items()]
        print(printable(text.table(rows)), flush=True)
    tell(f"Saved {len(saved):,} of {counted(len(saved) + len(refused), 'experiment')}.")

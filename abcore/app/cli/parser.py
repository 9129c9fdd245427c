"""Commands and flags. Only light modules are imported here, so that `--help` is quick."""

import re
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from abcore import __version__
from abcore.config import values
from abcore.config.documents import merged_settings
from abcore.config.options import Option
from abcore.config.plan import OPTIONS, PARTS
from abcore.config.requests import AATestRequest, PowerRequest
from abcore.core.messages import OPPOSITES, as_flag

_ABOUT = "Watch A/B experiments with a verdict that stays valid however often you look."
_OPPOSITE_HELP = {
    "lower_is_better": "A rise is good, whatever the metric's name.",
    "drop_duplicates": "Identical rows are events of their own, and all count.",
}
OF_A_LOG = {
    name: option
    for name, option in OPTIONS.items()
    if name in (*PARTS["data"], *PARTS["metric"], "control", "cluster")
    and name not in ("goal", "metric_name")
}
"""The options with which the planner reads a log."""


class _Once(Action):
    """Stores a value, and refuses a different one for the same option."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None
    ) -> None:
        value = self.const if self.nargs == 0 else values
        earlier = vars(namespace).setdefault("_seen", {}).setdefault(self.dest, (flag, value))
        if earlier[1] != value:
            both = [
                each if self.nargs == 0 else f"{each} {own}"
                for each, own in (earlier, (flag, value))
            ]
            mend = "Join them with AND." if self.dest == "filter" else "Drop one."
            parser.error(f"{both[0]} and {both[1]} were both given, and only one can hold. {mend}")
        setattr(namespace, self.dest, value)


def given(arguments: Namespace, options: Mapping[str, Option]) -> dict[str, Any]:
    """The flags that were given, of these options."""
    found = {name: getattr(arguments, name, None) for name in options}
    return {name: value for name, value in found.items() if value is not None}


def description(arguments: Namespace) -> dict[str, Any]:
    """Collect the hypothesis, the owner and the tags, where they were given."""
    found = {name: getattr(arguments, name, None) for name in ("hypothesis", "owner", "tags")}
    return {name: value for name, value in found.items() if value is not None}


def plan_settings(arguments: Namespace) -> dict[str, Any]:
    """Collect the plan's settings from its file and from the flags, which override the file."""
    return merged_settings(arguments.plan, given(arguments, OPTIONS))


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="abcore", description=_ABOUT)
    parser.add_argument("--version", action="version", version=f"abcore {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for add in (_app, _analyze, _check, _before_data, _save, _show, _update, _look_after, _watch):
        add(commands)
    return parser


def parse(arguments: Sequence[str] | None) -> Namespace:
    """Files may follow a flag, as in `update NAME --append FILE`, which argparse does not allow."""
    parser = build_parser()
    parsed, rest = parser.parse_known_args(arguments)
    if rest and ("files" not in parsed or any(each.startswith("-") for each in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        parsed.files = [*parsed.files, *rest]
    return parsed


def _command(commands: Any, usage: str, run: str, summary: str) -> ArgumentParser:
    """`usage` starts with the command's name. `run` is the module and function that do it."""
    name, *rest = usage.split()
    command: ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=summary,
        allow_abbrev=False,
        usage=f"abcore {usage} [options]" if rest else None,
    )
    command.register("action", None, _Once)
    command.register("action", "store", _Once)
    command.register("action", "store_const", partial(_Once, nargs=0))
    command.set_defaults(run=f"abcore.app.cli.{run}")
    command._negative_number_matcher = re.compile(r"-\.?\d")  # "--range -5,5" is a value.
    return command


def _switch(command: ArgumentParser, flag: str, help: str) -> None:
    command.add_argument(flag, action="store_true", help=help)


def _add_options(group: Any, options: Mapping[str, Option]) -> None:
    for name, option in options.items():
        if option.in_files_only:
            continue
        flag, help = as_flag(name), option.help.replace("%", "%%")
        if option.parse is values.flag:
            group.add_argument(flag, action="store_const", const=True, help=help)
            if name in OPPOSITES:
                opposite, help = as_flag(name, "no"), _OPPOSITE_HELP[name]
                group.add_argument(
                    opposite, action="store_const", const=False, dest=name, help=help
                )
        else:
            action = "append" if option.repeats else "store"
            group.add_argument(flag, action=action, metavar=option.metavar, help=help)


def _add_json(command: ArgumentParser) -> None:
    _switch(command, "--json", "Print JSON.")


def _add_outputs(command: ArgumentParser) -> None:
    _add_json(command)
    command.add_argument("--report", metavar="OUT.html", help="Also write a self-contained report.")


def _add_engine(command: ArgumentParser) -> None:
    engines, help = ("local", "spark"), "With spark, FILE is a Parquet path or a table."
    command.add_argument("--engine", choices=engines, default="local", help=help)
    help = "Where Spark runs (default: here)."
    command.add_argument("--spark-master", default="local[*]", metavar="URL", help=help)


def _add_analysis(command: ArgumentParser, files: str) -> None:
    _add_outputs(command)
    command.add_argument(
        "files",
        nargs=files,
        metavar="FILE",
        help="Data files or a folder; a SQLite or DuckDB file; or NAME=FILE for each table. None "
        "are needed where the plan has tables.",
    )
    help = "A second file that says who is in which variant."
    command.add_argument("--assignments", metavar="FILE", help=help)
    help = "Settings, tables and further metrics; flags override it."
    command.add_argument("--plan", metavar="FILE.toml", help=help)
    for part, options in PARTS.items():
        _add_options(command.add_argument_group(part), options)


def _add_saved_data(command: ArgumentParser, files: str) -> None:
    _switch(command, "--follow", "Pick up the file or folder as it grows.")
    help = "Read the plan's tables again on this schedule, such as 30m, 6h or 1d; or never."
    command.add_argument("--refresh-every", metavar="TIME", help=help)
    _add_engine(command)
    _add_analysis(command, files)


def _app(commands: Any) -> None:
    app = _command(commands, "app", "serve:serve", "Open the dashboard.")
    help = "The port to listen on (default: 8501, or the next free one)."
    app.add_argument("--port", type=int, metavar="N", help=help)
    help = "Listen here; any but loopback is shared."
    app.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help=help)
    help = "Serve it under this path, as a reverse proxy may need."
    app.add_argument("--base-path", metavar="PATH", help=help)
    _switch(app, "--shared", "Treat loopback as shared, as behind a proxy. A password does too.")
    _switch(app, "--allow-editing", "Let a shared dashboard's visitors upload and edit.")


def _analyze(commands: Any) -> None:
    summary = "Confidence intervals and a verdict from a file."
    analyze = _command(commands, "analyze FILE...", "analyze:analyze", summary)
    help = "Also write the rows that were left out, with reasons."
    analyze.add_argument("--left-out", metavar="OUT.csv", help=help)
    help = "Also give the steps from a plain pivot of the file to this result. It takes longer."
    analyze.add_argument("--bridge", action="store_true", help=help)
    _add_engine(analyze)
    _add_analysis(analyze, "*")


def _check(commands: Any) -> None:
    summary = "Test a plan on your own data, by splitting its users again."
    check = _command(commands, "check FILE...", "studies:check", summary)
    check.add_argument(
        "--saved", metavar="NAME", help="Check a saved experiment's plan on its data."
    )
    _add_options(check, AATestRequest.options())
    _add_analysis(check, "*")


def _before_data(commands: Any) -> None:
    simulate = _command(commands, "simulate", "studies:simulate", "Run a simulation spec.")
    simulate.add_argument("spec", metavar="SPEC", help="A TOML or JSON file.")
    help = "Also write one run of the first fixed split as an event log."
    simulate.add_argument("--log", metavar="OUT.csv", help=help)
    _add_json(simulate)

    summary = "Users, days and the smallest detectable effect."
    plan = _command(commands, "plan [FILE...] --effect E", "studies:plan", summary)
    help = "A past log, with or without variants, to replay day by day."
    plan.add_argument("files", nargs="*", metavar="FILE", help=help)
    help = "The metric, its guardrails and any tables; flags override it."
    plan.add_argument("--plan", metavar="FILE.toml", help=help)
    _add_json(plan)
    help = "Write the length, alpha, split and margin as a plan that is fixed in advance."
    plan.add_argument("--out", metavar="OUT.toml", help=help)
    help = "Save that plan as an experiment, which its first data will join."
    plan.add_argument("--launch", metavar="NAME", help=help)
    _add_description(plan)
    _add_options(plan, PowerRequest.options())
    _add_options(plan.add_argument_group("reading the log"), OF_A_LOG)


def _add_description(command: ArgumentParser) -> None:
    command.add_argument("--hypothesis", metavar="TEXT", help="What the team expects, and why.")
    command.add_argument("--owner", metavar="TEXT", help="Whom to ask about it.")
    help = "A word to find it by; repeat for more."
    command.add_argument("--tag", action="append", dest="tags", metavar="TEXT", help=help)


def _save(commands: Any) -> None:
    summary = "Save an experiment, with its plan and a copy of its data."
    save = _command(commands, "save NAME FILE...", "saved:save", summary)
    _add_description(save)
    help = "Save one experiment for each label of this column. NAME is then optional, and comes "
    save.add_argument("--each", metavar="COL", help=help + "before each label.")
    save.add_argument("name", metavar="NAME")
    _add_saved_data(save, "*")


def _show(commands: Any) -> None:
    summary = "List saved experiments, those needing action first."
    listing = _command(commands, "list", "overview:list_all", summary)
    help = "Only those with these words in the name, hypothesis, owner, tags or metric."
    listing.add_argument("--search", default="", metavar="TEXT", help=help)
    _add_json(listing)
    _switch(listing, "--archived", "Include archived experiments.")
    help = "Print the list as CSV; or with a path, also write it there."
    listing.add_argument("--csv", nargs="?", const="-", metavar="OUT.csv", help=help)

    digest = _command(commands, "digest", "overview:digest", "Sum up the board in a few lines.")
    _switch(digest, "--post", "Also post them to ABCORE_WEBHOOK.")
    digest.add_argument("--webhook", metavar="URL", help="Also post them to this webhook.")

    show = _command(commands, "show", "saved:show", "Show a saved experiment's result.")
    show.add_argument("name", metavar="NAME")
    _add_outputs(show)
    _switch(show, "--summary", "Print a few lines to paste into chat.")
    show.add_argument(
        "--looks", metavar="OUT.csv", help="Also write every period's figures as CSV."
    )


def _update(commands: Any) -> None:
    summary = "Give a saved experiment new data, or change its plan. With neither, refresh it."
    update = _command(commands, "update NAME [FILE...]", "overview:update", summary)
    _switch(update, "--all", "Refresh every experiment that has a source and is not archived.")
    _switch(update, "--append", "Add the files to the data, instead of replacing it.")
    _switch(update, "--full", "Read every row again, whatever a lookback says.")
    _switch(update, "--attach", "Let an imported experiment run its queries and open its paths.")
    _switch(update, "--yes", "Do not ask when the new data hold less than the saved ones.")
    help = "Why the plan changes; or alone, why it was changed before."
    update.add_argument("--reason", default=None, metavar="TEXT", help=help)
    update.add_argument("name", nargs="?", metavar="NAME")
    _add_saved_data(update, "*")

    summary = "Go back to the data that an experiment had before its last update."
    undo = _command(commands, "undo", "saved:undo", summary)
    undo.add_argument("name", metavar="NAME")
    _add_outputs(undo)


def _look_after(commands: Any) -> None:
    def named(name: str, summary: str) -> ArgumentParser:
        command = _command(commands, name, f"records:{name}", summary)
        command.add_argument("name", metavar="NAME")
        return command

    decide = named("decide", "Record what the team decided.")
    decide.add_argument("text", nargs="?", default="", metavar="TEXT")
    decide.add_argument("--shipped", metavar="ARM", help="The variant that went to all users.")
    _switch(decide, "--undo", "Take the decision back.")
    decide.add_argument("--on", metavar="DATE", help="When it was decided (default: today).")
    edit = named("edit", "Change an experiment's name, hypothesis, owner or tags.")
    edit.add_argument("--name", dest="new_name", metavar="NAME", help="Its new name.")
    _add_description(edit)
    archive = named("archive", "Put an experiment away; it is no longer refreshed.")
    _switch(archive, "--undo", "Bring it back.")
    delete = named("delete", "Delete an experiment for good.")
    _switch(delete, "--yes", "Do not ask.")
    export = named("export", "Write an experiment, with its data and history, as one file.")
    export.add_argument("out", metavar="OUT.abcore")
    _switch(export, "--all-data", "Include the rows and columns that its plan does not use.")
    importing = _command(commands, "import", "records:import_file", "Read an exported experiment.")
    importing.add_argument("file", metavar="FILE.abcore")
    importing.add_argument("--name", metavar="NAME", help="Save it under another name.")


def _watch(commands: Any) -> None:
    summary = "Refresh the experiments that update automatically, and tell a webhook of changes."
    watch = _command(commands, "watch", "records:watch", summary)
    _switch(watch, "--once", "One round, for cron.")
    help = "A chat's webhook, or an smtp:// address (default: ABCORE_WEBHOOK)."
    watch.add_argument("--webhook", metavar="URL", help=help)
    help = "Between rounds (default: 60)."
    watch.add_argument("--interval", type=float, default=60, metavar="SECONDS", help=help)

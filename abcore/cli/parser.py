"""Commands and flags. Only light modules are imported here, so that `--help` is quick."""

import argparse
import re
from typing import Any

from abcore import __version__
from abcore.options import Options, values
from abcore.options.check import CheckRequest
from abcore.options.declare import Declared, flag_of
from abcore.options.planning import PlanRequest

_GROUPS = ("columns", "reading", "metric", "plan")


def _add_declared(parser: Any, declared: type[Declared], group: str = "") -> None:
    for name, each in declared.declarations().items():
        if each.group == group:
            form: dict[str, Any] = {"metavar": each.metavar, "action": "append" if each.repeats else "store"}
            if each.parse is values.flag:
                form = {"action": "store_const", "const": True}
            parser.add_argument(flag_of(name), help=each.help.replace("%", "%%"), **form)


def given(arguments: argparse.Namespace, declared: type[Declared]) -> dict[str, Any]:
    return {name: value for name in declared.declarations() if (value := getattr(arguments, name, None)) is not None}


def _add_analysis(parser: argparse.ArgumentParser, files: str = "+") -> None:
    parser.add_argument("files", nargs=files, metavar="FILE", help="Data files, or a folder of them.")
    groups = {name: parser.add_argument_group(name) for name in _GROUPS}
    groups["columns"].add_argument("--assignments", metavar="FILE", help="A second file that says who is in which arm.")
    groups["plan"].add_argument("--plan", metavar="FILE.toml", help="Settings and further metrics; flags override it.")
    for name, group in groups.items():
        _add_declared(group, Options, name)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="abcore", description="Watch A/B experiments with a verdict that stays valid however often you look."
    )
    parser.add_argument("--version", action="version", version=f"abcore {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(
        name: str, run: str, summary: str, usage: str | None = None, *, json: bool = False
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=summary, allow_abbrev=False, usage=usage and f"abcore {name} {usage}"
        )
        sub.set_defaults(run=run)
        sub._negative_number_matcher = re.compile(r"-\.?\d")  # So that "--range -5,5" is a value, not a flag.
        if json:
            sub.add_argument("--json", action="store_true", help="Print JSON.")
        return sub

    app = command("app", "app:serve", "Open the dashboard.")
    app.add_argument(
        "--port", type=int, metavar="N", help="The port to listen on (default: 8501, or the next free one)."
    )
    app.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help="Listen here; any but loopback is shared.")
    app.add_argument("--shared", action="store_true", help="Require a login on loopback too, behind a reverse proxy.")
    app.add_argument("--allow-editing", action="store_true", help="Let a shared dashboard's visitors upload and edit.")

    analyze = command("analyze", "analyze:analyze", "Bands and a verdict from a file.", "FILE... [options]", json=True)
    analyze.add_argument("--left-out", metavar="OUT.csv", help="Also write the rows that were left out, with reasons.")
    _add_analysis(analyze)

    check = command(
        "check",
        "check:check",
        "Test a plan on your own data, by splitting its users again.",
        "FILE... [options]",
        json=True,
    )
    check.add_argument("--saved", metavar="NAME", help="Check a saved experiment's plan on its data.")
    _add_declared(check, CheckRequest)
    _add_analysis(check, "*")

    simulate = command("simulate", "simulate:simulate", "Run a simulation spec.", json=True)
    simulate.add_argument("spec", metavar="SPEC", help="A TOML or JSON file.")
    simulate.add_argument(
        "--log", metavar="OUT.csv", help="Also write one run of the first fixed split as an event log."
    )

    plan = command(
        "plan",
        "simulate:plan",
        "Users, days and the smallest detectable effect.",
        "--users N --effect E [options]",
        json=True,
    )
    _add_declared(plan, PlanRequest)

    save = command(
        "save",
        "saved:save",
        "Save an experiment, with its plan and a copy of its data.",
        "NAME FILE... [options]",
        json=True,
    )
    listing = command("list", "saved:list_all", "List saved experiments, those needing action first.", json=True)
    show = command("show", "saved:show", "Show a saved experiment's result.", json=True)
    update = command(
        "update",
        "saved:update",
        "Give a saved experiment new data, or change its plan.",
        "NAME [FILE...] [options]",
        json=True,
    )
    decide = command("decide", "saved:decide", "Record what the team decided.")
    archive = command("archive", "saved:archive", "Put an experiment away; it is no longer refreshed.")
    delete = command("delete", "saved:delete", "Delete an experiment for good.")
    export = command("export", "saved:export", "Write an experiment, with its data and history, as one file.")
    importing = command("import", "saved:import_file", "Read an exported experiment.")
    for each in (save, show, update, decide, archive, delete, export):
        each.add_argument("name", metavar="NAME")
    for each in (analyze, check, save, show, update):
        each.add_argument("--report", metavar="OUT.html", help="Also write a self-contained report.")
    for each in (analyze, save, update):
        each.add_argument(
            "--engine",
            choices=("local", "spark"),
            default="local",
            help="With spark, FILE is a Parquet path or a table.",
        )
        each.add_argument("--spark-master", default="local[*]", metavar="URL", help="Where Spark runs (default: here).")
    for each in (save, update):
        each.add_argument("--follow", action="store_true", help="Pick up the file or folder as it grows.")
    save.add_argument("--hypothesis", default="", metavar="TEXT", help="What the team expects, and why.")
    update.add_argument("--append", action="store_true", help="Add the files to the data, instead of replacing it.")
    _add_analysis(save)
    _add_analysis(update, "*")
    listing.add_argument("--archived", action="store_true", help="Include archived experiments.")
    show.add_argument("--summary", action="store_true", help="Print a few lines to paste into chat.")
    show.add_argument("--looks", metavar="OUT.csv", help="Also write every look as CSV.")
    decide.add_argument("text", metavar="TEXT")
    decide.add_argument("--on", metavar="DATE", help="When it was decided (default: today).")
    archive.add_argument("--undo", action="store_true", help="Bring it back.")
    delete.add_argument("--yes", action="store_true", help="Do not ask.")
    export.add_argument("out", metavar="OUT.abcore")
    importing.add_argument("file", metavar="FILE.abcore")
    importing.add_argument("--name", metavar="NAME", help="Save it under another name.")

    watch = command("watch", "watch:watch", "Refresh followed experiments, and tell a webhook of changes.")
    watch.add_argument("--once", action="store_true", help="One round, for cron.")
    watch.add_argument("--webhook", metavar="URL", help="A Slack-compatible webhook (default: ABCORE_WEBHOOK).")
    watch.add_argument("--interval", type=float, default=60, metavar="SECONDS", help="Between rounds (default: 60).")
    return parser

"""Commands and flags. Only light modules are imported here, so that `--help` is quick."""

import argparse
import re
from typing import Any

from abcore import __version__
from abcore.options import Options, values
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


def _add_analysis(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="Data files, or a folder of them.")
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

    analyze = command("analyze", "analyze:analyze", "Bands and a verdict from a file.", "FILE... [options]", json=True)
    analyze.add_argument("--report", metavar="OUT.html", help="Also write a self-contained report.")
    analyze.add_argument("--left-out", metavar="OUT.csv", help="Also write the rows that were left out, with reasons.")
    _add_analysis(analyze)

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
    return parser

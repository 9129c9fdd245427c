"""The public interface of whichever abcore is imported, as a list of facts.

At a release, write its fixture once: `python -m tests.released.surface > FILE.txt`. A later
version may add facts, and may lose none.
"""

import contextlib
import inspect
import io
import json
import os
import tempfile
from itertools import product
from pathlib import Path

import abcore
from abcore.cli import main
from abcore.cli.parser import build_parser

DATA = Path(__file__).parent.parent / "data"
SHOP, EQUAL_ARMS = DATA / "shop.csv", DATA / "equal_arms.csv"
WORLD = {"population": "growing", "means": {"A": 0, "B": 2}, "sigma_user": 1, "periods": 200}
SPEC = {"runs": 5, "world": WORLD, "strategy": [{"policy": "split"}, {"policy": "etc"}]}
GUARDRAIL = {"name": "Orders", "role": "guardrail", "value": "orders", "margin": "20%"}
COHORT = {"population": "static", "users": 9000, "effect": 0.2, "sigma_user": 1, "sigma_noise": 1}


ALLOWS = {None: ["1"], "+": ["+"], "?": ["?", "1", ""], "*": ["*", "+", ""]}
"""An argument that has become optional still takes what it did."""


def commands():
    (subcommands,) = build_parser()._subparsers._group_actions
    for name, command in subcommands.choices.items():
        places = [action for action in command._actions if not action.option_strings]
        for counts in product(*(ALLOWS[each.nargs] for each in places)):
            yield f"command {name} takes {' '.join(filter(None, counts)) or 0}"
        for action in command._actions:
            for flag in action.option_strings:
                yield f"flag {name} {flag} takes {1 if action.nargs is None else action.nargs}"
                is_list = action.metavar and "|" in action.metavar and action.metavar.islower()
                for choice in action.choices or (action.metavar.split("|") if is_list else ()):
                    yield f"flag {name} {flag} may be {choice}"


def functions():
    for module in (abcore, abcore.bounds):
        for name in module.__all__:
            yield f"name {module.__name__}.{name}"
            if inspect.isfunction(function := getattr(module, name)):
                yield from _parameters(name, function)


def _parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"argument {place} of {name} is {each.name}"
        elif each.kind is each.KEYWORD_ONLY:
            yield f"keyword {each.name} of {name}"
        if each.default is not each.empty:
            yield f"default of {each.name} in {name} is {each.default!r}"


def results():
    analysed = abcore.analyze(SHOP, time="none")
    objects = {
        "analyze": analysed,
        "verdict": analysed.verdict,
        "note": analysed.notes[0],
        "error": abcore.InputError("A message.", option="arm", choices=["A"], question="Which?"),
        "check": abcore.check(SHOP, runs=100),
        "simulate": abcore.simulate(SPEC),
        "plan": abcore.plan(**COHORT, horizon=3),
    }
    for name, result in objects.items():
        own = set(dir(result)) - set(dir(ValueError))
        yield from (f"attribute {name}.{each}" for each in own if not each.startswith("_"))
        if hasattr(result, "to_frame"):
            yield from (f"column {name}.{column}" for column in result.to_frame())
        if hasattr(result, "to_dict"):
            yield from _fields(f"{name}()", result.to_dict())
    for method in (abcore.Result.plot, abcore.Result.to_html):
        yield from _parameters(method.__qualname__, method)


def printed(folder):
    plan, spec, log = folder / "plan.json", folder / "spec.json", folder / "log.csv"
    plan.write_text(json.dumps({"cap": "99%", "covariate": "history", "metrics": [GUARDRAIL]}))
    spec.write_text(json.dumps(SPEC))
    for arguments in (
        ["analyze", SHOP, "--horizon", "14"],
        ["analyze", SHOP, "--end", "2026-03-08"],
        ["analyze", EQUAL_ARMS, "--value", "revenue", "--plan", plan, "--by", "orders"],
        ["save", "Shop", SHOP],
        ["update", "Shop", "--alpha", "0.1"],
        ["show", "Shop"],
        ["list"],
        ["simulate", spec, "--log", log],
    ):
        out = io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(io.StringIO()):
            main([*map(str, arguments), "--json"])
        yield from _fields(arguments[0], json.loads(out.getvalue()))


def _fields(path, value):
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _fields(f"{path}.{key}", each)
    elif isinstance(value, list):
        for each in value:
            yield from _fields(f"{path}[]", each)
    else:
        yield f"field {path}"
        if value is not None:
            kind = {bool: "true or false", str: "text"}.get(type(value), "a number")
            yield f"field {path} is {kind}"


def surface(folder):
    """`folder` must be ABCORE_HOME."""
    return {*commands(), *functions(), *results(), *printed(folder)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ABCORE_HOME"] = scratch
        print("\n".join(sorted(surface(Path(scratch)))))

"""Users' SQL as a small tree. DuckDB parses the text, and only the nodes listed here are accepted.

Queries are built from the tree and never from the text. So an expression can read no file and no
other table, whoever wrote it.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import duckdb

from abcore.core.limits import MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH
from abcore.core.messages import InputError, refusal
from abcore.ingest.sources.workspace import Workspace


@dataclass(frozen=True)
class Column:
    name: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Number:
    written: str
    """The digits are kept, since a long id does not survive a float."""


@dataclass(frozen=True)
class Call:
    """An operator or a function. NULL, TRUE and FALSE are calls without arguments."""

    name: str
    arguments: "tuple[Node, ...]" = ()


Node = Column | Text | Number | Call
NULL = Call("null")
_ANY = 100
FUNCTIONS = {
    **dict.fromkeys(["abs", "floor", "ceil", "sqrt", "ln"], (1, 1)),
    "round": (1, 2),
    **dict.fromkeys(["coalesce", "least", "greatest"], (1, _ANY)),
    "nullif": (2, 2),
    "if": (3, 3),
    **dict.fromkeys(["lower", "upper", "trim", "length"], (1, 1)),
    **dict.fromkeys(["contains", "starts_with", "ends_with"], (2, 2)),
    **dict.fromkeys(["date", "hour", "isodow", "epoch"], (1, 1)),
}
"""Each function that may be called has the fewest and the most arguments that it takes."""
_OPERATORS = {
    **{sign: sign for sign in ("+", "-", "*", "/", "%")},
    "~~": "like",
    "~~*": "ilike",
    "COMPARE_EQUAL": "=",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
    "COMPARE_NOT_DISTINCT_FROM": "is",
    "COMPARE_IN": "in",
    "COMPARE_BETWEEN": "between",
    "CONJUNCTION_AND": "and",
    "CONJUNCTION_OR": "or",
    "OPERATOR_NOT": "not",
    "OPERATOR_IS_NULL": "is null",
    "OPERATOR_COALESCE": "coalesce",
    "CASE_EXPR": "case",
}
"""These go by DuckDB's names for them."""
_NEGATIONS = {
    "!~~": "like",
    "!~~*": "ilike",
    "COMPARE_NOTEQUAL": "=",
    "COMPARE_DISTINCT_FROM": "is",
    "COMPARE_NOT_IN": "in",
    "OPERATOR_IS_NOT_NULL": "is null",
}
_OF_OPERATORS = dict.fromkeys("+-", (1, 2)) | dict.fromkeys(
    ["*", "/", "%", "like", "ilike"], (2, 2)
)
_CASTS = {"date": "date", "timestamp": "as time", "boolean": "as truth", "double": "as number"}
_START = "SELECT "


@dataclass(frozen=True)
class Expression:
    """A tree, with what a message must say of where it was written."""

    tree: Node
    written: str
    option: str

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(n.name for n in walk(self.tree) if isinstance(n, Column)))

    @property
    def clauses(self) -> "list[Expression]":
        """These are the conditions that its outermost ANDs join."""
        if not (isinstance(self.tree, Call) and self.tree.name == "and"):
            return [self]
        parts = (Expression(each, self.written, self.option) for each in self.tree.arguments)
        return [clause for part in parts for clause in part.clauses]

    def refusal(self, key: str, **facts: Any) -> InputError:
        return refusal(key, option=self.option, written=self.written, **facts)


def walk(node: Node) -> Iterator[Node]:
    yield node
    for argument in node.arguments if isinstance(node, Call) else ():
        yield from walk(argument)


@lru_cache(maxsize=500)
def parse(written: str, option: str) -> Expression:
    """Parse one expression, or refuse it as the value of `option`."""
    blank = Expression(NULL, written, option)
    if len(written) > MAX_EXPRESSION_LENGTH:
        raise blank.refusal("bad_expression.long", limit=MAX_EXPRESSION_LENGTH)
    text = written.replace("\0", " ").encode(errors="replace").decode()
    _require_shallow(text, blank)
    found = _serialized(text)
    if found["error"]:
        raise _slip(found, text, blank)
    tree = _node(_only_expression(found, blank), blank, 0)
    if _unfolded_size(tree) > MAX_EXPRESSION_LENGTH:
        raise blank.refusal("bad_expression.deep", limit=MAX_EXPRESSION_DEPTH)
    return Expression(tree, written, option)


def _unfolded_size(node: Node) -> int:
    """Count the nodes of a query, which holds some arguments several times."""
    if not isinstance(node, Call):
        return 1
    sizes = [_unfolded_size(each) for each in node.arguments]
    repeated = {"nullif": sizes[:1], "between": sizes[:1], "in": 4 * sizes[:1]}
    repeated |= dict.fromkeys("/%", sizes[1:]) | dict.fromkeys(("least", "greatest"), sizes)
    return 1 + sum(sizes) + sum(repeated.get(node.name, ()))


@cache
def _workspace() -> Workspace:
    return Workspace()


def _serialized(text: str) -> dict[str, Any]:
    cursor = _workspace().cursor()
    ((found,),) = cursor.execute("SELECT json_serialize_sql(?)", [_START + text]).fetchall()
    try:
        return dict(json.loads(found))
    except RecursionError:
        return {"error": True, "is_too_deep": True}


def _require_shallow(text: str, blank: Expression) -> None:
    """Keep from the parser comments, which `a--b` makes by mistake, and what would take too long.

    It copies the subject of `CASE x WHEN` for each branch, so such subjects must not nest.
    """
    encoded, depth, is_in_subject = text.encode(), 0, False
    for start, _ in duckdb.tokenize(text):
        if encoded.startswith((b"--", b"/*"), start):
            place = len(encoded[:start].decode(errors="ignore")) + 1
            raise blank.refusal("bad_expression.comment", place=place)
        found = re.match(rb"\w+|.", encoded[start:], re.DOTALL)
        token = found[0].lower() if found else b""
        depth += (token in (b"(", b"[", b"{", b"case")) - (token in (b")", b"]", b"}", b"end"))
        if depth > MAX_EXPRESSION_DEPTH or (is_in_subject and token == b"case"):
            raise blank.refusal("bad_expression.deep", limit=MAX_EXPRESSION_DEPTH)
        is_in_subject = token == b"case" or (is_in_subject and token != b"when")


def _slip(found: Mapping[str, Any], text: str, blank: Expression) -> InputError:
    if found.get("is_too_deep"):
        return blank.refusal("bad_expression.deep", limit=MAX_EXPRESSION_DEPTH)
    if "position" not in found:
        return blank.refusal("bad_expression.several")
    before = (_START + text).encode()[: int(found["position"])].decode(errors="ignore")
    place = min(max(len(before) - len(_START), 0), len(text) - 1)
    key = "bad_expression.quote" if "unterminated" in found["error_message"] else "bad_expression"
    return blank.refusal(key, place=place + 1, rest=text[place:])


def _only_expression(found: Mapping[str, Any], blank: Expression) -> Any:
    """Take the one thing selected, provided that the rest is as in a bare SELECT."""

    def rest(statement: Mapping[str, Any]) -> dict[str, Any]:
        return {**statement["node"], "select_list": len(statement["node"].get("select_list", ()))}

    statements = found["statements"]
    if any("table_name" in each["node"].get("from_table", ()) for each in statements):
        raise blank.refusal("bad_expression.subquery")
    if list(map(rest, statements)) != list(map(rest, _serialized("1")["statements"])):
        raise blank.refusal("bad_expression.several")
    return statements[0]["node"]["select_list"][0]


def _node(given: Mapping[str, Any], blank: Expression, depth: int) -> Node:
    if depth > MAX_EXPRESSION_DEPTH:
        raise blank.refusal("bad_expression.deep", limit=MAX_EXPRESSION_DEPTH)
    if given["class"] == "SUBQUERY":
        raise blank.refusal("bad_expression.subquery")
    if given.get("alias"):
        raise blank.refusal("bad_expression.two_words", word=given["alias"])
    if given["class"] == "COLUMN_REF":
        return Column(".".join(given["column_names"]))
    if given["class"] == "CONSTANT":
        return _constant(given["literal"], blank)
    name, is_negated = _name(given, blank)
    arguments = tuple(_node(each, blank, depth + 1) for each in _children(given))
    fewest, most = (FUNCTIONS | _OF_OPERATORS).get(name, (1, MAX_EXPRESSION_LENGTH))
    if not fewest <= len(arguments) <= most:
        raise blank.refusal("bad_expression.arguments", name=name, count=len(arguments))
    call = Call("case" if name == "if" else name, arguments)
    return Call("not", (call,)) if is_negated else call


def _constant(literal: Mapping[str, str], blank: Expression) -> Node:
    kind, text = literal["kind"], literal.get("text", "")
    if kind == "STRING":
        return Text(text)
    if kind in ("INTEGER", "NUMERIC"):
        return Number(text.replace("_", ""))
    if kind == "BOOLEAN":
        return Call(text.lower())
    if kind == "NULL_LITERAL":
        return NULL
    raise _not_listed(kind.lower(), blank)


def _name(given: Mapping[str, Any], blank: Expression) -> tuple[str, bool]:
    """Give the node's name in the tree, and whether it is the negation of that."""
    name = given.get("function_name") or given["type"]
    if given["class"] == "CAST":
        target = str(given["type_expr"].get("type_name")).lower()
        if target not in _CASTS:
            raise _not_listed(f"cast as {target}", blank)
        return _CASTS[target], False
    has_more = any(given.get(each) for each in ("schema", "catalog", "filter", "distinct"))
    has_more |= any(each["name"] for each in given.get("arguments", ()))
    has_more |= bool(given.get("order_bys", {}).get("orders") or given.get("export_state"))
    if given["class"] == "WINDOW" or has_more:
        raise _not_listed(name, blank)
    if given["class"] == "FUNCTION" and not given["is_operator"]:
        if name.lower() not in FUNCTIONS:
            raise _not_listed(name, blank)
        return name.lower(), False
    if name not in (*_OPERATORS, *_NEGATIONS):
        raise _not_listed(name.lower(), blank)
    return _OPERATORS.get(name) or _NEGATIONS[name], name in _NEGATIONS


def _not_listed(name: str, blank: Expression) -> InputError:
    return blank.refusal("bad_expression.not_listed", name=name, known=", ".join(FUNCTIONS))


def _children(given: Mapping[str, Any]) -> list[Any]:
    """A CASE has each condition and its result in turn, and last the result otherwise."""
    branches = [
        each[k] for each in given.get("case_checks", ()) for k in ("when_expr", "then_expr")
    ]
    named = ("child", "left", "right", "input", "lower", "upper", "else_expr")
    return [
        *(each["expression"] for each in given.get("arguments", ())),
        *given.get("children", ()),
        *branches,
        *(given[name] for name in named if name in given),
    ]

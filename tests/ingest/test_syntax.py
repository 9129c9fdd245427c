"""Users' SQL is parsed into listed nodes or refused, and so can reach nothing but its own row."""

import random
import re

import pandas as pd
import pytest

import abcore
from abcore.config.plan import Plan
from abcore.core.messages import InputError
from abcore.ingest.columns.conditions import cells_of, require_columns_of
from abcore.ingest.columns.expressions import NUMBER, TRUTH, compiled
from abcore.ingest.syntax import Call, Column, Number, Text, parse
from tests.support.logs import WEEK
from tests.support.results import refused
from tests.support.tables import table_of


def test_a_tree_has_only_columns_constants_and_calls():
    assert parse("""a.b NOT IN ('x', -1.5) OR "two words" IS NULL""", "filter").tree == Call(
        "or",
        (
            Call("not", (Call("in", (Column("a.b"), Text("x"), Number("-1.5"))),)),
            Call("is null", (Column("two words"),)),
        ),
    )


@pytest.mark.parametrize(
    ("written", "place"),
    [("revenue > > 2", 11), ("é + é +", 7), ("größe = 'XL", 9), ("(revenue > 2))", 14)],
)
def test_a_slip_is_named_with_its_place(written, place):
    with refused("bad_expression", place=place, written=written) as caught:
        parse(written, "filter")
    assert caught.value.option == "filter"


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("revenue > (SELECT 1)", "subquery"),
        ("EXISTS (FROM orders)", "subquery"),
        ("revenue IN (SELECT * FROM 'other.csv')", "subquery"),
        ("revenue FROM orders", "subquery"),
        ("1; DROP TABLE orders", "one expression"),
        ("1 UNION SELECT 2", "one expression"),
        ("revenue > 1 LIMIT 5", "one expression"),
        ("read_text('/etc/hostname') > 1", "cannot use 'read_text'"),
        ("getenv('HOME') = 'x'", "cannot use 'getenv'"),
        ("main.abs(revenue) > 1", "cannot use 'abs'"),
        ("sum(revenue) > 1", "cannot use 'sum'"),
        ("abs(revenue) OVER () > 1", "cannot use"),
        ("revenue > $1", "cannot use"),
        ("COLUMNS('r.*') > 1", "cannot use"),
        ("abs(revenue, 2) > 1", "cannot take 2 arguments"),
        ("revenue total", "lacks an operator"),
        ("(" * 50 + "1" + ")" * 50, "too deeply"),
        ("1" + " + 1" * 60, "too deeply"),
        ("nullif(" * 20 + "revenue" + ", 0)" * 20, "too deeply"),
        ("CASE " * 30 + "1" + " WHEN 1 THEN 1 WHEN 2 THEN 2 WHEN 3 THEN 3 END" * 30, "too deeply"),
        ("revenue IN (" + "1, " * 700 + "1)", "2,000 characters"),
    ],
)
def test_what_is_not_listed_is_refused_by_name(written, words):
    with pytest.raises(InputError, match=re.escape(words)) as caught:
        abcore.analyze(WEEK, filter=written)
    assert caught.value.option == "filter"


PIECES = """a b t "a" 'x' '2026-03-02' '' 0 1 -2.5 1e90 1e999 NULL true ( ( ) ) , , + - * / % = !=
< >= || AND OR NOT IN BETWEEN LIKE ILIKE IS CASE WHEN THEN ELSE END AS CAST :: DATE DOUBLE VARCHAR
SELECT FROM WHERE UNION WITH ; -- /* */ ' " $$ \\ [ ] { } . ? # -> lambda frame c0 p0 fault ESCAPE
COLLATE INTERVAL abs( ln( sqrt( round( coalesce( nullif( if( least( lower( contains( date( hour(
epoch( length( é \0""".split()
OPERANDS = ("a", "b", "t", "0", "1", "2", "'x'", "1e90", "-1e-300", "NULL", "''", "'\\'", "true")
SOUND = [
    "a + 1 > coalesce ( b , 0 )",
    "CASE WHEN b = 'x' THEN - a ELSE a / 2 END",
    "b NOT IN ( 'x' , 'y' ) AND a BETWEEN 0 AND 1",
    "t >= '2026-03-02' OR b LIKE 'x%'",
    "round ( ln ( a ) , 2 ) * hour ( t )",
    "length ( lower ( b ) ) % a",
]


def test_no_text_crashes_or_reaches_beyond_its_row(home):
    """Every accepted text is run, and DuckDB's own parser is asked what its query then reads."""
    secret = home / "secret.csv"
    secret.write_text("word\n31337\n")
    reaching = [
        f"'{secret}'",
        f"read_csv('{secret}')",
        f"(FROM '{secret}')",
        f"') FROM '{secret}' --",
    ]
    cells = {
        "a": ["1", "0", "", "-3", "1e99"],
        "b": ["x", "", "y'", "2", "\\"],
        "t": "2026-03-02 10:00",
    }
    table = table_of(pd.DataFrame(cells))
    (part,), rng, accepted = table.parts, random.Random(0), 0
    for _ in range(4000):
        words = rng.choice(SOUND).split()
        for at in (at for at, word in enumerate(words) if word in OPERANDS and rng.random() < 0.3):
            words[at] = rng.choice([*OPERANDS, f"( {rng.choice(SOUND)} )"])
        for _ in range(rng.choice([0, 1, 1, 2, 3, 10])):
            at = rng.randrange(len(words) + 1)
            words[at : at + rng.randrange(2)] = [
                rng.choice(reaching if rng.random() < 0.1 else PIECES)
            ]
        try:
            expression = parse(rng.choice([" ", " ", ""]).join(words), "value")
            require_columns_of(expression, [table])
            sql, fault = compiled(
                expression, cells_of(table, part, Plan()), rng.choice([NUMBER, TRUTH])
            )
        except InputError:
            continue
        query = f"SELECT {sql}, {fault or 'NULL'}"
        ((tree,),) = (
            part.workspace.cursor().execute("SELECT json_serialize_sql(?)", [query]).fetchall()
        )
        assert tree.count('"SELECT_NODE"') == 1, expression.written
        assert not re.search('"(SUBQUERY|BASE_TABLE|TABLE_FUNCTION)"', tree), expression.written
        rows = part.query(f"{query} {part.sound_rows}")
        assert len(rows) == 5
        assert "31337" not in str(rows)
        accepted += 1
    assert accepted > 150

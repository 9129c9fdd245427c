"""Plan files."""

import ast

import abcore
from abcore.config.plan import OPTIONS
from tests.support.logs import shop_log
from tests.support.results import refused
from tests.support.source import source_trees


def test_a_plan_file_holds_the_metrics_and_flags_override_it(home):
    plan = home / "plan.toml"
    plan.write_text(
        'alpha = 0.1\n[[metrics]]\nname = "Revenue"\nrole = "primary"\n'
        'value = "revenue"\ncap = 100\n'
        '[[metrics]]\nname = "Basket"\nvalue = "revenue"\ndenominator = "orders"\n'
    )
    found = abcore.analyze(shop_log(), plan=plan, alpha=0.2).to_dict()
    assert found["alpha"] == 0.2
    assert found["cap"] == 100
    assert found["metrics"][0]["metric"] == "ratio"
    with refused("no_margin"):
        abcore.analyze(
            shop_log(), metrics=[{"name": "Orders", "role": "guardrail", "value": "orders"}]
        )


def test_every_option_has_a_field_in_a_form():
    forms = [
        tree for path, tree in source_trees().items() if path.startswith("abcore/app/ui/forms/")
    ]
    named = {getattr(node, "value", None) for tree in forms for node in ast.walk(tree)}
    assert [name for name in OPTIONS.keys() - named if not OPTIONS[name].in_files_only] == []

"""A library keeps what a team's experiments share, and nothing of one experiment."""

import pytest

import abcore
from abcore.config.documents import plan_settings
from abcore.config.plan import Plan
from abcore.experiments.draft import Draft
from abcore.experiments.draft_tables import DraftTables
from abcore.experiments.libraries import EXAMPLE_LIBRARY, Libraries, library_of
from abcore.experiments.store.drafts import Drafts
from tests.support.company import as_sqlite, company, scorecard
from tests.support.results import assert_same_looks, refused


def draft_of(settings, *, may_query=True, **answers):
    draft = Draft.new(Drafts(), "visitor")
    DraftTables(draft, may_query).take_settings(settings)
    draft.answers.update(answers)
    return draft


def kept(draft):
    plan, is_example = draft.experiment().analysis.plan, draft.record.is_simulated
    return library_of(plan, draft.plan(), is_example=is_example)


def test_the_next_experiment_starts_from_it_and_a_plan_can_include_it(home):
    path = str(as_sqlite(company(), home / "shop.db"))
    plan = scorecard(lambda name: {"file": path}, alpha=0.1, exclude_users="past_spend > 300")
    libraries = Libraries()
    libraries.save("Team", kept(draft_of(Plan.parse(plan_settings(plan)).to_dict())))
    settings = libraries.read("Team")
    assert settings.keys().isdisjoint({"where", "horizon", "alpha", "control", "covariate"})
    search = {"where": "experiment=search", "horizon": None, "alpha": None}
    expected = abcore.analyze(plan=plan | search)
    assert draft_of(settings, **search).experiment().verdict == expected.verdict
    included = {"include": str(libraries.folder / "Team.toml"), "where": "experiment=search"}
    assert_same_looks(abcore.analyze(plan=included), expected)


def test_one_made_from_the_example_finds_it_again_on_a_shared_dashboard():
    libraries, told = Libraries(), {"may_query": False, "where": ["experiment=checkout"]}
    first = draft_of(libraries.read(EXAMPLE_LIBRARY), **told)
    libraries.save("Ours", kept(first))
    again = draft_of(libraries.read("Ours"), **told).experiment()
    assert (again.verdict, again.is_simulated) == (first.experiment().verdict, True)


def test_a_name_is_replaced_only_on_request():
    libraries = Libraries()
    libraries.save("Team", {"value": "revenue"})
    with refused("library_exists", name="Team"):
        libraries.save("team", {"value": "orders"})
    assert libraries.save("team", {"value": "orders"}, replacing=True) == "Team"
    assert (libraries.names(), libraries.read("Team")) == (["Team"], {"value": ["orders"]})


@pytest.mark.parametrize("name", ["", "../store", "a/b", ".hidden", "x" * 61, "a\nb"])
def test_a_name_cannot_lead_out_of_the_folder(name):
    with refused("bad_library_name"):
        Libraries().save(name, {})

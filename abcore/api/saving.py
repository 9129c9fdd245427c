"""`abcore.save`."""

from abcore.api.results import Result
from abcore.experiments import actions, saved, updates
from abcore.experiments.experiment import Experiment
from abcore.store.record import About
from abcore.store.repository import Store


def save(name: str, result: Result, *, hypothesis: str = "", replace: bool = False) -> None:
    """Keep a result's plan and sums, without its rows, for the dashboard and `abcore show`.

    Args:
        name: What the experiment is called.
        result: What `analyze` returned.
        hypothesis: What the team expects, and why.
        replace: Make it the latest data of the experiment already saved under that name.

    Raises:
        InputError: The name is taken; or with `replace`, the plan is not the saved one.

    Example:
        >>> import abcore
        >>> result = abcore.analyze("tests/data/shop.csv", value="revenue")
        >>> abcore.save("New checkout", result, hypothesis="Fewer steps sell more.")
    """
    store, analysis = Store(), result._analysis
    if replace:
        updates.replacement_of_sums(saved.load(store, name), analysis).apply(store)
    else:
        actions.save(
            store, Experiment.of_sums(name, analysis), About(name=name, hypothesis=hypothesis)
        )

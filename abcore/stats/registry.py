"""The methods that `config.choices.METHODS` lists, loaded."""

from pkgutil import resolve_name

from abcore.config import choices
from abcore.stats.method import Method, Population, Settings

METHODS: dict[str, Method] = {
    name: resolve_name(where)(name) for name, where in choices.METHODS.items()
}


def applicable(population: Population, settings: Settings) -> list[Method]:
    return [method for method in METHODS.values() if not method.obstacle(population, settings)]


def paper_methods(population: Population, settings: Settings) -> list[Method]:
    """The paper's own tests for this design."""
    usable = applicable(population, settings)
    highest = max(method.paper_rank for method in usable)
    return [method for method in usable if method.paper_rank == highest]

"""How an object was made: a registered name with its arguments."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from covopt.core import registry
from covopt.core.pilot import Pilot


class Call(NamedTuple):
    name: str
    arguments: Mapping[str, Any]


def method_of(pilot: Pilot) -> Call | None:
    """The function that made a pilot from observations, if it left a recipe."""
    if pilot.recipe is None:
        return None
    recipe = pilot.recipe if isinstance(pilot.recipe, partial) else partial(pilot.recipe)
    return Call(registry.pilots.name_of(recipe.func), recipe.keywords)

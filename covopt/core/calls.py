"""How a pilot was made."""

from functools import partial

from covopt.core import registry
from covopt.core.pilot import Pilot
from covopt.core.registry import Call


def method_of(pilot: Pilot) -> Call | None:
    """The function that made a pilot from observations, if it left a recipe."""
    if pilot.recipe is None:
        return None
    recipe = pilot.recipe if isinstance(pilot.recipe, partial) else partial(pilot.recipe)
    name = registry.pilots.name_of(recipe.func)
    if name in registry.pilots and registry.pilots[name] is not recipe.func:
        name = f"{recipe.func.__module__}.{name}"  # a namesake must not pass for the registered one
    return Call(name, recipe.keywords)

"""Names for problems, solvers, pilots, structures, constraints and terms."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache, wraps
from typing import Any, NamedTuple, TypeVar, cast

from covopt._utils.errors import InputError
from covopt._utils.phrases import choices_for

ENTRY_POINT_GROUP = "covopt.plugins"

Factory = Callable[..., Any]
F = TypeVar("F", bound=Factory)


class Call(NamedTuple):
    """How an object was made: a registered name, with the arguments."""

    name: str
    arguments: Mapping[str, Any]


class Registry:
    """Classes or functions by name, filled by `@registry.register("name")`."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, Factory] = {}

    def register(self, name: str) -> Callable[[F], F]:
        def add(entry: F) -> F:
            if name in self._entries:
                raise InputError(f"A {self.kind} named {name!r} is already registered.")
            self._entries[name] = entry
            return entry

        return add

    def name_of(self, entry: Factory) -> str:
        """The registered name, or else the Python one."""
        names = (name for name, known in self._entries.items() if known is entry)
        return next(names, entry.__name__)

    def __contains__(self, name: str) -> bool:
        if name not in self._entries:
            _load_plugins()
        return name in self._entries

    def __getitem__(self, name: str) -> Factory:
        if name not in self:
            raise InputError(f"There is no {self.kind} named {name!r}. {choices_for(name, self)}")
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        _load_plugins()
        return iter(sorted(self._entries))


class RecordingRegistry(Registry):
    """Functions whose products keep the call as their `recipe`, so that they can be saved."""

    def register(self, name: str) -> Callable[[F], F]:
        def add(entry: F) -> F:
            @wraps(entry)
            def recording(*arguments: Any, **keywords: Any) -> Any:
                made = entry(*arguments, **keywords)
                given = inspect.signature(entry).bind(*arguments, **keywords).arguments
                is_recorded = made.recipe and made.recipe.name == name
                return made if is_recorded else made.made_by(Call(name, copy.deepcopy(given)))

            return Registry.register(self, name)(cast(F, recording))

        return add


@cache
def _load_plugins() -> None:
    """Import the modules that installed packages advertise; their decorators do the rest."""
    from importlib.metadata import entry_points

    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry_point.load()
        except Exception as error:
            package = entry_point.dist.name if entry_point.dist else entry_point.name
            raise InputError(
                f"The plug-in {entry_point.value} failed: {type(error).__name__}: {error}. "
                f"Mend or uninstall the package {package}."
            ) from error


problems = Registry("problem")
solvers = Registry("solver")
pilots = Registry("pilot")
structures = RecordingRegistry("structure")
constraints = Registry("constraint")
terms = Registry("term")

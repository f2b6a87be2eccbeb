"""Fill the gaps in monitoring records, with a flag and an interval on every estimate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gapmend.errors import InputError

if TYPE_CHECKING:
    from gapmend import methods, simulation
    from gapmend.pipeline.fill import fill
    from gapmend.pipeline.read import read
    from gapmend.pipeline.result import Result

__version__ = "0.1.0"
__all__ = ["InputError", "Result", "fill", "methods", "read", "simulation"]

# Each name's module is loaded on first use, which keeps the command line quick to start.
_HOMES = {
    "Result": "pipeline.result",
    "fill": "pipeline.fill",
    "read": "pipeline.read",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

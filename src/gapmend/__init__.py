"""Fill the gaps in monitoring records, with a flag and an interval on every estimate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gapmend.support.errors import InputError, import_extra

if TYPE_CHECKING:
    from gapmend import methods
    from gapmend.api.fill import FindingsWarning, fill
    from gapmend.api.fit import SiteModel, fit, load
    from gapmend.api.read import read
    from gapmend.api.template import site_template
    from gapmend.api.transformer import GapFiller as GapFiller
    from gapmend.evaluation.comparison import evaluate
    from gapmend.evaluation.tuning import tune
    from gapmend.live.stream.stream import Stream
    from gapmend.report.fill_page import write_report
    from gapmend.results.result import Result

__version__ = "0.1.0"
__all__ = [
    "FindingsWarning",
    "InputError",
    "Result",
    "SiteModel",
    "Stream",
    "evaluate",
    "fill",
    "fit",
    "load",
    "methods",
    "read",
    "site_template",
    "tune",
    "write_report",
]

# Each name's module is loaded on first use, which keeps the command line quick to start.
_HOMES = {
    "FindingsWarning": "api.fill",
    "Result": "results.result",
    "SiteModel": "api.fit",
    "Stream": "live.stream.stream",
    "evaluate": "evaluation.comparison",
    "fill": "api.fill",
    "fit": "api.fit",
    "load": "api.fit",
    "read": "api.read",
    "site_template": "api.template",
    "tune": "evaluation.tuning",
    "write_report": "report.fill_page",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name == "GapFiller":  # not in __all__, since it needs an extra
        return import_extra(f"{__name__}.api.transformer", "sklearn").GapFiller
    if name in ("methods", "simulation"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

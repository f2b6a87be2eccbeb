"""The filling methods. Pass one to `gapmend.fill` to change its settings.

Each class is loaded when it is first used. The networks need the extra `neural`.

Examples:
    >>> from gapmend.methods import Smoother
    >>> Smoother(order=12).label
    'smoother/12'
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from gapmend.methods.registry import METHODS as METHODS
from gapmend.methods.registry import recipe_type as recipe_type
from gapmend.support.spelling import did_you_mean

if TYPE_CHECKING:
    from gapmend.methods.auto import Auto
    from gapmend.methods.baselines import Linear, Mean, Pchip
    from gapmend.methods.creep import Creep
    from gapmend.methods.hybrid import Hybrid
    from gapmend.methods.neural.brits import BRITS
    from gapmend.methods.neural.imputeformer import ImputeFormer
    from gapmend.methods.neural.lstm import LSTM
    from gapmend.methods.neural.saits import SAITS
    from gapmend.methods.smoother import Smoother
    from gapmend.methods.tensor import ALS, LFT, MF, RLFT
else:  # type checkers would take any misspelt name for right if they saw this

    def __getattr__(name):
        classes = {listed: method for method, (_, listed) in METHODS.items()}
        if name in classes:
            return recipe_type(classes[name])
        hint = did_you_mean(name, classes)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}.{hint}")


__all__ = [
    "ALS",
    "LFT",
    "MF",
    "RLFT",
    "Auto",
    "Creep",
    "Hybrid",
    "Linear",
    "Mean",
    "Pchip",
    "Smoother",
]
if find_spec("torch"):  # `import *` and `help` load every name that is listed
    __all__ += ["BRITS", "LSTM", "SAITS", "ImputeFormer"]


def __dir__() -> list[str]:
    return __all__

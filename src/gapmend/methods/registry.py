"""The methods by name, and the module that each is loaded from."""

from typing import TYPE_CHECKING

from gapmend.support.errors import InputError, import_extra
from gapmend.support.spelling import did_you_mean

if TYPE_CHECKING:
    from gapmend.methods.contract import Recipe

# name: (module, class). A method's name is its class's name in lower case.
METHODS = {
    "auto": ("auto", "Auto"),
    "hybrid": ("hybrid", "Hybrid"),
    "mean": ("baselines", "Mean"),
    "linear": ("baselines", "Linear"),
    "pchip": ("baselines", "Pchip"),
    "creep": ("creep", "Creep"),
    "smoother": ("smoother", "Smoother"),
    "rlft": ("tensor", "RLFT"),
    "lft": ("tensor", "LFT"),
    "als": ("tensor", "ALS"),
    "mf": ("tensor", "MF"),
    "saits": ("neural.saits", "SAITS"),
    "brits": ("neural.brits", "BRITS"),
    "imputeformer": ("neural.imputeformer", "ImputeFormer"),
    "lstm": ("neural.lstm", "LSTM"),
}


def recipe_type(name: str) -> "type[Recipe]":
    """The class of the method with this name."""
    if name not in METHODS:
        hint = did_you_mean(name, METHODS)
        raise InputError(f"There is no method {name!r}.{hint} Choose from: {', '.join(METHODS)}.")
    module, class_name = METHODS[name]
    found: type[Recipe] = getattr(import_extra(f"{__package__}.{module}", "neural"), class_name)
    return found

"""The filling methods. Each is loaded when first used: `gapmend.methods.Smoother(order=12)`."""

from typing import TYPE_CHECKING, Any

from gapmend.support.errors import InputError, import_extra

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
        raise InputError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    module, class_name = METHODS[name]
    found: type[Recipe] = getattr(import_extra(f"{__name__}.{module}", "neural"), class_name)
    return found


def __getattr__(class_name: str) -> Any:
    for name, (_, listed) in METHODS.items():
        if listed == class_name:
            return recipe_type(name)
    raise AttributeError(f"module {__name__!r} has no attribute {class_name!r}")

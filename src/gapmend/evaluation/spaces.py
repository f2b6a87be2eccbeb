"""The settings that `tune` searches unless told otherwise. They cover the two studies'."""

from collections.abc import Sequence
from typing import Any

from gapmend.methods.contract import Recipe

Space = dict[str, Sequence[Any]]

STUDY_RANKS = (3, 4, 5, 6, 7, 8, 9)
LEARNING_RATES = (1e-4, 3e-4, 1e-3, 3e-3)
TENSOR: Space = {
    "variant": ("long", "firm", "short", "calm", "shared"),
    "rank": (*STUDY_RANKS, 13, 29),
}
SPACES: dict[str, Space] = {
    "smoother": {"order": (None, 4, 16, 64), "joint": (True, False), "warp": (False, True)},
    "rlft": TENSOR,
    "lft": TENSOR,
    "als": TENSOR,
    "mf": TENSOR | {"variant": ("shared", "matrix", "lean")},
    "saits": {
        "heads": (4, 6, 8),
        "layers": (2, 3, 4, 5, 6),
        "width": (64, 128, 256),
        "dropout": (0.1, 0.3, 0.5),
    },
    "imputeformer": {
        "readout_layers": (2, 3, 4, 5),
        "batch": (16, 32, 64),
        "learning_rate": LEARNING_RATES,
        "l2": (0.0, 0.001, 0.01),
    },
    "brits": {
        "layers": (1, 2, 3),
        "width": (64, 128, 256),
        "dropout": (0.2, 0.35, 0.5),
        "learning_rate": LEARNING_RATES,
    },
    "lstm": {"width": (32, 64, 128), "dropout": (0.0, 0.2), "learning_rate": LEARNING_RATES},
    "hybrid": {"epochs": (10, 40)},
}


def usual_space(recipe: Recipe) -> Space:
    """The method's space, less the settings that the user has fixed."""
    space, preset = SPACES.get(recipe.name, {}), getattr(recipe, "preset", None)
    fixed = recipe.model_fields_set
    if preset:
        paper = type(recipe)(preset=preset)
        fixed = {name for name, value in recipe if value != getattr(paper, name)}
        if "variant" in space:  # the plain model has no variants, and its step depends on the unit
            step = "rate" if hasattr(paper, "rate") else "ridge"
            space = {
                "rank": STUDY_RANKS,
                step: [float(f"{getattr(paper, step)[0] * 100**k:g}") for k in range(4)],
            }
    return {name: values for name, values in space.items() if name not in fixed}

"""A method from its name, or from the file that `gapmend tune` wrote."""

import json
from pathlib import Path
from typing import Any

from gapmend.methods import recipe_type
from gapmend.methods.contract import Recipe
from gapmend.support.errors import InputError


def method_and_settings(given: object) -> tuple[type[Recipe], dict[str, Any]]:
    path = Path(str(given))
    if path.suffix.lower() != ".json":
        return recipe_type(str(given)), {}
    try:
        told = json.loads(path.expanduser().read_bytes())
        name, settings = str(told["method"]), {**told["settings"]}
    except OSError as error:
        raise InputError(f"Cannot read the tuned settings {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} holds no tuned settings. Make them with: gapmend tune") from None
    return recipe_type(name), settings


def recipe_of(given: object) -> Recipe:
    if isinstance(given, Recipe):
        return given
    kind, settings = method_and_settings(given)
    return kind(**settings)

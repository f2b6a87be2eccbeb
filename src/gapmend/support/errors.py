"""The errors that a user can meet."""

from importlib import import_module
from numbers import Integral
from types import ModuleType
from typing import NamedTuple

NO_MEMORY = "There is not enough memory. Split the file, or close other programs."


class Answer(NamedTuple):
    """A reading option and its value. Without one, the user gives the value."""

    label: str
    option: str
    value: str | tuple[str, ...] | None = None


class Question(NamedTuple):
    """A doubt about how to read a file, for a page to ask."""

    text: str
    answers: tuple[Answer, ...]


class InputError(ValueError):
    """The data or a setting cannot be used. The message names the cause, place and remedy.

    Examples:
        >>> try:
        ...     gapmend.fill("nowhere.csv")
        ... except gapmend.InputError as error:
        ...     print(error)
        There is no such file: nowhere.csv. Check the name and the folder.
    """

    def __init__(self, message: str = "", question: Question | None = None) -> None:
        super().__init__(message)
        self.question = question


class FitError(InputError):
    """A method cannot serve this record: too few readings, no regular step, or it diverged."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that needs an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the package {error.name}, which is not installed. "
            f'In gapmend\'s folder, run: pip install ".[{extra}]"'
        ) from error


def check_count(name: str, count: object, least: int) -> None:
    if not isinstance(count, Integral) or int(count) < least:
        raise InputError(f"The {name} must be a whole number, {least} or more, not {count!r}.")

"""Every guess that reading makes can be overridden here."""

from collections.abc import Callable
from inspect import signature
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from gapmend.support.errors import InputError
from gapmend.support.settings import Settings, Texts
from gapmend.support.spelling import did_you_mean

DateOrder = Literal["dmy", "mdy", "ymd"]
TimeUnit = Literal[
    "ns", "us", "ms", "s", "min", "h", "d", "w", "mo", "yr", "epoch", "epoch-ms", "epoch-us",
    "epoch-ns", "excel", "matlab", "mjd", "jd", "j2000", "year",
]  # fmt: skip


class ReadOptions(Settings):
    """How to read a source. What is left unset is worked out from the source itself."""

    encoding: str | None = None
    separator: Annotated[str, Field(pattern=r"^(tab|space|[!#-~\t ])$")] | None = None
    decimal: Literal[".", ","] | None = None
    header_line: Annotated[int, Field(ge=0)] | None = None  # 0: there are no names
    sheet: str | None = None
    dataset: Texts = ()
    time: Texts = ()
    date_order: DateOrder | None = None
    time_unit: TimeUnit | None = None
    timezone: str | None = None
    rate: Annotated[float, Field(ge=1e-8, le=1e9)] | None = None  # rows per second
    missing: Texts = ()
    channels: Texts = ()
    carry: Texts = ()
    sensor: Texts = ()
    runs: str | None = None
    clocks: Literal["one"] | None = None  # every channel is due in every row

    def updated(self, given: dict[str, Any]) -> Self:
        """These options, overridden by those in `given` that are set."""
        stated = {key: value for key, value in given.items() if value is not None}
        return self.checked(self.model_dump(exclude_defaults=True) | stated, "Reading options")


def check_keywords(function: Callable[..., Any], reading: dict[str, Any]) -> None:
    """Name a misspelt keyword, which `**reading` would otherwise have taken in."""
    known = [*signature(function).parameters, *ReadOptions.model_fields]
    for keyword in reading:
        if keyword not in ReadOptions.model_fields:
            hint = did_you_mean(keyword, known)
            raise InputError(f"{function.__qualname__}() has no keyword {keyword!r}.{hint}")

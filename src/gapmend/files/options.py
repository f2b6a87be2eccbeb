"""Every guess that reading makes can be overridden here."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from gapmend.errors import InputError


def _as_texts(given: Any) -> Any:
    listed = given if isinstance(given, list | tuple) else [given]
    return tuple(str(item) for item in listed)


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
DateOrder = Literal["dmy", "mdy", "ymd"]
TimeUnit = Literal[
    "ns", "us", "ms", "s", "min", "h", "d", "w", "mo", "yr", "epoch", "epoch-ms", "epoch-us",
    "epoch-ns", "excel", "matlab", "year",
]  # fmt: skip


class Settings(BaseModel):
    """Settings that a user types: a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, given: dict[str, Any], where: str) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = "; ".join(map(_describe, error.errors()))
            raise InputError(f"{where}: {faults}.") from None


def _describe(fault: Any) -> str:
    key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        return f"{key} is not a known key; check its spelling"
    return f"{key}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}"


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

    def updated(self, given: dict[str, Any]) -> Self:
        """These options, overridden by those in `given` that are set."""
        stated = {key: value for key, value in given.items() if value is not None}
        return self.checked(self.model_dump(exclude_defaults=True) | stated, "Reading options")


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short where there are many."""
    every = [str(name) for name in names]
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest

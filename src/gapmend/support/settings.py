"""Settings that a user types, checked when they are given."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from gapmend.support.errors import InputError


def _as_texts(given: Any) -> Any:
    listed = given if isinstance(given, list | tuple) else [given]
    return tuple(str(item) for item in listed)


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]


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

"""The files that a site file lists, and how each is read."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from gapmend.io.options import ReadOptions
from gapmend.support.settings import Texts


class CovariateOptions(ReadOptions):
    stamp: Literal["start", "end"] | None = None  # of the interval in which its rain fell
    prefix: str = ""  # for its channels' names, as covariates

    @property
    def reading(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True, include=set(ReadOptions.model_fields))


class ListedFile(CovariateOptions):
    """One logger's file, or several to be joined."""

    file: Annotated[Texts, Field(min_length=1)]

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, given: Any) -> Any:
        return given if isinstance(given, dict | cls) else {"file": given}

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(Path(name).expanduser() for name in self.file)

    def within(self, folder: Path) -> Self:
        return self.model_copy(update={"file": tuple(str(folder / each) for each in self.paths)})

"""All that decides what the page shows, as it stood at one moment."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gapmend.inputs.site import Site
from gapmend.inputs.site.model import Role
from gapmend.results.figures.figure import How
from gapmend.review.site_files import SiteFiles, listed_in
from gapmend.support.errors import InputError
from gapmend.support.settings import Settings

WORDS_ONLY = ("acknowledge", "report", "changed")  # keys of the site file that alter no number
FOR_THE_FILL = {"start", "end", "replace_suspects", "edges", "workbook"}  # the rest only write


class Options(Settings):
    """Those of `gapmend fill` that the page offers."""

    start: str | None = None
    end: str | None = None
    replace_suspects: bool = False
    edges: bool = False
    flag_columns: bool = False
    workbook: bool = False
    stitched: bool = False
    figures: tuple[How, ...] = ()
    period: str | None = None  # of the figures

    @property
    def aggregate(self) -> str | None:
        return f"{self.period}:{','.join(self.figures)}" if self.figures else None


@dataclass(frozen=True)
class DataFile:
    name: str  # from the site's folder
    path: Path
    role: Role
    stamp: tuple[int, int] | None  # its size and time of change, if it is there
    is_allowed: bool


@dataclass(frozen=True)
class Inputs:
    files: tuple[DataFile, ...]
    site_file: Path | None  # if there is one yet
    site_stamp: tuple[int, int] | None
    site: Site
    options: Options

    @classmethod
    def of(cls, files: SiteFiles, options: Options) -> Self:
        site, own = files.site(), files.data_files()
        known = {path.resolve() for path in own}
        others = [path for path in listed_in(site) if path.resolve() not in known]
        for path in listed_in(site):
            if not files.may_read(path):
                raise InputError(
                    f"The site file lists {path}, which this review was not given. Drop that file "
                    "on the page, or start gapmend review again."
                )
        found = []
        for path in dict.fromkeys([*own, *others]):
            name = name_from(files.folder, path)
            role = site.review.get(name, "fill") if path in own else "helps"
            found.append(DataFile(name, path, role, stamp_of(path), files.may_read(path)))
        site_file = files.site_file if files.site_file.is_file() else None
        return cls(tuple(found), site_file, stamp_of(files.site_file), site, options)

    @property
    def numbers(self) -> tuple[Any, ...]:
        """What the fill depends on."""
        site = [value for key, value in self.site if key not in WORDS_ONLY]
        return self.files, site, self.options.model_dump(include=FOR_THE_FILL)


def stamp_of(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def name_from(folder: Path | None, path: Path) -> str:
    """With forward slashes, so that a site file serves on any system."""
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        path = Path(os.path.relpath(path, folder))
    return path.as_posix()

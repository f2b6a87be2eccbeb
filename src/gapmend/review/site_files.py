"""The files that a review may touch: those named or dropped, the site file, and their outputs."""

import filecmp
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Self

from gapmend.inputs.site import Site
from gapmend.inputs.site.model import parsed, text_of
from gapmend.io.own_outputs import is_own_output, own_output
from gapmend.jobs.planning import find_inputs
from gapmend.results.outputs import stem_of
from gapmend.support.errors import InputError

UPLOAD_LIMIT = 500_000_000  # bytes in a file
HOME = "gapmend-review"  # holds a folder for each site that began with dropped files
SITE_FILE = "site.toml"
LONGEST_NAME = 150  # bytes, which leaves room for the outputs' endings
# A name that some system takes for a path, a device or a hidden file.
_UNSAFE = re.compile(
    r'^[.~]|[. ]$|[\x00-\x1f\x7f/\\:*?"<>|]|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE
)


@dataclass
class SiteFiles:
    """Without a `folder`, it waits for the first file to be dropped."""

    home: Path
    folder: Path | None = None
    named: list[Path] = field(default_factory=list)  # if none, all the folder's data files
    site_file: Path = Path()
    _listed: set[Path] = field(default_factory=set)  # by the site file, as it was given

    @classmethod
    def of(cls, given: Sequence[Path], site_file: Path | None = None) -> Self:
        files = cls(Path.cwd() / HOME if os.access(".", os.W_OK) else Path.home() / HOME)
        paths = [Path(os.path.abspath(each.expanduser())) for each in given]  # noqa: PTH100
        if absent := [path for path in paths if not path.exists()]:
            raise InputError(f"There is no such file or folder: {absent[0]}. Check the name.")
        site_file = site_file or next((p for p in paths if p.suffix.lower() == ".toml"), None)
        folders = {path if path.is_dir() else path.parent for path in paths}
        if len(folders) > 1 or (site_file and not folders):
            raise InputError("Name one folder, or files that lie in one folder.")
        if folders:
            named = [path for path in paths if path.is_file() and path.suffix.lower() != ".toml"]
            files._open(folders.pop(), named, site_file)
        return files

    def _open(self, folder: Path, named: list[Path], site_file: Path | None = None) -> None:
        if site_file is None:
            site_file = _site_file_for(folder, named)
            if not _stays_in(folder, site_file):
                raise InputError(f"{site_file} is a link to another folder. Name it with --site.")
        self.folder, self.named = folder, named
        self.site_file = site_file.expanduser().resolve()
        with suppress(InputError):  # the page tells of that
            self._listed = {path.resolve() for path in listed_in(self.site())}

    def arguments(self) -> list[object]:
        """Those of `gapmend review` that open the same files again."""
        if self.folder is None:
            return []
        is_usual = _site_file_for(self.folder, self.named).resolve() == self.site_file
        return [*(self.named or [self.folder]), *(() if is_usual else ("--site", self.site_file))]

    def site(self) -> Site:
        return Site.load(self.site_file if self.site_file.is_file() else None)

    def data_files(self) -> list[Path]:
        if self.folder is None or self.named:
            return list(self.named)
        with suppress(InputError):  # there is none yet
            return find_inputs([str(self.folder)])[0]
        return []

    def may_read(self, path: Path) -> bool:
        if self.folder is None:
            return False
        is_in_folder = not self.named and path.parent.resolve() == self.folder.resolve()
        given = self._listed | {each.resolve() for each in self.named}
        return path.resolve() in given or (is_in_folder and _stays_in(self.folder, path))

    def earlier(self) -> list[str]:
        """The sites in `home`, the latest first."""
        if self.folder or not self.home.is_dir():
            return []
        found = [each for each in self.home.iterdir() if each.is_dir() and not each.is_symlink()]
        return [each.name for each in sorted(found, key=lambda each: -each.stat().st_mtime)]

    def reopen(self, name: str) -> None:
        if name not in self.earlier():
            raise InputError(f"There is no earlier work called {name}.")
        self._open(self.home / name, [])

    def place_for(self, name: str) -> Path:
        """Where a dropped file would go, which is made if need be."""
        if not name or _UNSAFE.search(name) or len(name.encode(errors="replace")) > LONGEST_NAME:
            raise InputError(f"A file cannot be kept under the name {name!r}. Rename it.")
        folder = self.folder or self.home
        folder.mkdir(exist_ok=True)
        return folder / name

    def keep(self, draft: Path, name: str) -> None:
        """Move a dropped file among the site's. One that is there already is never replaced."""
        is_site_file = name.lower().endswith(".toml")
        if is_site_file:
            _check_dropped_site(draft, name)
        elif is_own_output(draft) or is_own_output(draft / name):  # by its contents, or its name
            raise own_output(name)
        if self.folder is None:
            folder = _free(self.home / stem_of(Path(name)).rstrip(". "), is_folder=True)
            self._open(folder, [])
        elif is_site_file and self.site_file.exists():
            raise InputError(f"This site has a site file already: {self.site_file}.")
        path = self.site_file if is_site_file else self.place_for(name)
        is_copy = path.is_file() and not path.is_symlink() and filecmp.cmp(draft, path, False)
        if not is_copy:
            draft.replace(path := _free(path))
        if not is_site_file and path not in self.data_files():
            self.named = [*self.data_files(), path]


def listed_in(site: Site) -> list[Path]:
    return [path for entry in site.covariates for path in entry.paths]


def _site_file_for(folder: Path, named: list[Path]) -> Path:
    """A file may lie among other sites' files, so a new site file takes its name."""
    own = [folder / f"{stem_of(path)}.{SITE_FILE}" for path in named]
    others = [] if named else [each for each in folder.glob("*.toml") if _is_site_file(each)]
    found = [*own, folder / SITE_FILE, *others * (len(others) == 1)]
    return next((each for each in found if each.exists()), found[0])


def _is_site_file(path: Path) -> bool:
    with suppress(InputError):
        return not path.is_symlink() and set(parsed(text_of(path), path)) <= set(Site.model_fields)
    return False


def _stays_in(folder: Path, path: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def _check_dropped_site(draft: Path, name: str) -> None:
    site = Site.checked(parsed(text_of(draft), Path(name)), name)
    for listed in (each for entry in site.covariates for each in entry.file):
        if _UNSAFE.search(listed) or PureWindowsPath(listed).name != listed:
            raise InputError(
                f"{name} lists {listed}, which is outside this site. A dropped site file may "
                "list only the names of other dropped files."
            )


def _free(path: Path, is_folder: bool = False) -> Path:
    """Make the file or folder, under a numbered name if its own is taken."""
    stem = path.name if is_folder else stem_of(path)
    for number in count(1):
        tried = path.with_name(stem + f"-{number}" * (number > 1) + path.name.removeprefix(stem))
        with suppress(FileExistsError):
            tried.mkdir() if is_folder else tried.touch(exist_ok=False)
            break
    return tried

"""Files that appear whole or not at all."""

import filecmp
import os
import shutil
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from gapmend.io.drafts import discard, draft_of
from gapmend.support.errors import InputError


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A folder for the work on `path`, on its disk, where a cluster's workers can see it too."""
    folder = draft_of(path.absolute())
    try:
        folder.mkdir()
        yield folder
    except OSError as error:
        raise _unwritable(path, error.strerror or error) from None
    finally:
        discard([folder])


def _unwritable(path: Path, why: object) -> InputError:
    return InputError(f"Cannot write {path}: {why}. Choose another place with -o.")


def _in_use(path: Path) -> InputError:
    return InputError(
        f"Cannot replace {path}: it is open in another program, such as Excel, or it is protected. "
        "Close it, or choose another name with -o."
    )


def already_there(path: Path) -> InputError:
    return InputError(
        f"{path} already exists, and differs from what would be written. "
        "Give --overwrite to replace it, or another name with -o."
    )


def check_closed(paths: Sequence[Path]) -> None:
    """Windows will not rename, even to its own name, a file that a program has open."""
    for path in paths:
        try:
            path.rename(path)
        except PermissionError:
            raise _in_use(path) from None
        except OSError:
            continue


def check_writable(
    paths: Sequence[Path], inputs: Sequence[Path] = (), may_be_open: bool = False
) -> None:
    """Find out before the long work whether its results can be saved."""
    for path in paths:
        try:
            if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
                raise _unwritable(path, "it is the input, which is never overwritten")
            if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
                raise _unwritable(path, "it is read-only, or not a plain file")
            if not path.parent.is_dir():
                raise _unwritable(path, f"there is no folder {path.parent}")
            draft = draft_of(path)
            draft.touch(exist_ok=False)
            discard([draft])
        except OSError as error:
            raise _unwritable(path, error.strerror) from None
    if not may_be_open:
        check_closed(paths)


@contextmanager
def staged(
    paths: Sequence[Path], overwrite: bool, optional: Container[Path] = ()
) -> Iterator[list[Path]]:
    """Give a draft for each of `paths`, and put all or none in place, in order, once whole.

    The drafts of those that are `optional` need not be written.
    """
    drafts = {path: draft_of(path) for path in paths}
    try:
        yield list(drafts.values())
        paths = [path for path in paths if path not in optional or drafts[path].exists()]
        for path in paths:
            if not overwrite and path.exists() and not filecmp.cmp(drafts[path], path, False):
                raise already_there(path)
            with drafts[path].open("r+b") as file:
                os.fsync(file.fileno())
        check_closed(paths)
        _replace_all([drafts[path] for path in paths], paths)
    except OSError as error:
        raise _unwritable(paths[-1], error.strerror or error) from None
    finally:
        discard(drafts.values())


def _replace_all(drafts: Sequence[Path], paths: Sequence[Path]) -> None:
    """If one cannot be replaced, those before it are put back. The last needs no spare."""
    spares = {path: draft_of(path) for path in paths[:-1] if path.exists()}
    try:
        for path, spare in spares.items():
            try:
                spare.hardlink_to(path)
            except OSError:  # memory sticks and some network shares have no links
                shutil.copyfile(path, spare)
        for draft, path in zip(drafts, paths, strict=True):
            try:
                draft.replace(path)
            except PermissionError:
                raise _in_use(path) from None
    except BaseException:
        placed = [path for draft, path in zip(drafts, paths, strict=True) if not draft.exists()]
        if len(placed) < len(paths):
            _put_back(placed, spares)
        raise
    finally:
        discard(spares.values())


def _put_back(placed: Sequence[Path], spares: Mapping[Path, Path]) -> None:
    stuck = []
    for path in placed:
        try:
            spares[path].replace(path) if path in spares else path.unlink()
        except OSError:
            stuck.append(str(path))
    if stuck:
        raise InputError(
            f"Only some of the outputs could be replaced, so they disagree: {', '.join(stuck)} "
            "is new. Close any program that has them open, and run again with --overwrite."
        )


def save_whole(path: str | os.PathLike[str], contents: bytes, overwrite: bool) -> None:
    """Write one file. A different one already there needs `overwrite`, unless it is empty."""
    target = Path(path).expanduser()
    check_writable([target])
    holds_nothing = target.exists() and not target.stat().st_size
    with staged([target], overwrite or holds_nothing) as (draft,):
        draft.write_bytes(contents)

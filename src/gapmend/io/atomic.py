"""Files that appear whole or not at all."""

import filecmp
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4
from zlib import crc32

from gapmend.support.errors import InputError


def _mark_of(path: Path) -> str:
    return f".{crc32(os.fsencode(path.name)):08x}-"


def _draft_of(path: Path) -> Path:
    return path.with_name(f"{_mark_of(path)}{uuid4().hex}.part")


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A folder for the work on `path`, on its disk, where a cluster's workers can see it too."""
    folder = _draft_of(path.absolute())
    try:
        folder.mkdir()
        yield folder
    except OSError as error:
        raise _unwritable(path, error.strerror or error) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def sweep(paths: Sequence[Path]) -> None:
    """Remove the drafts of `paths` that a killed process left."""
    marks = {(path.parent, _mark_of(path)) for path in paths}
    for folder in {folder for folder, _ in marks}:
        for draft in folder.glob(".????????-*.part"):
            if (folder, draft.name[:10]) in marks:
                with suppress(OSError):
                    shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def _unwritable(path: Path, why: object) -> InputError:
    return InputError(f"Cannot write {path}: {why}. Choose another place with -o.")


def already_there(path: Path) -> InputError:
    return InputError(
        f"{path} already exists, and differs from what would be written. "
        "Give --overwrite to replace it, or another name with -o."
    )


def check_writable(paths: Sequence[Path], inputs: Sequence[Path] = ()) -> None:
    """Find out before the long work whether its results can be saved."""
    for path in paths:
        try:
            if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
                raise _unwritable(path, "it is the input, which is never overwritten")
            if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
                raise _unwritable(path, "it is read-only, or not a plain file")
            if not path.parent.is_dir():
                raise _unwritable(path, f"there is no folder {path.parent}")
            draft = _draft_of(path)
            draft.touch(exist_ok=False)
            draft.unlink()
        except OSError as error:
            raise _unwritable(path, error.strerror) from None


@contextmanager
def staged(paths: Sequence[Path], overwrite: bool) -> Iterator[list[Path]]:
    """Give a draft for each of `paths`, and put them in place, in order, once all are whole."""
    drafts = [_draft_of(path) for path in paths]
    try:
        yield drafts
        for draft, path in zip(drafts, paths, strict=True):
            if not overwrite and path.exists() and not filecmp.cmp(draft, path, shallow=False):
                raise already_there(path)
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
    except OSError as error:
        raise _unwritable(paths[-1], error.strerror or error) from None
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


def save_whole(path: str | os.PathLike[str], contents: bytes, overwrite: bool) -> None:
    """Write one file. A different one already there needs `overwrite`, unless it is empty."""
    target = Path(path).expanduser()
    check_writable([target])
    holds_nothing = target.exists() and not target.stat().st_size
    with staged([target], overwrite or holds_nothing) as (draft,):
        draft.write_bytes(contents)

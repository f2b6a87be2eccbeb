"""Hidden drafts, named after their file and the process that writes them."""

import os
import platform
import re
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from uuid import uuid4
from zlib import crc32

import psutil

# Whether another machine still writes a draft cannot be asked, so only its age can tell.
ABANDONED_SECONDS = 7 * 24 * 3600
_OWNER = re.compile(r"-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,10})-")
_held: set[str] = set()  # the names that this process has taken, and not yet discarded


def _mark_of(path: Path) -> str:
    return f".{crc32(os.fsencode(path.name)):08x}-"


@cache
def _machine() -> str:
    """Containers may share a name, and still number their processes apart."""
    name = platform.node()
    with suppress(OSError):
        name += str(Path("/proc/self/ns/pid").readlink())
    return f"{crc32(os.fsencode(name)):08x}"


def draft_of(path: Path) -> Path:
    """A new name beside `path`. It is short, since Windows limits the length of a path."""
    name = f"{_mark_of(path)}{_machine()}-{os.getpid()}-{uuid4().hex[:12]}.part"
    _held.add(name)
    return path.with_name(name)


def discard(drafts: Iterable[Path]) -> None:
    """What Windows will not remove yet, since it is open or mapped, is left for `sweep`."""
    for draft in drafts:
        with suppress(OSError):
            shutil.rmtree(draft, ignore_errors=True) if draft.is_dir() else draft.unlink()
        _held.discard(draft.name)


def _is_in_use(draft: Path) -> bool:
    owner = _OWNER.search(draft.name)
    if not owner or time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
        return False
    if owner["machine"] != _machine():
        return True
    if int(owner["process"]) == os.getpid():
        return draft.name in _held
    try:
        return bool(psutil.Process(int(owner["process"])).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


def sweep(paths: Sequence[Path]) -> None:
    """Remove the drafts of `paths` that a killed process left, and none of a run under way."""
    marks = {(path.parent, _mark_of(path)) for path in paths}
    for folder in {folder for folder, _ in marks}:
        for draft in folder.glob(".????????-*.part"):
            with suppress(OSError):
                if (folder, draft.name[:10]) in marks and not _is_in_use(draft):
                    discard([draft])

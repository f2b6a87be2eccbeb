"""Write decisions to a site file, and undo them."""

import os
import shutil
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gapmend.inputs.site import Site
from gapmend.inputs.site.decisions import Change, Decision
from gapmend.inputs.site.model import parsed, text_of
from gapmend.inputs.site.names import exactly
from gapmend.inputs.site.spelling import key_text, plain, value_text
from gapmend.io.atomic import check_writable, staged
from gapmend.review.toml_text import TomlText
from gapmend.support.errors import InputError

CHANGED = "changed"
PATIENCE = 30  # seconds to wait for another writer
Edit = Callable[[TomlText, Site, datetime], None]


class SiteEditor:
    """A site file, which need not exist yet. It is read afresh for every call.

    A call is written whole or not at all; one that would spoil the file raises `InputError`.

    Args:
        path: The site file.
        check: Given the site as it would be, before it is written. It may raise `InputError`, as
            `Site.apply` does for a channel that the record lacks. An undo is not checked so.
    """

    def __init__(
        self, path: str | os.PathLike[str], check: Callable[[Site], object] | None = None
    ) -> None:
        self.path, self._check = Path(path).expanduser().resolve(), check

    def site(self) -> Site:
        return self._site_in(self._read())

    def decisions(self) -> tuple[Decision, ...]:
        """Oldest first. Those of one call share their `decided`."""
        return self.site().decisions

    def add(
        self, table: str, entries: Iterable[Mapping[str, Any]], reason: str
    ) -> tuple[Decision, ...]:
        """Add events, rulings or acknowledgements. Their `channels` are names, not patterns."""
        stated = [_with_exact_names(plain(entry)) for entry in entries]

        def edit(text: TomlText, _: Site, now: datetime) -> None:
            signed = _signed(reason, now)
            text.add_entries(table, [entry | signed for entry in stated])

        return self._edit(edit, self._check)

    def set_channel(
        self, names: str | Iterable[str], keys: Mapping[str, Any], reason: str
    ) -> tuple[Decision, ...]:
        """Set keys of one channel or several. None removes a key."""
        named = [names] if isinstance(names, str) else names
        return self._set([("channels", exactly(name)) for name in named], keys, reason)

    def set(
        self, table: Sequence[str], keys: Mapping[str, Any], reason: str
    ) -> tuple[Decision, ...]:
        """Set keys of a table, such as `("read",)`, or `()` for the top. None removes a key."""
        return self._set([(table,) if isinstance(table, str) else tuple(table)], keys, reason)

    def undo(self, *ids: str) -> None:
        """Take decisions back. One that was written by hand becomes a comment."""
        wanted = {*ids}

        def edit(text: TomlText, site: Site, now: datetime) -> None:
            chosen = [each for each in site.decisions if each.id in wanted]
            if len(chosen) < len(wanted):
                raise InputError("That decision is no longer in the site file, or was edited.")
            staying = [each for each in site.decisions if each.id not in wanted]
            for each in reversed(chosen):
                if isinstance(each.entry, Change):
                    later = [other for other in staying if other.number > each.number]
                    _restore(text, each.entry, each.number, later)
            for table in {each.table for each in chosen}:
                marks = {d.number: "" if d.decided else "# " for d in chosen if d.table == table}
                text.remove_entries(table, marks)

        self._edit(edit, None)

    def _set(
        self, tables: list[tuple[str, ...]], keys: Mapping[str, Any], reason: str
    ) -> tuple[Decision, ...]:
        def edit(text: TomlText, _: Site, now: datetime) -> None:
            signed = _signed(reason, now)
            for table in tables:
                _change(text, table, keys, signed)

        return self._edit(edit, self._check)

    def _read(self) -> str:
        return text_of(self.path) if self.path.exists() else ""

    def _site_in(self, contents: str) -> Site:
        return Site.of_file(parsed(contents, self.path), self.path)

    def _edit(self, edit: Edit, check: Callable[[Site], object] | None) -> tuple[Decision, ...]:
        """The decisions that the edit added."""
        name = sha256(os.fsencode(f"{Path.home()}{self.path}")).hexdigest()[:16]
        try:
            with FileLock(Path(tempfile.gettempdir(), f"gapmend-{name}.lock"), PATIENCE):
                while True:
                    before = self._read()
                    old, text = self._site_in(before), TomlText(before)
                    edit(text, old, _now(old))
                    new = self._site_in(text.contents)
                    if check:
                        check(new)
                    if self._read() == before:  # an editor's save takes no lock
                        break
                if text.contents != before:
                    self._write(text.contents.encode())
        except Timeout:
            raise InputError(f"Another review is still writing {self.path}. Try again.") from None
        except (tomllib.TOMLDecodeError, UnicodeEncodeError, TypeError) as error:
            raise InputError(f"This cannot be written to a site file: {error}.") from None
        known = {each.id for each in old.decisions}
        return tuple(each for each in new.decisions if each.id not in known)

    def _write(self, contents: bytes) -> None:
        try:
            check_writable([self.path])
            with staged([self.path], overwrite=True) as (draft,):
                draft.write_bytes(contents)
                if self.path.exists():
                    shutil.copymode(self.path, draft)
        except InputError as error:
            raise InputError(
                f"Cannot write the site file {self.path}. It may be read-only or open in another "
                "program, or its folder may be missing or full. The decision was not saved."
            ) from error


def _now(site: Site) -> datetime:
    """To the second, unless an earlier decision has that second."""
    now = datetime.now(UTC)
    taken = {each.decided for each in site.decisions}
    return now if now.replace(microsecond=0) in taken else now.replace(microsecond=0)


def _signed(reason: str, now: datetime) -> dict[str, Any]:
    if not reason.strip():
        raise InputError("Give a reason for this decision.")
    return {"reason": reason, "decided": now}


def _with_exact_names(entry: dict[str, Any]) -> dict[str, Any]:
    if isinstance(old := entry.get("continues"), str):
        entry = entry | {"continues": exactly(old)}
    if (names := entry.get("channels")) is None:
        return entry
    if not names:
        raise InputError("Choose at least one channel.")
    return entry | {"channels": list(map(exactly, [names] if isinstance(names, str) else names))}


def _mark(key: str, decided: object) -> str:
    return f"# {key_text([key])}, until {value_text(decided)}: "


def _change(
    text: TomlText, table: tuple[str, ...], keys: Mapping[str, Any], signed: dict[str, Any]
) -> None:
    """Set the keys, and note under `[[changed]]` how each was spelt before."""
    notes = []
    for key, value in keys.items():
        path = (*table, key)
        if (old := text.get(path)) == plain(value):
            continue
        if value is not None:
            notes.append(f"{key_text(['to', key])} = {value_text(value)}")
        if old is not None:
            notes.append(f"{key_text(['was', key])} = {text.spelling(path) or value_text(old)}")
        text.put(path, None if value is None else value_text(value), _mark(key, signed["decided"]))
    if notes:
        ending = [f"{key} = {value_text(value)}" for key, value in signed.items()]
        text.append([f"[[{CHANGED}]]", f"table = {value_text(table)}", *notes, *ending])


def _restore(text: TomlText, change: Change, number: int, later: list[Decision]) -> None:
    """Give settings their earlier values, but for one that has since been edited by hand."""
    for key in reversed(change.keys):
        for other in (each.entry for each in later):
            if isinstance(other, Change) and other.table == change.table and key in other.keys:
                raise InputError(f"A later decision changed {key} again. Undo that one first.")
        if text.get((*change.table, key)) == change.to.get(key):
            was = text.spelling((CHANGED, "was", key), number)
            was = was or (value_text(change.was[key]) if key in change.was else None)
            text.put_back((*change.table, key), was, _mark(key, change.decided or ""))

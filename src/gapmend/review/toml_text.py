"""Edits to TOML that leave every other byte alone.

tomlkit writes a whole document back with its arrays of tables gathered, so it is given one
statement at a time.
"""

import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import tomlkit

from gapmend.inputs.site.spelling import entry_lines, key_text

Key = tuple[str, ...]
BOM = "\ufeff"
OWN_TABLE = "  # added by gapmend review"  # such a table goes when its last key does


@dataclass(frozen=True)
class Statement:
    """A table's header, a key with its value, or a line with neither."""

    text: str
    table: Key = ()
    key: Key = ()  # within the table
    is_header: bool = False
    value_at: int = 0

    @cached_property
    def path(self) -> Key:
        return self.table + self.key

    @property
    def is_bare(self) -> bool:
        return not (self.key or self.is_header)

    @property
    def value(self) -> str:
        """As it is spelt."""
        item: Any = tomlkit.parse(f"v = {self.text[self.value_at :]}").item("v")
        return str(item.as_string())

    @property
    def comment(self) -> str:
        if not self.key or "#" not in self.text:
            return ""
        return self.text[self.value_at + len(self.value) :].strip()

    def with_value(self, value: str) -> "Statement":
        after = self.text[self.value_at + len(self.value) :]
        return replace(self, text=self.text[: self.value_at] + value + after)

    def lies_in(self, path: Key) -> bool:
        return not self.is_bare and self.path[: len(path)] == path

    def holds(self, path: Key) -> bool:
        """Whether `path` is inside its inline table."""
        return bool(self.key) and self.path != path and path[: len(self.path)] == self.path


def _only_key(data: Any) -> Key:
    if not isinstance(data, dict) or not data:
        return ()
    ((key, inner),) = data.items()
    return key, *_only_key(inner)


@lru_cache(maxsize=100_000)
def _parsed(text: str, table: Key) -> Statement | None:
    """None while the statement is not complete. `table` is the one that it follows."""
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None
    if text.lstrip().startswith("["):
        return Statement(text, _only_key(data), is_header=True)
    for sign in re.finditer(r"=[ \t]*", text) if data else ():
        with suppress(tomllib.TOMLDecodeError):  # a quoted key may hold a sign too
            key = _only_key(tomllib.loads(text[: sign.end()] + "0"))
            return Statement(text, table, key, value_at=sign.end())
    return Statement(text, table)


def _lines(text: str) -> list[str]:
    return re.findall(r".*\n", text)


@lru_cache(maxsize=1)
def _statements(text: str) -> tuple[Statement, ...]:
    statements, pending, table = [], "", Key()
    for line in _lines(text):
        pending += line
        if found := _parsed(pending, table):
            pending, table = "", found.table
            statements.append(found)
    return tuple(statements)


class TomlText:
    """A valid TOML file, to be edited."""

    def __init__(self, contents: str) -> None:
        self._bom = BOM if contents.startswith(BOM) else ""
        self._text = contents.removeprefix(BOM)
        self._end = "\r\n" if self._text.partition("\n")[0].endswith("\r") else "\n"
        self._unended = bool(self._text) and not self._text.endswith("\n")
        self._text += self._end * self._unended

    @property
    def contents(self) -> str:
        return self._bom + (re.sub(r"\r?\n\Z", "", self._text) if self._unended else self._text)

    @property
    def data(self) -> dict[str, Any]:
        return tomllib.loads(self._text)

    def get(self, path: Key) -> Any:
        near = (each for each in self._parts() if each.path[: len(path)] == path[: len(each.path)])
        found: Any = tomllib.loads("".join(each.text for each in near))
        for part in path:
            found = found.get(part) if isinstance(found, dict) else None
        return found

    def spelling(self, path: Key, number: int | None = None) -> str | None:
        """A value as written, if it has a statement of its own. `number` picks from an array."""
        parts = self._parts()
        among = parts if number is None else [parts[k] for k in _entries(parts, path[:1])[number]]
        return next((each.value for each in among if each.key and each.path == path), None)

    def append(self, lines: Sequence[str]) -> None:
        self._text += self._end * bool(self._text) + "".join(line + self._end for line in lines)

    def add_entries(self, table: str, entries: Sequence[Mapping[str, Any]]) -> None:
        if (inline := self._inline_array(table)) is None:
            for entry in entries:
                self.append(entry_lines(table, entry))
        else:
            inline.extend(entries)
            self.put((table,), inline.as_string())

    def remove_entries(self, table: str, marks: Mapping[int, str]) -> None:
        """Take out tables of an array by number. One with a mark stays, as a comment after it."""
        if (inline := self._inline_array(table)) is not None:
            for number in sorted(marks, reverse=True):
                del inline[number]
            self.put((table,), inline.as_string())
            return
        parts = self._parts()
        entries = _entries(parts, (table,))
        self._keep(self._without(parts, {k: m for n, m in marks.items() for k in entries[n]}))

    def put(self, path: Key, value: str | None, mark: str = "") -> None:
        """Set or remove a key. What cannot be changed in place becomes a comment after `mark`."""
        parts = self._parts()
        own = [k for k, each in enumerate(parts) if each.lies_in(path)]
        if holder := next(((k, each) for k, each in enumerate(parts) if each.holds(path)), None):
            at, old = holder
            new = old.with_value(_edited(old.value, path[len(old.path) :], value))
            parts[at : at + 1] = [_commented(old, mark), new] if mark else [new]
        elif value is not None and [parts[k].path for k in own if not parts[k].is_header] == [path]:
            parts[own[0]] = parts[own[0]].with_value(value)
        else:
            parts = self._without(parts, dict.fromkeys(own, mark))
            if value is not None:
                self._keep(parts)
                self._insert(path, value)
                return
        self._keep(parts)
        self._tidy()

    def put_back(self, path: Key, value: str | None, mark: str) -> None:
        """Undo `put`, from its comments where those still give the right result."""
        parts, changed = self._parts(), self._text
        self.put(path, value)
        if mark not in changed:
            return
        kept = [each for each in parts if not (each.lies_in(path) or each.holds(path))]
        earlier = TomlText("".join(each.text.removeprefix(mark) for each in kept))
        earlier._tidy()
        with suppress(tomllib.TOMLDecodeError):
            if earlier.data == self.data:
                self._text = earlier._text

    def _inline_array(self, table: str) -> Any:
        written = self.spelling((table,))
        return written and tomlkit.value(written)

    def _parts(self) -> list[Statement]:
        return list(_statements(self._text))

    def _keep(self, parts: Sequence[Statement]) -> None:
        self._text = "".join(each.text for each in parts)

    def _without(self, parts: list[Statement], marks: dict[int, str]) -> list[Statement]:
        """All but the places in `marks`, which become comments where they have a mark.

        A header takes with it the blank line that `append` gave it. Comments stay.
        """
        left = dict(enumerate(parts))
        for k, mark in marks.items():
            if mark:
                left[k] = _commented(parts[k], mark)
            elif comment := parts[k].comment:
                left[k] = Statement(comment + self._end)
            else:
                del left[k]
        for k in sorted(k for k, mark in marks.items() if parts[k].is_header and not mark):
            beside = k - 1 if k - 1 in left else next((n for n in left if n > k), -1)
            if beside in left and not left[beside].text.strip():
                del left[beside]
        return list(left.values())

    def _insert(self, path: Key, value: str) -> None:
        parts, table = self._parts(), path[:-1]
        # A table may be made by its header, or by dotted keys under one above it.
        beside = [k for k, s in enumerate(parts) if s.lies_in(table) and len(s.table) <= len(table)]
        if not beside and table:
            self.append([f"[{key_text(table)}]{OWN_TABLE}", f"{key_text(path[-1:])} = {value}"])
            return
        if beside:
            at, key = beside[-1] + 1, path[len(parts[beside[-1]].table) :]
        else:
            title = next((k for k, s in enumerate(parts) if not s.text.startswith("#")), 0)
            at, key = title + 1 if parts and not parts[title].text.strip() else 0, path
        parts.insert(at, Statement(f"{key_text(key)} = {value}{self._end}"))
        self._keep(parts)

    def _tidy(self) -> None:
        parts = self._parts()
        used = {s.table for s in parts if s.key or s.text.startswith("#")}
        ours = [k for k, s in enumerate(parts) if s.is_header and OWN_TABLE in s.text]
        self._keep(self._without(parts, {k: "" for k in ours if parts[k].table not in used}))


def _entries(parts: list[Statement], table: Key) -> list[list[int]]:
    """The places of the statements of each table in an array."""
    found: list[list[int]] = []
    for k, each in enumerate(parts):
        if each.is_header and each.table == table:
            found.append([])
        if found and each.lies_in(table):
            found[-1].append(k)
    return found


def _commented(statement: Statement, mark: str) -> Statement:
    return Statement("".join(mark + line for line in _lines(statement.text)))


def _edited(inline: str, path: Key, value: str | None) -> str:
    whole: Any = tomlkit.value(inline)
    table = whole
    for part in path[:-1]:
        table = table.setdefault(part, tomlkit.inline_table())
    if value is None:
        table.pop(path[-1], None)
    else:
        table[path[-1]] = tomlkit.value(value)
    return str(whole.as_string())

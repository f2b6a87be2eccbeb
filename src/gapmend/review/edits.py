"""What the page may ask to have written to the site file. Each gives the ids that undo it."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import Any

from gapmend.inputs.site.decisions import Decision
from gapmend.inputs.site.files import ListedFile
from gapmend.inputs.site.model import Role, parsed, text_of
from gapmend.io.options import ReadOptions
from gapmend.review.deciding import (
    Action,
    Entry,
    Recurrence,
    check_site,
    check_unshared,
    emptied,
    entries_for,
    moment_from,
)
from gapmend.review.grouping import JOIN
from gapmend.review.inputs import DataFile, name_from
from gapmend.review.site_editor import SiteEditor
from gapmend.review.workspace import Workspace
from gapmend.support.errors import InputError

ON_THE_PAGE = "Set on the review page"


def settle(
    work: Workspace,
    action: Action,
    findings: list[int],
    reason: str,
    every: Recurrence | None = None,
) -> list[str]:
    view, chosen = work.view, work.view.chosen(findings)
    entries = entries_for(view, action, chosen, every)
    if action != "acknowledge":  # which alters no number, and tells what else it covers
        check_unshared(view, {(e.logger, n) for e in chosen.itertuples() for n in view.names_in(e)})
    return _add(work, action, entries, reason)


def rule(
    work: Workspace,
    action: Action,
    channels: list[str],
    reason: str,
    start: str | None = None,
    end: str | None = None,
    offset: float | None = None,
    every: str | None = None,
    until: str | None = None,
    continues: str | None = None,
) -> list[str]:
    """On a stretch of some channels, or at the time of an event."""
    first, last = (moment_of(work, text) for text in (start, end))
    if first is None and last is None:
        raise InputError("Give a time.")
    keys = {
        "time" if action == "event" else "start": first,
        "end": last,
        "until": moment_of(work, until),
    }
    stated: Entry = keys | {"offset": offset, "every": every, "continues": continues}
    entry = {"channels": _names(work, channels)} | {
        k: v for k, v in stated.items() if v is not None
    }
    return _add(work, action, [entry], reason)


def _add(work: Workspace, action: Action, entries: list[Entry], reason: str) -> list[str]:
    """Whoever leaves a gap empty need not also be asked about its being empty."""
    editor = _editor(work, checked=True)
    added = editor.add(action, entries, reason)
    if action == "veto" and (gaps := [own for each in entries for own in emptied(work.view, each)]):
        added += editor.add("acknowledge", gaps, reason)
    return _ids(added)


def sensor(work: Workspace, channels: list[str], keys: dict[str, Any], reason: str) -> list[str]:
    dates = {key: moment_of(work, keys[key]) for key in ("installed", "removed") if key in keys}
    return _ids(
        _editor(work, checked=True).set_channel(_names(work, channels), keys | dates, reason)
    )


def heading(work: Workspace, keys: dict[str, str | None]) -> list[str]:
    return _ids(_editor(work).set(("report",), keys, ON_THE_PAGE))


def reading(work: Workspace, file: str, keys: dict[str, Any], reason: str) -> list[str]:
    """A site of one file has these under `[read]`, where they also serve the next download."""
    own, editor = _file(work, file), _editor(work)
    if JOIN in keys:
        joined = [_file(work, str(name)) for name in keys[JOIN]]
        entries, entry = _entries_apart(work, joined)
        entry["file"] = [_as_listed(work, each) for each in joined]
        return _ids(editor.set((), {"covariates": [*entries, entry]}, reason))
    ReadOptions().updated(keys)  # so no key can name a file
    entries, entry = _entries_apart(work, [own])
    if work.inputs and len(work.inputs.files) == 1 and not entry:
        return _ids(editor.set(("read",), keys, reason))
    entry = {"file": _as_listed(work, own)} | entry | keys
    entry = {key: value for key, value in entry.items() if value is not None}
    return _ids(editor.set((), {"covariates": [*entries, entry]}, reason))


def role(work: Workspace, file: str, role: Role) -> list[str]:
    """A file that helps is listed, so that `gapmend fill` finds it too."""
    own, editor = _file(work, file), _editor(work)
    if own.path not in work.files.data_files() and role == "fill":
        raise InputError(f"To fill {file} too, start gapmend review on its folder.")
    keys: dict[str, Any] = {"review": editor.site().review | {file: role}}
    entries, entry = _entries_apart(work, [own])
    if role == "helps" and not entry:
        keys["covariates"] = [*entries, _as_listed(work, own)]
    elif role == "leave out" and entry:
        folder = work.files.site_file.parent
        rest = [name for name in ListedFile(**entry).file if folder / name != own.path]
        keys["covariates"] = entries + [entry | {"file": rest}] * (len(rest) > 0)
    return _ids(editor.set((), keys, ON_THE_PAGE))


def undo(work: Workspace, ids: list[str]) -> list[str]:
    _editor(work).undo(*ids)
    return []


def moment_of(work: Workspace, text: Any) -> date | float | None:
    dated = all(each.filled.prepared.grid.clock.dated for each in work.view.loggers)
    return moment_from(None if text is None else str(text), dated, work.view.zone)


def stated_in_site(work: Workspace) -> dict[str, Any]:
    """The site file's keys as they are written."""
    path = work.files.site_file
    return parsed(text_of(path), path) if path.is_file() else {}


def _editor(work: Workspace, checked: bool = False) -> SiteEditor:
    if work.files.folder is None:
        raise InputError("Drop a file first.")
    if work.files.site_file.is_symlink():
        raise InputError(f"{work.files.site_file} has become a link. Start gapmend review again.")
    return SiteEditor(work.files.site_file, partial(check_site, work.view) if checked else None)


def _ids(decisions: Sequence[Decision]) -> list[str]:
    return [each.id for each in decisions]


def _names(work: Workspace, keys: list[str]) -> list[str]:
    view, sensors = work.view, list(map(work.view.sensor, keys))
    check_unshared(view, {(view.loggers.index(e.logger), e.channel.name) for e in sensors})
    return [each.channel.name for each in sensors]


def _file(work: Workspace, name: str) -> DataFile:
    for each in work.inputs.files if work.inputs else ():
        if each.name == name and each.is_allowed:
            return each
    raise InputError(f"{name} is not one of this site's files.")


def _as_listed(work: Workspace, file: DataFile) -> str:
    return name_from(work.files.site_file.parent, file.path.parent.resolve() / file.path.name)


def _entries_apart(work: Workspace, files: list[DataFile]) -> tuple[list[Any], dict[str, Any]]:
    """The listed files as they are written: the others' entries, and these files' own as one."""
    written, paths = stated_in_site(work).get("covariates", []), {f.path.resolve() for f in files}
    written = written if isinstance(written, list) else [written]
    others: list[Any] = []
    own: dict[str, Any] = {}
    for entry, listed in zip(written, work.files.site().covariates, strict=True):
        if paths.isdisjoint(path.resolve() for path in listed.paths):
            others.append(entry)
        else:
            own |= entry if isinstance(entry, dict) else {"file": entry}
    return others, own

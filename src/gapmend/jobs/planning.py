"""Which files are meant, and where each one's outputs go."""

import glob
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gapmend.io.formats.registry import SEED_DAY, format_named, format_of
from gapmend.io.own_outputs import is_own_output, refuse_own_output
from gapmend.results.figures.figure import Figure
from gapmend.results.outputs import Outputs, stem_of
from gapmend.support.errors import InputError
from gapmend.support.text import listing

Grouping = Literal["apart", "join", "runs"]


def find_inputs(given: Sequence[str]) -> tuple[list[Path], list[Path]]:
    """The files that names, folders and globs stand for, and the own outputs among them."""
    found: dict[Path, Path] = {}
    for name in given:
        path = Path(name).expanduser()
        if path.is_dir():
            matches = [each for each in sorted(path.iterdir()) if format_named(each)]
        elif not path.exists() and glob.has_magic(name):
            matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        else:
            found.setdefault(path.resolve(), path)
            continue
        matches = [
            each for each in matches if each.is_file() and not each.name.startswith((".", "~$"))
        ]
        if not matches:
            raise _no_data_in(name, path)
        for each in matches:
            found.setdefault(each.resolve(), each)
    skipped = [path for path in found.values() if path.is_file() and is_own_output(path)]
    if len(skipped) == len(found):
        refuse_own_output(skipped[0])
    return [path for path in found.values() if path not in skipped], skipped


def _no_data_in(name: str, path: Path) -> InputError:
    others = sorted({each.suffix.lower() for each in path.glob("*") if each.is_file()} - {""})
    advice = (
        f"It has {listing(others)} files. Name one to read it, or to learn what to export."
        if others
        else "Check the folder or the pattern."
    )
    return InputError(f"There is no data file in {name}. {advice}")


@dataclass(frozen=True)
class Job:
    """Records that are filled together, each from its files to its outputs."""

    inputs: tuple[tuple[Path, ...], ...]
    outputs: tuple[Outputs, ...]


def plan_jobs(
    inputs: Sequence[Path],
    output: str | None,
    grouping: Grouping,
    draws: int = 0,
    extras: tuple[str, ...] = (),
    stitched: bool = False,
    figures: tuple[Figure, ...] = (),
) -> list[Job]:
    records: list[tuple[Path, ...]] = (
        [tuple(inputs)] if grouping == "join" else [(path,) for path in inputs]
    )
    paths = _destinations(records, output or "")
    outputs = [Outputs(path, draws, extras, stitched, figures) for path in paths]
    if grouping == "runs":
        return [Job(tuple(records), tuple(outputs))]
    return [Job((record,), (own,)) for record, own in zip(records, outputs, strict=True)]


def _destinations(records: list[tuple[Path, ...]], output: str) -> list[Path]:
    target = Path(output).expanduser() if output else None
    if (
        target
        and not output.endswith(("/", "\\"))
        and not target.is_dir()
        and (target.suffix or target.exists())
    ):
        if len(records) > 1:
            raise InputError(
                f"{len(records)} files cannot all be written to {target}. Name a folder with -o, "
                "or give --join if they are one logger's."
            )
        return [target]
    stems = Counter((target or first.parent, stem_of(first)) for first, *_ in records)
    paths = []
    for first, *joined in records:
        folder = target or first.parent
        needs_suffix = stems[folder, stem_of(first)] > 1 or SEED_DAY.fullmatch(first.name)
        stem = first.name if needs_suffix else stem_of(first)
        paths.append(folder / f"{stem}{'.joined' if joined else ''}.filled{_suffix(first)}")
    if len(set(paths)) < len(paths):
        raise InputError(
            f"Two inputs would both be written to {Counter(paths).most_common(1)[0][0]}. "
            "Fill their folders one by one."
        )
    if target:
        try:
            target.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to the folder {target}: {error.strerror}.") from None
    return paths


def _suffix(path: Path) -> str:
    """Text keeps its own suffix, XML becomes CSV, a workbook xlsx, and all else Parquet."""
    try:
        name = format_of(path)
    except InputError:
        return path.suffix  # the file fails alone, when its turn comes
    if name == "delimited text" and format_named(path) not in (None, name):
        return ".txt"
    if name == "delimited text":
        return path.name.removeprefix(stem_of(path)) or ".txt"
    return {"Excel": ".xlsx", "Solinst XML": ".csv"}.get(name, ".parquet")

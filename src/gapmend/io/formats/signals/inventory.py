"""What became of each variable, channel and set in a file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from gapmend.io import questions
from gapmend.io.options import ReadOptions
from gapmend.io.table import SetAside, Table
from gapmend.record.codes import Code, Finding
from gapmend.support.errors import InputError
from gapmend.support.text import listing


@dataclass
class Inventory:
    """Whatever a reader does not put in its table, it enters here with the reason."""

    title: str
    options: ReadOptions
    left_out: dict[str, str] = field(default_factory=dict)
    with_readings: list[str] = field(default_factory=list)  # of those left out
    findings: list[Finding] = field(default_factory=list)
    set_aside: list[SetAside] = field(default_factory=list)

    def leave(self, path: str, reason: str, holds_readings: bool = False) -> None:
        self.left_out[path] = reason
        if holds_readings and self.is_wanted(path) and path not in self.with_readings:
            self.with_readings.append(path)

    def report(self, code: Code, message: str, size: float, channel: str = "") -> None:
        self.findings.append(Finding(code, f"{self.title}: {message}", size, channel))

    def cut_short(self, where: str) -> None:
        message = f"the file is cut short or damaged {where}. Check that it was copied whole."
        self.report(Code.INCOMPLETE_FILE, message, 1)

    def joined_groups(self, groups: Iterable[str]) -> None:
        names = list(dict.fromkeys(groups))
        message = (
            f"the groups {listing(names)} follow one another with the same channels, and are read "
            "as one record. If they are different sensors, choose one with --dataset."
        )
        self.report(Code.ASSUMED, message, len(names))

    def borrowed_times(self, path: str, model: str) -> None:
        message = f"{path} states no times, and is given those of {model}, from the first on."
        self.report(Code.ASSUMED, message, 1, leaf_of(path))

    def is_wanted(self, path: str) -> bool:
        wanted = self.options.dataset
        return not wanted or any(_matches(path, pattern) for pattern in wanted)

    def chosen(self, paths: Iterable[str]) -> list[str]:
        """Those that `--dataset` names: by name, by the group that holds them, or by a pattern."""
        every = list(dict.fromkeys(paths))
        for path in every:
            if not self.is_wanted(path):
                self.leave(path, "not chosen with --dataset")
        for pattern in self.options.dataset:
            if not any(_matches(path, pattern) for path in (*every, *self.left_out)):
                raise InputError(
                    f"{self.title} has no dataset {pattern!r}. It has: {listing(every)}."
                )
        return list(filter(self.is_wanted, every))

    def nothing_to_read(self) -> InputError:
        wanted_first = sorted(self.left_out, key=lambda path: path not in self.with_readings)
        held = f"It has: {self._reasons(wanted_first)}." if self.left_out else ""
        faults = [each.message for each in self.findings if each.code is Code.INCOMPLETE_FILE]
        advice = held or "Check that it was exported whole."
        return InputError(" ".join([f"{self.title} holds no time series.", advice, *faults]))

    def no_time(self) -> InputError:
        return InputError(
            f"{self.title} has no time that can be read. It may be in: "
            f"{self._reasons(self.with_readings)}. Or give the rate in hertz with --rate.",
            questions.rate(),
        )

    def entered_in(self, table: Table) -> Table:
        if lost := [path for path in self.with_readings if path in self.left_out]:
            message = f"these hold numbers, but are in no output: {self._reasons(lost)}."
            self.report(Code.LEFT_OUT, message, len(lost))
        told = tuple(dict.fromkeys(self.findings))
        return replace(
            table, left_out=self.left_out, findings=told, set_aside=tuple(self.set_aside)
        )

    def _reasons(self, paths: Iterable[str]) -> str:
        return listing(f"{path} ({self.left_out[path]})" for path in paths)


def _matches(path: str, pattern: str) -> bool:
    return fnmatchcase(f"/{path}/", f"*/{pattern.strip('/').replace('[', '[[]')}/*")


def leaf_of(path: str) -> str:
    return path.rpartition("/")[2]


def group_of(path: str) -> str:
    return path.rpartition("/")[0]

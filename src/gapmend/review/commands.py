"""The `gapmend fill` commands that the page stands for, and carrying them out by the same code."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gapmend.engine.policy import Policy
from gapmend.engine.request import Request
from gapmend.inputs.covariates.other_files import OtherFiles
from gapmend.jobs.batch import fill_files
from gapmend.jobs.file_fill import FileFill
from gapmend.jobs.planning import Grouping, Job, plan_jobs
from gapmend.methods.auto import Auto
from gapmend.report.fill_page import fill_page
from gapmend.results.figures.figure import Figure
from gapmend.results.outputs import REPORT_SUFFIX, Outputs
from gapmend.review.grouping import is_apart, loggers_in
from gapmend.review.inputs import Inputs
from gapmend.review.reading import Reading
from gapmend.review.site_files import listed_in
from gapmend.support.errors import InputError


@dataclass(frozen=True)
class Command:
    inputs: Inputs
    paths: tuple[Path, ...]
    joined: bool  # they are one logger's; otherwise each is a logger
    covariates: tuple[Path, ...]  # besides those that the site file lists
    alone: bool  # no other file can help

    @property
    def together(self) -> bool:
        return len(self.paths) > 1 and not self.joined

    def work(self, overwrite: bool = False) -> FileFill:
        options = self.inputs.options
        policy = Policy(edges=options.edges, replace_suspects=options.replace_suspects)
        loggers = tuple((path,) for path in self.paths if self.together)
        return FileFill(
            Request(Auto(), policy, 0),
            self.inputs.site_file,
            flag_columns=options.flag_columns,
            overwrite=overwrite,
            start=options.start,
            end=options.end,
            page=fill_page,
            others=OtherFiles(self.covariates, loggers, wanted=not self.alone),
        )

    def jobs(self) -> list[Job]:
        return self._jobs(self._workbook())

    def text(self) -> str:
        options = self.inputs.options
        valued = {
            "--site": self.inputs.site_file,
            "--from": options.start,
            "--to": options.end,
            "--aggregate": options.aggregate,
            "--output": self._workbook(),
        }
        flags = {
            "--join": self.joined,
            "--together": self.together,
            "--no-covariates": self.alone,
            "--replace-suspects": options.replace_suspects,
            "--edges": options.edges,
            "--flag-columns": options.flag_columns,
            "--stitched": options.stitched,
            "--report": True,
        }
        words: list[object] = ["gapmend", "fill", *self.paths]
        for name, value in [*(("--covariates", path) for path in self.covariates), *valued.items()]:
            words += [name, value] if value else []
        return typed([*words, *(flag for flag, is_on in flags.items() if is_on)])

    def _jobs(self, output: str | None) -> list[Job]:
        options = self.inputs.options
        grouping: Grouping = "join" if self.joined else "apart"
        figures = Figure.listed([options.aggregate] if options.aggregate else [], [])
        return plan_jobs(
            self.paths, output, grouping, 0, (REPORT_SUFFIX,), options.stitched, figures
        )

    def _workbook(self) -> str | None:
        wanted = self.inputs.options.workbook
        return str(self._jobs(None)[0].outputs[0].beside(".xlsx")) if wanted else None


def typed(words: Sequence[object]) -> str:
    """A command, quoted for this system's shell."""
    return " ".join(map(_for_windows if os.name == "nt" else shlex.quote, map(str, words)))


def _for_windows(word: str) -> str:
    """`list2cmdline` quotes only for spaces, and the shell would part R&D.csv into two commands."""
    is_plain = re.fullmatch(r"[\w.,:~+/\\-]+", word)
    return word if is_plain else '"' + re.sub(r"\\+$", r"\g<0>\g<0>", word) + '"'


def commands_for(inputs: Inputs, readings: Sequence[Reading]) -> list[Command]:
    """One for all the loggers if that can be said, and otherwise one for each."""
    loggers, listed = loggers_in(readings), {path.resolve() for path in listed_in(inputs.site)}
    unlisted = [e.file.path for e in readings if e.channels and e.file.path.resolve() not in listed]

    def command(paths: list[Path], joined: bool, alone: bool) -> Command:
        others = () if alone else tuple(path for path in unlisted if path not in paths)
        return Command(inputs, tuple(paths), joined, others, alone)

    each_one = [
        command(paths, len(paths) > 1, is_apart(files, loggers))
        for files in loggers
        if (paths := [each.file.path for each in files if each.file.role == "fill"])
    ]
    if not each_one or inputs.options.workbook or any(e.joined or e.alone for e in each_one):
        return each_one
    return [command([each.paths[0] for each in each_one], False, False)]


def outputs_of(commands: Sequence[Command]) -> list[Outputs]:
    return [outputs for each in commands for job in each.jobs() for outputs in job.outputs]


def carry_out(commands: Sequence[Command]) -> None:
    """Write every output, in place of any that is there."""
    outcomes = [each for own in commands for _, each in fill_files(own.work(True), own.jobs())]
    if errors := [each.error for each in outcomes if each.error]:
        raise InputError("\n".join(errors))

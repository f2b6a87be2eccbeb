"""What the commands show: results on standard output, progress and errors on standard error."""

import codecs
import errno
import io
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TextIO, cast

from gapmend.support.progress import Advance, shown_on

WIDEST = 110  # letters in a line of prose
# Output that is sent to a file on Windows takes the system's code page, which lacks most signs.
SPELLINGS = {
    "±": "+/-",
    "×": "x",
    "−": "-",
    "–": "-",
    "µ": "u",
    "μ": "u",
    "°": "deg",
    "²": "^2",
    "³": "^3",
}


def _spelled(error: UnicodeError) -> tuple[str, int]:
    """Other letters become their codes, so that two channels never get one name."""
    failure = cast(UnicodeEncodeError, error)
    letter = failure.object[failure.start]
    return SPELLINGS.get(letter) or ascii(letter)[1:-1], failure.start + 1


codecs.register_error("spelled", _spelled)


def spell_out_what_cannot_be_encoded() -> None:
    """For all that is printed, the help and the log included."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spelled")


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Print text as it is, though names from a file must not steer the terminal."""
    stream = stream or sys.stdout
    try:
        print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text), file=stream, flush=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # the latter is Windows' closed pipe
            raise
        # The reader has had enough, as `head` has. The files are still to be written.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say_wrapped(text: str) -> None:
    """Like `say`. On a terminal, a long sentence is broken between words; a table's row is not."""
    if sys.stdout and sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, WIDEST)
        text = "\n".join(_wrapped(line, width) for line in text.split("\n"))
    say(text)


def _wrapped(line: str, width: int) -> str:
    if "  " in line.strip():
        return line
    indent = "    " if line.startswith(" ") else ""
    return textwrap.fill(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def complain(text: str) -> None:
    say(f"Error: {text}", sys.stderr)


@contextmanager
def progress_bars(doing: str) -> Iterator[None]:
    """Show a bar for each task inside this block, where a person is watching."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

    @contextmanager
    def display(description: str, total: int) -> Iterator[Advance]:
        bar = bars.add_task(description, total=total)
        try:
            yield partial(bars.advance, bar)
        finally:
            bars.remove_task(bar)

    with bars, shown_on(display):
        bars.add_task(doing, total=None)
        yield

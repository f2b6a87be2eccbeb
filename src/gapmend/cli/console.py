"""What the commands show: results on standard output, progress and errors on standard error."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TextIO

from gapmend.support.progress import Advance, shown_on


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Print text as it is. Names from a file must not steer the terminal, nor fail to encode."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    printable = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)
    print(printable.encode(encoding, "replace").decode(encoding), file=stream, flush=True)


def complain(text: str) -> None:
    say(f"Error: {text}", sys.stderr)


@contextmanager
def progress_bars(doing: str) -> Iterator[None]:
    """Show a bar for each task inside this block, where a person is watching."""
    if not sys.stderr.isatty():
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

"""Long work reports its progress here; the command line decides how to show it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def task(description: str, total: int) -> AbstractContextManager[Advance]:
    """Announce `total` units of work, and give the function to call after each."""
    display = _display.get()
    return display(description, total) if display else nullcontext(lambda: None)


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    """Send the tasks that start inside this block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)

"""The `gapmend` process: it ends with a message and a true exit status, whatever happens."""

import _thread
import gc
import os
import signal
import sys

INTERRUPTED, FAILED = 130, 2
REPEAT_SECONDS = 0.05
COLLECT_EVERY = 50_000  # new objects. Importing makes very many, and almost none is garbage


class Interrupt(KeyboardInterrupt):
    """Once a plain one has passed through `exec`, Python ends by the signal, and not by status."""


def _interrupt(*_: object) -> None:
    """A library that is loading may print Ctrl-C as a fault of its own, or turn it into one."""
    sys.excepthook = _say_nothing
    sys.unraisablehook = _repeat_interrupt
    raise Interrupt


def _say_nothing(*_: object) -> None:
    pass


def _repeat_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised inside a callback or a finaliser."""
    from threading import Timer

    if lost.exc_type is Interrupt:
        Timer(REPEAT_SECONDS, _thread.interrupt_main).start()


def _complain_of(fault: Exception) -> None:
    from traceback import extract_tb

    place = extract_tb(fault.__traceback__)[-1]
    print(
        f"Error: gapmend could not go on: {fault!r}, at line {place.lineno} of {place.filename}. "
        "For the details, run the same with: python -X dev -m gapmend",
        file=sys.stderr,
    )


def run() -> None:
    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _interrupt)
        gc.set_threshold(COLLECT_EVERY)
        # Fills hold BLAS to one thread. Its others would only spin while the libraries load.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        from gapmend.cli import main

        main()
    except (KeyboardInterrupt, Exception) as fault:
        if isinstance(fault, KeyboardInterrupt) or sys.excepthook is _say_nothing:
            sys.exit(INTERRUPTED)
        if sys.flags.dev_mode:
            sys.excepthook(type(fault), fault, fault.__traceback__)
        _complain_of(fault)
        sys.exit(FAILED)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # only Python's own shutdown is left
        gc.freeze()  # or it would search all those objects again, several times


if __name__ == "__main__":
    run()

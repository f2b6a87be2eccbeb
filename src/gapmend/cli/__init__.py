"""The command line. A command is one module, which imports the library only when it runs."""

import sys
from typing import Annotated

import typer

from gapmend import __version__
from gapmend.cli.command import Command
from gapmend.cli.console import complain, spell_out_what_cannot_be_encoded
from gapmend.cli.demo import demo
from gapmend.cli.evaluate import evaluate
from gapmend.cli.fill import fill
from gapmend.cli.fit import fit
from gapmend.cli.inspect import inspect
from gapmend.cli.live import live
from gapmend.cli.replay import replay
from gapmend.cli.review import review
from gapmend.cli.tune import tune
from gapmend.support.errors import InputError
from gapmend.support.memory_cap import fit_under_cap, is_want_of_memory, lack_of_memory

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (fill, review, fit, inspect, evaluate, tune, live, replay, demo):
    app.command(cls=Command)(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gapmend {__version__}")
        raise typer.Exit


@app.callback()
def _gapmend(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Fill the gaps in monitoring records, with a flag and an interval on every estimate."""


def main(arguments: list[str] | None = None) -> None:
    """Status 1 says that the outputs are written, so whatever fails has status 2."""
    spell_out_what_cannot_be_encoded()
    try:
        fit_under_cap()
        app(arguments, prog_name="gapmend")
    except SystemExit as stop:
        # Typer turns these into status 1: a file that ends early, and a closed pipe.
        if not isinstance(stop.__context__, typer.Abort | BrokenPipeError):
            raise
        sys.exit(2)
    except Exception as error:
        if not (isinstance(error, InputError) or is_want_of_memory(error)):
            raise
        complain(str(error) if isinstance(error, InputError) else lack_of_memory())
        sys.exit(2)

"""`gapmend inspect`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gapmend.cli import options
from gapmend.cli.console import say


@options.with_reading_options
def inspect(
    inputs: Annotated[list[Path], Argument(metavar="IN...", help="A file, or several to join.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    site: options.SiteFile = None,
    **reading: Any,
) -> None:
    """Show how a file is read, and where its gaps are."""
    from gapmend.api import inspection

    report = inspection.inspect(inputs, site, **reading)
    say(json.dumps(report, indent=2) if as_json else inspection.describe(report))

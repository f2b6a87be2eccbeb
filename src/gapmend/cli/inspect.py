"""`gapmend inspect`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gapmend.cli import options
from gapmend.cli.console import say
from gapmend.support.errors import InputError


@options.with_reading_options
def inspect(
    inputs: Annotated[list[Path], Argument(metavar="IN...", help="A file, or several to join.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    site_template: Annotated[
        bool,
        Option(
            "--site-template",
            help="Write and print a commented site file for these files, of one logger or several. "
            "It is site.toml beside the first, unless a .toml name comes last.",
        ),
    ] = False,
    site: options.SiteFile = None,
    **reading: Any,
) -> None:
    """Show how a file is read, and where its gaps are."""
    if site_template:
        if as_json:
            raise InputError("A site file is no JSON. Give --site-template or --json.")
        _write_template(inputs, site, reading)
        return
    from gapmend.api import inspection

    report = inspection.inspect(inputs, site, **reading)
    say(json.dumps(report, indent=2) if as_json else inspection.describe(report))


def _write_template(inputs: list[Path], site: Path | None, reading: dict[str, Any]) -> None:
    from gapmend.api.template import site_template
    from gapmend.jobs.planning import find_inputs

    is_named = len(inputs) > 1 and inputs[-1].suffix.lower() == ".toml"
    paths, _ = find_inputs([str(each) for each in inputs[: -1 if is_named else None]])
    target = inputs[-1] if is_named else paths[0].with_name("site.toml")
    say(site_template(paths, target, site=site, **reading).removesuffix("\n"))
    say(f"\nWrote {target}", sys.stderr)

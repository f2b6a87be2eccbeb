"""`gapmend review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gapmend.cli.console import say


def review(
    given: Annotated[
        list[Path] | None,
        Argument(
            metavar="[FILE | FOLDER]",
            help="A logger's file, or a site's folder. Without one, drop files on the page.",
            show_default=False,
        ),
    ] = None,
    port: Annotated[
        int, Option("--port", min=0, max=65535, metavar="N", help="By default, any that is free.")
    ] = 0,
    no_browser: Annotated[
        bool, Option("--no-browser", help="Only print the page's address.")
    ] = False,
    site: Annotated[
        Path | None,
        Option(
            "--site",
            metavar="FILE",
            help="Where decisions are kept. By default, a site file beside the data.",
        ),
    ] = None,
) -> None:
    """See the fills, settle findings and sign, in a browser."""
    import webbrowser
    from threading import Thread

    from gapmend.review.server import serve
    from gapmend.review.site_files import SiteFiles

    def ready(address: str) -> None:
        say(f"Review at {address}\nOnly this computer can open it. Press Ctrl-C to stop.")
        if not no_browser:  # some browsers do not return until they are closed
            Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    serve(SiteFiles.of(given or [], site), port, ready)

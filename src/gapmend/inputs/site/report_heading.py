"""What a site file says of its report: the keys of `[report]`."""

from gapmend.support.settings import Settings


class ReportHeading(Settings):
    title: str = ""
    site: str = ""
    author: str = ""
    notes: str = ""  # a blank line starts a paragraph

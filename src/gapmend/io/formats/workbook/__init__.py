"""Workbooks: their sheets, the table on one of them, and writing them back as xlsx."""

from gapmend.io.formats.workbook.reading import read_workbook

__all__ = ["read_workbook"]

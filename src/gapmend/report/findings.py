"""The report's findings: numbered, in a client's words, and each tied to its plot."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gapmend.record.codes import Code
from gapmend.report.page import Cell, Link, Table, cut_note, rounded_text, some_links, span_text
from gapmend.report.wording import GRADES, OWN_WORDS, PLAIN_WORDS, WHY_MISSING, title_of
from gapmend.results.findings import GAP_CODES
from gapmend.results.plotted import columns_named
from gapmend.results.report_data import ReportData
from gapmend.results.series_points import column_numbers
from gapmend.results.summary_text import SIZE_WORDS
from gapmend.support.text import counted

MOST_ROWS = 1000
MOST_NAMES = 8  # of one finding's channels
HEADING = ["No.", "Finding", "Sensor", "From, to"]

Row = dict[Any, Any]


@dataclass(frozen=True, eq=False)
class Findings:
    data: ReportData
    plot_of: Callable[[int, Row], str]  # the key of the plot that shows a column's finding best

    @cached_property
    def rows(self) -> list[Row]:
        """Numbered from 1, with passed triggers first and notes last."""
        table, channels = self.data.summary.findings, self.data.summary.channels
        is_note, columns = table["severity"] == "note", column_numbers(channels)
        order = np.lexsort((table["acknowledged"], table["code"] != Code.TRIGGER, is_note))
        table = table.iloc[order]
        found: list[Row] = table.to_dict("records")
        for k, (row, span) in enumerate(
            zip(found, self.data.time_axis.spans(table).tolist(), strict=True)
        ):
            row |= {
                "number": k + 1,
                "span": span,
                "columns": columns_named(row["channel"], columns),
            }
            row["grade"] = "acknowledged" if row["acknowledged"] else row["severity"]
            row["text"] = self._text(row)
        return found

    @property
    def grave(self) -> list[Row]:
        return [row for row in self.rows if row["severity"] != "note"]

    def for_plots(self) -> pd.DataFrame:
        """As `RecordPlots` takes them."""
        table = pd.DataFrame(self.rows, columns=[*self.data.summary.findings, "number"])
        table = table.astype(self.data.summary.findings.dtypes).set_index("number")
        return table.assign(
            message=[f"{r['number']}. {title_of(r['code'])}. {r['text']}" for r in self.rows],
            label=[str(row["number"]) * (row["severity"] != "note") for row in self.rows],
        )

    def table(self) -> Table:
        return self._table([(row, row["text"]) for row in self.grave], is_main=True)

    def details(self) -> Table:
        """The notes, and the messages that `table` put in other words."""
        rest = [
            row for row in self.rows if row["severity"] == "note" or row["code"] not in OWN_WORDS
        ]
        return self._table([(row, self._sentence(row)) for row in rest], is_main=False)

    def _table(self, told: list[tuple[Row, str]], is_main: bool) -> Table:
        cells: list[list[Cell]] = []
        attributes = []
        for row, text in told[:MOST_ROWS]:
            words = f"{title_of(row['code'])}{self._size(row)}\n{text}"
            number = f"{row['number']}\n{GRADES[row['grade']]}"
            cells.append([number, words, self._links(row), self._when(row)])
            is_first = is_main or row["severity"] == "note"
            attributes.append(
                {
                    "class": row["severity" if row["code"] == Code.TRIGGER else "grade"],
                    "id": f"finding-{row['number']}" if is_first else None,
                }
            )
        cut = cut_note(len(cells), len(told), "The run file lists them all.")
        return Table(HEADING, cells, (1, 2), cut=cut, attributes=attributes)

    def _when(self, row: Row) -> str:
        run = row.get("run")
        return span_text(row["start"], row["end"]) + f"\nrun {run}" * bool(pd.notna(run))

    def _links(self, row: Row) -> list[Link | str]:
        channels, columns = self.data.summary.channels, row["columns"]
        if not columns:
            return [Link("all", self.plot_of(0, row), row["span"])]
        links = [Link(channels[k].name, self.plot_of(k, row), row["span"]) for k in columns]
        return some_links(links, MOST_NAMES)

    def _size(self, row: Row) -> str:
        """That of the channel named first."""
        is_told = row["code"] in SIZE_WORDS and row["code"] != Code.TRIGGER  # its text has the peak
        if not (is_told and row["columns"] and abs(row["size"]) > 0):
            return ""
        unit = self.data.summary.channels[row["columns"][0]].unit
        amount = rounded_text(row["size"])
        return f" ({SIZE_WORDS[row['code']].format(f'{amount} {unit}'.strip())})"

    def _text(self, row: Row) -> str:
        if row["code"] in OWN_WORDS:
            return self._sentence(row)
        texts = [PLAIN_WORDS.get(row["code"], ("", "The appendix has the details."))[1]]
        if row["code"] == Code.UNFILLED:
            codes = set(self._within(self._missing, row)["code"])
            texts += [text for reason, text in WHY_MISSING.items() if reason.name.lower() in codes]
        if row["count"] > 1:
            texts.append(f"There are {counted(int(row['count']), 'case')} between these times.")
        if row["acknowledged"]:
            own = self._within(self.data.summary.single_findings, row)
            reasons = own["acknowledgement"][own["code"] == row["code"]].unique()
            texts.append(f"(Acknowledged: {'; '.join(filter(None, reasons))})")
        return " ".join(texts)

    def _sentence(self, row: Row) -> str:
        """The message, of which those about gaps are only phrases."""
        text: str = row["message"]
        if row["code"] not in GAP_CODES:
            return text
        return text[:1].upper() + text[1:] + "." * (text[-1:] not in ".)")

    @cached_property
    def _missing(self) -> pd.DataFrame:
        return self.data.gaps[self.data.gaps["flag"] == "missing"]

    def _within(self, table: pd.DataFrame, row: Row) -> pd.DataFrame:
        names = [self.data.summary.channels[column].name for column in row["columns"]] or [""]
        inside = (table["start"] >= row["start"]) & (table["end"] <= row["end"])
        return pd.DataFrame(table[inside & table["channel"].isin(names)])

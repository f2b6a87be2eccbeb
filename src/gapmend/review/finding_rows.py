"""The list of findings, in the page's words."""

from typing import Any

import pandas as pd

from gapmend.record.codes import Code, Reason
from gapmend.report.wording import PLAIN_WORDS, WHY_MISSING, title_of
from gapmend.results.findings import GAP_CODES, time_text
from gapmend.results.summary_text import SIZE_WORDS
from gapmend.review.deciding import actions_for, has_parts, parts_of
from gapmend.review.site_view import Sensor, SiteView

Json = dict[str, Any]

_LONGER = "To fill it all the same, give the channel a longer limit in its settings."
_SUSPECTS = "Say whether they are right or wrong, under Suspect readings."
REMEDIES = {
    Reason.TOO_LONG: _LONGER,
    Reason.OVER_MAX_GAP: _LONGER,
    Reason.BEFORE_FIRST_READING: "If the sensor was not there yet, set the date it was installed.",
    Reason.AFTER_LAST_READING: "If the sensor was taken out, set the date it was removed.",
    Reason.SUSPECTS_AT_EDGE: _SUSPECTS,
    Reason.DISPUTED: _SUSPECTS,
}
TOLD_BY_TITLE = (Code.JUMP, Code.SILENT, Code.DRIFT, Code.UNFILLED)
ABOUT_SETTINGS = (Code.UNFILLED, Code.SILENT, Code.ASSUMED, Code.NOT_FOR_FILLING, Code.TRIGGER)


def findings_data(view: SiteView, shelf: str, code: str, part_of: int | None, most: int) -> Json:
    table = view.findings[view.findings["shelf"] == shelf]
    if part_of is not None:
        whole = view.findings[view.findings.index == part_of]
        table = pd.concat([whole[:0], *(parts_of(view, each) for each in whole.itertuples())])
    titles = table["code"].map({each: title_of(each) for each in table["code"].unique()})
    codes = [{"code": t, "title": t, "count": int(n)} for t, n in titles.value_counts().items()]
    table = table[titles == code] if code else table
    rows = table[:most]
    spans = {
        id_: span
        for plots, own in ((each, rows[rows["logger"] == k]) for k, each in enumerate(view.plots))
        if len(own)
        for id_, span in zip(own.index, plots.time_axis.spans(own).tolist(), strict=True)
    }
    told = [_finding(view, each) | {"span": spans[each.Index]} for each in rows.itertuples()]
    return {"rows": told, "total": len(table), "codes": codes}


def _finding(view: SiteView, finding: Any) -> Json:
    logger, names = view.loggers[finding.logger], view.names_in(finding)
    sensor = view.sensors[f"{logger.title}/{(names or logger.names)[0]}"]
    size = f"{finding.size:.3g} {sensor.channel.unit}".strip()
    has_size = names and finding.code in SIZE_WORDS and finding.code != Code.TRIGGER
    times = list(dict.fromkeys(map(time_text, (finding.start, finding.end))))
    if all(each[10:16] == " 00:00" for each in times):
        times = [each[:10] for each in times]
    when = " to ".join(each[:16] if each[16:17] in ("+", "-") else each for each in times)
    run = getattr(finding, "run", None)
    return {
        "id": finding.Index,
        "title": _title(finding),
        "severity": finding.severity,
        "acknowledged": finding.settled,
        "channel": finding.channel or logger.title,
        "when": when + (f", run {run}" if pd.notna(run) else ""),
        "size": SIZE_WORDS[finding.code].format(size)
        if has_size and pd.notna(finding.size)
        else "",
        "message": _text(view, finding, names),
        "is_vague": finding.is_event or finding.code not in TOLD_BY_TITLE,
        "about_settings": bool(names) and finding.code in ABOUT_SETTINGS,
        "actions": actions_for(view, finding),
        "several": has_parts(finding),
        "about_file": not names and finding.code != Code.UNUSED_ENTRY,
        "runs": logger.filled.prepared.record.runs,
        "key": sensor.key,
        "show": _shown_on(sensor, finding),
        "day": _day_of(finding),
    }


def _shown_on(sensor: Sensor, finding: Any) -> str:
    """The series that a passed trigger watches; for any other finding, the readings."""
    return next(
        (each.on for each in sensor.channel.triggers if each.label == finding.trigger), "value"
    )


def _title(finding: Any) -> str:
    if finding.is_event:
        return "Sensor reset or moved"
    if finding.trigger:
        return f"Trigger: {finding.trigger}"
    return title_of(finding.code) + f" ({finding.count:,})" * has_parts(finding)


def _day_of(finding: Any) -> str:
    """The day of the year on which a single jump is first seen."""
    is_dated = finding.code == Code.JUMP and isinstance(finding.end, pd.Timestamp)
    return f"{finding.end.day} {finding.end:%B}" if is_dated and finding.count == 1 else ""


def _jump_text(view: SiteView, finding: Any) -> str:
    text = f"{PLAIN_WORDS[Code.JUMP][1]} If it is real movement, acknowledge it."
    if day := _day_of(finding):
        ends = view.findings.loc[view.findings["code"] == Code.JUMP, "end"].dt
        same_day = (ends.month == finding.end.month) & (ends.day == finding.end.day)
        if (years := ends.year[same_day].nunique()) > 1:
            text += f" There are jumps on {day} in {years} years: is it reset each year?"
    return text


def _text(view: SiteView, finding: Any, names: list[str]) -> str:
    """Its message, unless that speaks of options that the page has other ways to give."""
    if finding.code == Code.JUMP and not finding.settled:
        return _jump_text(view, finding)
    if finding.code == Code.ASSUMED and names:
        return f"{finding.message} To write to the site file, use “Triggers and settings”."
    if finding.code == Code.UNFILLED and not finding.settled:
        gaps = view.loggers[finding.logger].missing
        gaps = gaps[(gaps["start"] <= finding.end) & (gaps["end"] >= finding.start)]
        codes = gaps.loc[gaps["channel"].isin(names), "code"].unique()
        reasons = [Reason[code.upper()] for code in codes]
        if texts := [each[r] for r in reasons for each in (WHY_MISSING, REMEDIES) if r in each]:
            return " ".join(dict.fromkeys(texts))
    text: str = finding.message
    return (
        text[:1].upper() + text[1:]
        if finding.code in GAP_CODES and finding.code != Code.TRIGGER
        else text
    )

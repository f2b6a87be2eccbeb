"""Each channel's net change on the stitched series, and the offsets that bear on it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gapmend.engine.offsets.events import Offset
from gapmend.record.channel import Channel
from gapmend.results.channel_stats import FIRST, LAST, ChannelStats
from gapmend.results.filled_record import words
from gapmend.support.arrays import Floats
from gapmend.support.text import counted

MOST_LINES = 12


def offset_table(
    offsets: Sequence[Offset], channels: Sequence[Channel], times: object
) -> pd.DataFrame:
    """A row for each, the undeclared jumps too. `times` is the type of the record's."""
    size, reach = np.array([(each.size, each.reach) for each in offsets]).reshape(-1, 2).T
    columns = np.array([each.channel for each in offsets], dtype=np.int64)
    return pd.DataFrame(
        {
            "time": pd.Series([each.time for each in offsets], dtype=times),  # type: ignore[call-overload]
            "channel": words([each.name for each in channels], columns),
            "offset": size,
            "lower": size - reach,
            "upper": size + reach,
            "basis": pd.Series([each.basis for each in offsets], dtype=str),
            "reason": pd.Series([each.reason for each in offsets], dtype=str),
        }
    )


def net_changes(stats: ChannelStats, offsets: Sequence[Offset], has_runs: bool) -> pd.DataFrame:
    """From the first sound reading to the last, for the stitched series' `stats`.

    The interval holds the errors of the estimated offsets, and the change without any undeclared
    jump. `offsets` and `jumps` count those.
    """
    (_, firsts), (_, lasts) = stats.measured(FIRST), stats.measured(LAST)
    sums = np.zeros((5, len(stats.channels)))
    for each in offsets:
        if firsts[each.channel] < each.time <= lasts[each.channel]:
            jump = each.basis == "undeclared"
            doubt = each.size * jump
            sums[:, each.channel] += each.reach**2, max(doubt, 0), max(-doubt, 0), not jump, jump
    variance, rises, falls, taken_out, jumps = sums
    moves = np.array([each.has_level for each in stats.channels]) & (stats.moves[1] > 0)
    change: Floats = np.where(moves & (not has_runs), stats.net_change, np.nan)
    return pd.DataFrame(
        {
            "net_change": change,
            "net_change_lower": change - np.sqrt(variance) - rises,
            "net_change_upper": change + np.sqrt(variance) + falls,
            "offsets": taken_out.astype(int),
            "jumps": jumps.astype(int),
        }
    )


def movement_lines(channels: pd.DataFrame) -> list[str]:
    """For the rows of `Result.channels` whose net change holds an offset or a jump."""
    own = channels[(channels["offsets"] + channels["jumps"] > 0) & channels["net_change"].notna()]
    lines = []
    for row in own.head(MOST_LINES).to_dict("records"):
        value, lower, upper = (
            f"{row[f'net_change{end}']:,.5g}" for end in ("", "_lower", "_upper")
        )
        told = [
            f"{value} {row['unit']}".strip() + f" ({lower} to {upper})" * (lower != upper),
            f"with {counted(row['offsets'], 'offset')} taken out" * bool(row["offsets"]),
            f"counting {counted(row['jumps'], 'undeclared jump')} as movement" * bool(row["jumps"]),
        ]
        lines.append(f"  {row['channel']}: {', '.join(filter(None, told))}")
    lines += [f"  ... and {counted(len(own) - MOST_LINES, 'more channel')}"] * (
        len(own) > MOST_LINES
    )
    return ["Net change:", *lines] if lines else []

"""A record on its time grid, with its channels, gaps, clock and durations."""

from gapmend.record.record import Record

__all__ = ["Record"]

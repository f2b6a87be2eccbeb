"""Formats that hold named channels or arrays rather than rows, and how those become one table."""

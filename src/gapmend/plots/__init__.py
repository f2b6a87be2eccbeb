"""Plotly figures of readings and fills, for the report and for `Result.plot`."""

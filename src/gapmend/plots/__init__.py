"""Plotly figures of readings and fills, for the report, the review page and `Result.plot`."""

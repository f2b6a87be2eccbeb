"""Figures by period: means, totals, extremes, changes and rates, each with an interval."""

"""Large records, filled in overlapping pieces: survey, fit on a sample, mend, put together."""

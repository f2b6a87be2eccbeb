"""Fit a model to a record and fill it, on plain arrays. It knows nothing of files."""

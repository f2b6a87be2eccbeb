"""Filling readings as they arrive."""

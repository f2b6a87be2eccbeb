"""Filling files: find them, fill one or many, and write the outputs."""

"""Filling a stream as it arrives: the stream itself, its broker and its store."""

"""Bytes to tables and back, a file per format."""

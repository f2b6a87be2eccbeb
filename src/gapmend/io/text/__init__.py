"""Delimited text: its encoding, separator and header, and writing it back as it came."""

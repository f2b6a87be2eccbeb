"""Bytes to tables and readings, and filled tables back to bytes."""

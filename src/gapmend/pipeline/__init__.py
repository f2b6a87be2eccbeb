"""The way from data to a filled result."""

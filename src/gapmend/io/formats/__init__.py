"""The formats other than delimited text, and which reader a file needs."""

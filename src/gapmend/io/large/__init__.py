"""Records that may not fit the memory: their size, and reading them block by block."""

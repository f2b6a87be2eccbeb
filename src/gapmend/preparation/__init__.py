"""From a table to a record that can be filled: time grid, screening."""

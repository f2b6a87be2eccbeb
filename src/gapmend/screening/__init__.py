"""Find outliers and level shifts in a record's arrays, and take them out for the methods."""

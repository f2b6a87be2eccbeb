"""One table whose channels keep to different clocks, as after an outer join of two loggers."""

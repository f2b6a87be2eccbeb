"""Which triggers were passed, and which may have been."""

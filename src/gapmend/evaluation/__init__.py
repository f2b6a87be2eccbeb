"""Compare methods, and search their settings, on readings hidden in the user's own record."""

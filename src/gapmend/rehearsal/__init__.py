"""Hide known readings, refit, fill them and learn from the errors."""

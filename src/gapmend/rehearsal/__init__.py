"""Hide known readings, fill them, and learn the blend's weights and intervals from the errors."""

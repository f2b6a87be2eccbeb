"""Loss patterns and error measures."""

"""Choose among candidate methods, or blend them, by their rehearsed errors."""

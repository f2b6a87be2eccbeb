"""Fill the gaps in monitoring records, with a flag and an interval on every estimate."""

from gapmend.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError"]

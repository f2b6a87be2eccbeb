"""The smoother: a vector autoregression whose noise varies with time."""

from gapmend.methods.smoother.model import FittedSmoother, Smoother

__all__ = ["FittedSmoother", "Smoother"]

"""CP factorisation of the known entries: RLFT, LFT, ALS and MF."""

from gapmend.methods.tensor.model import FittedTensor
from gapmend.methods.tensor.settings import ALS, LFT, MF, RLFT

__all__ = ["ALS", "LFT", "MF", "RLFT", "FittedTensor"]

"""The default: a blend of methods that between them suit most monitoring records."""

from gapmend.methods.baselines import Linear, Pchip
from gapmend.methods.contract import Method, Recipe
from gapmend.methods.creep import Creep
from gapmend.methods.smoother import Smoother
from gapmend.record.record import Record


class Auto(Recipe):
    """Rehearse the candidates, and mix them for each channel and kind of gap."""

    name = "auto"
    blends = True

    def candidates(self, record: Record) -> tuple[Method, ...]:
        curves = (Linear(), Pchip(), Creep())
        if record.step is None:
            return curves
        return (
            *curves,
            Smoother(joint=False, brief=True),
            Smoother(warp=True, tails=4, brief=True),
            Smoother(),
        )

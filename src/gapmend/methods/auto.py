"""The default: a blend of methods that between them suit most monitoring records."""

from gapmend.methods.baselines import Linear, Pchip
from gapmend.methods.contract import Method, Recipe
from gapmend.methods.creep import Creep
from gapmend.methods.smoother import Smoother
from gapmend.record.record import Record


class Auto(Recipe):
    """The default: a blend of three curves and three smoothers. It has no settings.

    Some readings are hidden, and each candidate fills them. The candidates are then mixed, for each
    channel and kind of gap, by how well they did. Unevenly spaced readings get only the curves.

    Examples:
        >>> from gapmend.record.record import Record
        >>> [method.label for method in Auto().candidates(Record.of([1, 2, 3]))]
        ['linear', 'pchip', 'creep', 'smoother/single', 'smoother/warped', 'smoother']
    """

    name = "auto"
    blends = True
    uses_drivers = True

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

import pytest

from gapmend.files import blocks
from gapmend.pipeline.large import pieces


@pytest.fixture
def small_pieces(monkeypatch):
    """Call it to make a piece of three channels 1,000 rows, so that small records are large."""

    def shrink():
        monkeypatch.setattr(pieces, "PIECE_CELLS", 3000)
        monkeypatch.setattr(pieces, "FEWEST_ROWS", 100)
        monkeypatch.setattr(blocks, "SMALLEST_TEXT", 0)

    return shrink

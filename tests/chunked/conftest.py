import pytest

from gapmend.engine.chunked import chunk_sizes
from gapmend.io.large import blocks


@pytest.fixture
def small_chunks(monkeypatch):
    """Call it to make a chunk of three channels 1,000 rows, so that small records are large."""

    def shrink():
        monkeypatch.setattr(chunk_sizes, "CHUNK_CELLS", 3000)
        monkeypatch.setattr(chunk_sizes, "FEWEST_ROWS", 100)
        monkeypatch.setattr(blocks, "SMALLEST_TEXT", 0)

    return shrink

"""What an engineer should look at before relying on a filled gap."""

import numpy as np

from gapmend.pipeline.estimates import Estimates
from gapmend.pipeline.permission import Texts, no_texts
from gapmend.preparation.cleaning import Cleaned
from gapmend.record import Ints, Record
from gapmend.selection.blend import Blend


def cautions(
    record: Record, cleaned: Cleaned, found: Estimates, blend: Blend, columns: Ints
) -> Texts:
    """The warnings for each gap, joined by semicolons."""
    checks = {
        "the level jumps inside the gap": found.stepped,
        "its interval could not be checked": ~found.checked,
    }
    texts = no_texts(len(found.gaps))
    for text, applies in checks.items():
        texts[applies] = np.where(texts[applies] == "", text, texts[applies] + f"; {text}")
    return texts

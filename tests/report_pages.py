"""What a report's plots hold, read without a browser."""

import json
import re

from gapmend.plots.figures import unpacked


def figures(page):
    found = re.findall(r'<figure id="([^"]+)".*?json">(.*?)</script>', page, re.DOTALL)
    return {key: json.loads(drawn) for key, drawn in found}


def trace(figure, name):
    (own, *_) = (each for each in figure["data"] if each.get("name") == name)
    return {key: unpacked(own[key]) for key in ("x", "y", "customdata") if key in own}

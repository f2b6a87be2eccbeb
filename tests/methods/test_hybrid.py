import numpy as np

from gapmend.engine.model import fit_model
from gapmend.engine.policy import Policy
from gapmend.methods import Auto, Hybrid
from gapmend.record.record import Record


def gappy():
    # Without drift, so that a barely trained network is not dropped for straying.
    values = np.random.default_rng(0).normal(size=(300, 2))
    values[[40, 90], 0] = values[150:160, 1] = values[220:230] = np.nan
    return Record.of(values)


def test_the_candidates_are_autos_and_three_networks():
    record = gappy()
    *cheap, first, second, third = Hybrid(time_limit=5).candidates(record)
    assert tuple(cheap) == Auto().candidates(record)
    networks = {(each.name, each.time_limit) for each in (first, second, third)}
    assert networks == {("brits", 5), ("saits", 5), ("imputeformer", 5)}


def test_the_paper_preset_gives_scattered_gaps_to_brits_and_blocks_to_saits():
    record, policy = gappy(), Policy()
    model = fit_model(record, Hybrid(preset="paper", epochs=1), policy, seed=0)
    runs = model.fill(record, policy).gap_table
    assert set(zip(runs["kind"], runs["method"], strict=True)) == {
        ("short", "brits"),
        ("block", "saits"),
        ("blackout", "saits"),
    }

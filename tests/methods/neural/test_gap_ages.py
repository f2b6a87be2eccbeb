import pytest
import torch

from gapmend.methods.neural import brits


@pytest.mark.parametrize("steps", [1, 2, 5, 16, 17, 100])
def test_gap_ages_match_a_running_maximum(steps):
    mask = (torch.rand(2, steps, 3, 4, generator=torch.manual_seed(0)) < 0.05).float()
    step = torch.arange(steps)[:, None, None]
    ages = brits.gap_ages(mask)
    assert torch.equal(ages[:, 1:], step[1:] - (mask * step).cummax(dim=1).values[:, :-1])
    assert not ages[:, 0].any()

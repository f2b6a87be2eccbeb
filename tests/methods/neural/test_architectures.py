"""What defines each network, and a slow, obvious twin of each rearranged computation."""

import numpy as np
import pytest
import torch
from torch import nn

from gapmend.methods import BRITS, LSTM, SAITS, ImputeFormer
from gapmend.methods.neural import brits, imputeformer, saits
from gapmend.methods.neural.batches import Inputs, InputSizes, TrainingBatch

B, T, D = 3, 6, 4
SHAPE = InputSizes(T, D)


@pytest.fixture
def batch():
    torch.manual_seed(0)
    truth, lot = torch.randn(B, T, D), torch.rand(B, T, D)
    mask, hidden = (lot > 0.4).float(), (lot < 0.2).float()
    inputs = Inputs(truth * mask, mask, torch.empty(B, T, D, 0), torch.randn(B, T, 2))
    return TrainingBatch(inputs, truth * hidden, hidden)


def mae(estimate, truth, weights):
    return ((estimate - truth).abs() * weights).sum() / weights.sum().clamp(min=1)


def with_values(inputs, values):
    return Inputs(values, inputs.mask, inputs.side, inputs.clock)


@pytest.mark.parametrize("training", [True, False])
def test_no_step_of_saits_attends_to_itself(batch, training):
    _, attention = saits.Layer(SAITS(width=8), T).train(training)(torch.randn(B, T, 8))
    assert (attention.diagonal(dim1=2, dim2=3) == 0).all()
    assert torch.allclose(attention.sum(dim=3), torch.ones(B, 2, T))


def test_saits_has_the_published_number_of_parameters():
    network = SAITS(preset="paper").build(InputSizes(24, 7))
    assert round(sum(p.numel() for p in network.parameters()) / 1e6, 2) == 1.33


def test_saits_loss_reconstructs_with_all_three_estimates_and_imputes_with_the_last(batch):
    network = SAITS(width=8).build(SHAPE)
    first, second, mixed = network.estimates(batch.inputs)
    seen = sum(mae(y, batch.inputs.values, batch.inputs.mask) for y in (first, second, mixed))
    assert torch.allclose(network.loss(batch), seen / 3 + mae(mixed, batch.truth, batch.hidden))
    assert ((mixed - first) * (mixed - second) <= 1e-6).all()


def test_a_wide_map_is_the_plain_one(batch):
    layer, state = saits.WideLinear(128, 192), torch.randn(16, T, 128)
    assert torch.allclose(layer(state), state @ layer.weight.T + layer.bias, atol=1e-5)


def test_gap_ages_count_from_the_previous_reading_in_each_direction():
    mask = torch.tensor([0.0, 1, 0, 0, 1, 1, 0]).view(1, 7, 1)
    forwards, backwards = brits.gap_ages(brits.both_ways(mask))[:, :, 0, 0]
    assert forwards.tolist() == [0, 1, 1, 2, 3, 1, 1]
    assert backwards.tolist() == [0, 1, 1, 1, 2, 3, 1]


def test_decay_never_amplifies():
    assert torch.allclose(brits.decay(torch.tensor([-2.0, 0, 1])), torch.tensor([1, 1, 1 / np.e]))


def one_direction(network, way, values, mask):
    """BRITS's equations, one step at a time. Gives the fills y and the error R."""

    def affine(layer, x):
        return x @ layer.weight[way] + layer.bias[way]

    def lstm(gates, cell):
        enter, keep, show, candidate = gates.chunk(4, dim=1)
        cell = keep.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
        return show.sigmoid() * cell.tanh(), cell

    states = [torch.zeros(B, 5)] * (1 + len(network.upper))
    cells, age, fills, error = states.copy(), torch.zeros(B, D), [], 0
    for x, m in zip(values.unbind(1), mask.unbind(1), strict=True):
        states = [s * torch.exp(-affine(network.state_decay, age).relu()) for s in states]
        g = torch.exp(-(network.age_weight[way] * age + network.age_bias[way]).relu())
        a = affine(network.history, states[-1])
        across = network.across[way] - network.across[way].diag().diag()
        z = (m * x + (1 - m) * a) @ across + network.across_context.bias[way]
        beta = affine(network.balance, torch.cat([g, m], 1)).sigmoid()
        u = beta * z + (1 - beta) * a
        fills.append(m * x + (1 - m) * u)
        error += mae(a, x, m) + mae(z, x, m) + mae(u, x, m)
        heard = torch.cat([fills[-1], states[0], m, torch.ones(B, 1)], 1)
        states[0], cells[0] = lstm(heard @ network.recurrence[way], cells[0])
        for level, layer in enumerate(network.upper, start=1):
            gates = affine(layer, torch.cat(states[level - 1 : level + 1], 1))
            states[level], cells[level] = lstm(gates, cells[level])
        age = 1 + (1 - m) * age
    return torch.stack(fills, dim=1), error


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_brits_follows_its_equations_and_rewards_consistency(batch, layers):
    network, inputs = BRITS(width=5, layers=layers).build(SHAPE), batch.inputs
    forwards, forward_error = one_direction(network, 0, inputs.values, inputs.mask)
    backwards, backward_error = one_direction(
        network, 1, inputs.values.flip(1), inputs.mask.flip(1)
    )
    backwards = backwards.flip(1)
    assert torch.allclose(inputs.fill(network(inputs)), (forwards + backwards) / 2, atol=1e-6)
    expected = (forward_error + backward_error) / (3 * T) + 0.1 * (
        forwards - backwards
    ).abs().mean()
    unmasked = TrainingBatch(inputs, batch.truth, torch.zeros_like(batch.hidden))
    assert torch.allclose(network.loss(unmasked), expected, atol=1e-6)


def test_brits_never_estimates_a_reading_from_itself(batch):
    network, values = BRITS(width=5).build(SHAPE), batch.inputs.values.clone()
    values[0, 2, 1] += 1
    moved = network(with_values(batch.inputs, values)) != network(batch.inputs)
    assert moved[0, 2].tolist() == [True, False, True, True]


@pytest.mark.parametrize("size", [1, 30])
def test_the_compiled_loop_has_the_estimates_and_gradients_of_the_plain_one(batch, size):
    network, seen = BRITS(width=19).build(InputSizes(T, D, side=2)), batch.inputs
    inputs = Inputs(size * seen.values, seen.mask, torch.randn(B, T, D, 2), seen.clock)
    pull = torch.randn(3, 2, T, B, D)
    fast, slow = (
        [found, *torch.autograd.grad(found, list(network.parameters()), pull)]
        for found in (network.estimates(inputs, compiled) for compiled in (True, False))
    )
    for ours, theirs in zip(fast, slow, strict=True):
        assert (ours - theirs).abs().max() < 1e-4 * theirs.abs().max()


def textbook(maps, query, key, value):
    attention = nn.MultiheadAttention(32, 2, batch_first=True)
    projections = (maps.query, maps.key, maps.value)
    attention.in_proj_weight.data = torch.cat([each.weight for each in projections])
    attention.in_proj_bias.data = torch.cat([each.bias for each in projections])
    attention.out_proj = maps.merge
    return attention(query, key, value)[0]


def test_projected_attention_is_two_textbook_attentions(batch):
    block, tokens = imputeformer.TemporalBlock(ImputeFormer()), torch.randn(B, T, 32)
    projector = block.projector.expand(B, -1, -1)
    summaries = textbook(block.gather, projector, tokens, tokens)
    expected = textbook(block.spread, tokens, projector, summaries)
    assert torch.allclose(block.attend(tokens), expected, atol=1e-5)


def test_projected_attention_has_the_rank_of_its_projector(batch):
    block = imputeformer.TemporalBlock(ImputeFormer(rank=3, heads=1)).double()
    assert torch.linalg.matrix_rank(block.attend(torch.randn(1, 20, 32).double())[0]) == 3


def test_spatial_attention_mixes_the_channels_of_each_step(batch):
    block = imputeformer.SpatialBlock(ImputeFormer())
    tokens, table = torch.randn(1, D, T, 32), torch.randn(T, D, 8)
    affinity, step = block.affinity(table[2]), tokens[0, :, 2]
    step = block.first_norm(
        step + affinity.softmax(1) @ (affinity.softmax(0).T @ block.value(step))
    )
    expected = block.second_norm(step + block.feed_forward(step))
    assert torch.allclose(block(tokens, table)[0, :, 2], expected, atol=1e-5)


def test_imputeformer_loss_adds_the_spectrum_of_the_filled_windows(batch):
    network = ImputeFormer(fourier=0.5).build(SHAPE)
    estimate = network(batch.inputs)
    filled = torch.where(batch.inputs.mask > 0, batch.inputs.values, estimate).detach().numpy()
    spectrum = np.abs(np.fft.fftn(filled)).mean() / B
    expected = mae(estimate, batch.truth, batch.hidden) + 0.5 * spectrum
    assert torch.allclose(network.loss(batch), expected)


def test_imputeformer_reads_the_time_of_day(batch):
    network, inputs = ImputeFormer().build(SHAPE), batch.inputs
    later = Inputs(inputs.values, inputs.mask, inputs.side, -inputs.clock)
    assert not torch.allclose(network(inputs), network(later))


def test_the_lstm_predicts_each_row_from_earlier_ones(batch):
    network, values = LSTM().build(SHAPE), batch.inputs.values.requires_grad_()
    network(with_values(batch.inputs, values))[:, 3].sum().backward()
    assert (values.grad.abs().sum(dim=(0, 2)) > 0).tolist() == [True] * 3 + [False] * 3

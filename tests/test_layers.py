"""Each layer's output and gradient, against its formula written out longhand."""

import itertools
import math

import pytest
import torch
from torch.nn import functional as F

from benchmarks import textbook
from earmark.networks import ECA, AccDrop, DropBlock, DynamicConv2d, SimAM
from earmark.networks.pooling import GradualMaxPool


def sample(*shape):
    torch.manual_seed(0)
    return torch.randn(*shape, dtype=torch.double, requires_grad=True)


def assert_same(ours, longhand, *inputs):
    torch.testing.assert_close(ours, longhand)
    probe = torch.randn_like(ours)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, probe) for y in (ours, longhand)))


@pytest.mark.parametrize("sides", [(3, 3), (9, 6)], ids=["mixed outputs", "mixed kernels"])
@pytest.mark.parametrize(
    ("outputs", "size", "stride", "padding"),
    [
        (5, 1, 1, 0),
        (5, 1, 2, 1),
        (3, 3, 1, 1),
        (3, 3, 1, 0),
        (3, 2, 1, 1),
        (9, 3, 1, 1),
        (4, 3, 2, 1),
    ],
)
def test_dynamic_convolution(sides, outputs, size, stride, padding):
    x = sample(3, 8, *sides)
    layer = DynamicConv2d(8, outputs, size, stride, padding).double()
    layer.anneal(0.095)
    torch.nn.init.normal_(layer.bias)
    torch.nn.init.normal_(layer.offsets)
    first, _, second = layer.attention
    longhand = []
    for own in x:
        logits = second.weight @ (first.weight @ own.mean((1, 2)) + first.bias).relu() + second.bias
        shares = (logits / layer.temperature).exp() / (logits / layer.temperature).exp().sum()
        kernel = sum(share * weight for share, weight in zip(shares, layer.kernels, strict=True))
        longhand.append(F.conv2d(own, kernel, shares @ layer.bias, stride, padding))
    assert_same(layer(x), torch.stack(longhand), x, *layer.parameters())


@pytest.mark.parametrize("sides", [(1, 12), (5, 5), (12, 7)])
def test_a_wide_dynamic_kernel_on_any_map(sides):
    layer, x = DynamicConv2d(8, 3, 5, padding=2).double(), sample(2, 8, *sides)
    torch.nn.init.normal_(layer.offsets)
    assert_same(layer(x), textbook.dynamic_conv(layer, x), x, *layer.parameters())


@pytest.mark.parametrize(("optimiser", "rate"), [(torch.optim.SGD, 0.3), (torch.optim.AdamW, 0.01)])
def test_a_dynamic_layer_learns_as_fast_as_a_static_one(optimiser, rate):
    x = sample(16, 8, 6, 6).detach().float()
    wanted = torch.nn.Conv2d(8, 8, 3)(x).detach()

    def loss_after_training(layer):
        steps = optimiser(layer.parameters(), rate)
        for _ in range(20):
            steps.zero_grad()
            (loss := F.mse_loss(layer(x), wanted)).backward()
            steps.step()
        return loss.item()

    static = torch.nn.Conv2d(8, 8, 3, bias=False)
    torch.nn.init.kaiming_normal_(static.weight)
    dynamic = DynamicConv2d(8, 8, 3, bias=False)
    assert loss_after_training(dynamic) < 1.1 * loss_after_training(static) < 0.5


def test_the_temperature_falls_from_30_to_1_and_is_saved():
    layer, reloaded = DynamicConv2d(8, 4, 1), DynamicConv2d(8, 4, 1)
    assert layer.temperature == 30
    layer.anneal(0.5)
    reloaded.load_state_dict(layer.state_dict())
    assert reloaded.temperature == 1


@pytest.mark.parametrize(("channels", "size"), [(8, 3), (64, 3), (128, 5), (1024, 5), (2048, 7)])
def test_eca(channels, size):
    x, layer = sample(2, channels, 2, 3), ECA(channels).double()
    weights, means = layer.conv.weight.flatten(), x.mean((2, 3))
    assert len(weights) == size
    sums = sum(
        weight * F.pad(means, (size // 2,) * 2)[:, tap : tap + channels]
        for tap, weight in enumerate(weights)
    )
    assert_same(layer(x), x / (1 + (-sums).exp())[..., None, None], x, *layer.parameters())


@pytest.mark.parametrize("size", [2, None])
def test_pooling_moves_from_the_average_to_the_maximum_in_training_alone(size):
    x, layer = sample(2, 3, 4, 4), GradualMaxPool(size, ramp=0.4)
    mean, largest = F.avg_pool2d(x, size or 4), F.max_pool2d(x, size or 4)
    for progress, share in (0, 0), (0.1, 0.25), (0.4, 1), (0.9, 1):
        layer.anneal(progress)
        torch.testing.assert_close(layer.train()(x), (1 - share) * mean + share * largest)
        torch.testing.assert_close(layer.eval()(x), largest)


def test_simam():
    x, maps = sample(2, 3, 4, 5), []
    for own in x.flatten(0, 1):
        variance = ((own - own.mean()) ** 2).sum() / 19
        energy = 4 * (variance + 0.01) / ((own - own.mean()) ** 2 + 2 * variance + 2 * 0.01)
        maps.append(own * (1 / energy).sigmoid())
    assert_same(SimAM(0.01)(x), torch.stack(maps).view_as(x), x)
    assert SimAM()(sample(2, 3, 1, 1)).isfinite().all()


@pytest.mark.parametrize("size", [3, 4, 7])
def test_accdrop(size):
    x, layer = sample(2, 30, 6, 5), AccDrop(size, keep_prob=0.7, z=40)
    scores = torch.stack([(own - own.mean()) / own.std() for own in x])
    torch.testing.assert_close(layer.eval()(x), scores)
    torch.manual_seed(1)
    mask = torch.ones_like(x)
    for n, c, row, column in layer.centres(x).nonzero().tolist():
        spans = (range(at - size // 2, at - size // 2 + size) for at in (row, column))
        block = [(i, j) for i, j in itertools.product(*spans) if 0 <= i < 6 and 0 <= j < 5]
        block.sort(key=lambda cell: -x[n, c][cell].item())
        for cell in block[: round(0.4 * len(block))]:
            mask[n, c][cell] = 0
    torch.manual_seed(1)
    assert mask.min() == 0
    assert_same(layer.train()(x), scores * mask * mask.numel() / mask.sum(), x)


@pytest.mark.parametrize(("side", "size", "keep"), [(6, 7, 0.9), (6, 11, 0.75), (14, 4, 0.9)])
def test_blocks_cover_the_stated_share(side, size, keep):
    x = sample(64, 256, side, side)
    assert (DropBlock(size, keep)(x) == 0).double().mean() == pytest.approx(1 - keep, abs=0.01)
    dropped = (AccDrop(size, keep)(x) == 0).double().mean()
    assert math.isclose(dropped, 0.4 * (1 - keep), rel_tol=0.15)


def test_accdrop_with_nothing_to_drop_or_no_variance():
    assert AccDrop(keep_prob=1 - 1e-12)(sample(2, 3, 6, 6)).ne(0).all()
    x = torch.zeros(2, 3, 6, 6, requires_grad=True)
    AccDrop()(x).sum().backward()
    assert x.grad.isfinite().all()

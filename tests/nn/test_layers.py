import numpy as np
import pytest
import pywt
import torch

from wgmg_yolo.nn.bfeam import BFEAM
from wgmg_yolo.nn.count import CountHead, DensityHead
from wgmg_yolo.nn.msfm import MSFM
from wgmg_yolo.nn.muon import Muon
from wgmg_yolo.nn.wavelet import WaveletTransform


@pytest.mark.parametrize("name", ["haar", "db2", "db3", "sym4", "bior2.2"])
@pytest.mark.parametrize("size", [(16, 16), (21, 13)])
def test_the_wavelet_equals_pywavelets(name, size):
    x = torch.randn(2, 3, *size)
    approximation, details = pywt.dwt2(x.numpy(), name, mode="zero")
    rim, height, width = (pywt.Wavelet(name).dec_len - 2) // 4, (size[0] + 1) // 2, (size[1] + 1) // 2
    for ours, theirs in zip(WaveletTransform(3, name)(x), [approximation, *details], strict=True):
        np.testing.assert_allclose(ours, theirs[..., rim : rim + height, rim : rim + width], atol=1e-5)


@pytest.mark.parametrize("block", [MSFM, BFEAM])
@pytest.mark.parametrize("size", [(16, 16), (21, 13), (3, 5)])
def test_a_block_starts_as_an_identity_and_then_all_of_it_learns(block, size):
    torch.manual_seed(0)
    layer, x = block(64), torch.randn(2, 64, *size)
    assert torch.equal(layer(x), x)
    torch.nn.init.ones_(layer.gate)
    layer(x).square().sum().backward()
    assert not [name for name, value in layer.named_parameters() if "weight" in name and not value.grad.any()]


def test_bfeam_weights_sum_to_one():
    layer, x = BFEAM(16), torch.randn(1, 16, 8, 8)
    layer.channel = layer.spatial = torch.nn.Identity()
    torch.nn.init.ones_(layer.gate)
    torch.testing.assert_close(layer(x), 2 * x)


def test_the_count_grows_with_the_picture_but_not_with_its_padding():
    head, features, whole = CountHead(8), torch.randn(1, 8, 6, 6), torch.ones(1, 1, 6, 6)
    torch.testing.assert_close(head(features.repeat(1, 1, 2, 2), whole.repeat(1, 1, 2, 2)), 4 * head(features, whole))
    padded, coverage = (torch.nn.functional.pad(x, (0, 3), value=v) for x, v in ((features, 5), (whole, 0)))
    torch.testing.assert_close(head(padded, coverage), head(features, whole))
    assert not DensityHead(8)(padded, coverage)[..., 6:].any()


def test_muon_takes_an_equal_step_in_every_direction_and_leaves_the_rest_to_adamw():
    layer = torch.nn.Conv2d(16, 32, 3).to(memory_format=torch.channels_last)
    before = layer.weight.detach().clone(), layer.bias.detach().clone()
    lopsided = torch.randn(32, 16, 3, 3) * torch.logspace(0, -1.5, 32)[:, None, None, None]
    layer.weight.grad, layer.bias.grad = lopsided, torch.ones(32)
    Muon(
        [{"params": [layer.weight], "muon": True, "lr": 1.0}, {"params": [layer.bias], "lr": 0.1}], torch.float32
    ).step()
    step = before[0] - layer.weight.detach()
    values = torch.linalg.svdvals(step.flatten(1))
    assert values.max() / values.min() < 2
    assert (step * lopsided).sum((1, 2, 3)).min() > 0
    torch.testing.assert_close(layer.bias.detach(), before[1] - 0.1)

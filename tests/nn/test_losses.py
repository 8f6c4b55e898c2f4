import pytest
import torch

from wgmg_yolo.nn.losses import count_loss, density_loss, dice_loss, lovasz_loss, sample_boxes


def test_for_hard_predictions_lovasz_and_dice_are_the_set_measures():
    torch.manual_seed(0)
    said, true = torch.rand(2, 5, 4000) > 0.5
    logits, both = 80 * (said.float() - 0.5), (said & true).sum(1)
    torch.testing.assert_close(lovasz_loss(logits, true.float()), 1 - both / (said | true).sum(1))
    expected = 1 - 2 * both / (said.sum(1) + true.sum(1))
    torch.testing.assert_close(dice_loss(logits, true.float()), expected, atol=1e-3, rtol=0)


def test_the_count_loss_is_a_relative_rmse():
    assert count_loss(torch.tensor([13.0, 4.0]), torch.tensor([10.0, 8.0])) == pytest.approx(12.5**0.5 / 10)


def test_sampling_in_boxes_equals_enlarging_the_whole_frame():
    prototypes = torch.randn(2, 3, 10, 12)
    enlarged = torch.nn.functional.interpolate(prototypes, scale_factor=4, mode="bilinear").permute(0, 2, 3, 1)
    numbers = torch.arange(2 * 40 * 48).view(2, 40, 48)  # so that each sample names its own pixel
    boxes = torch.tensor([[0.0, 0, 20, 9], [25, 22, 48, 40]])
    sampled, seen = sample_boxes(prototypes, numbers, torch.tensor([0, 1]), boxes, jitter=True)
    torch.testing.assert_close(sampled, enlarged.reshape(-1, 3)[seen])
    assert (seen[1] % 48).min().item() in {23, 24}
    assert seen[1].min() >= 40 * 48


def test_the_density_loss_is_zero_where_each_object_is_shared_among_its_four_cells():
    density = torch.zeros(2, 1, 8, 8)
    density[1, 0, 2:4, 4] = torch.tensor([0.75, 0.25])
    images, centres = torch.tensor([1]), torch.tensor([[4.5, 2.75]]) / 8
    assert density_loss(density, images, centres) == 0
    assert density_loss(density.flip(0), images, centres) > density_loss(density.roll(1, 3), images, centres) > 0

import pytest
import torch
from ultralytics.utils.tal import TaskAlignedAssigner, make_anchors

from wgmg_yolo.nn.assign import Level, assign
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


@pytest.mark.parametrize("seed", range(4))
def test_assigning_within_boxes_gives_what_the_stock_assigner_does(seed):
    torch.manual_seed(seed)
    levels = [Level(96 // stride, 160 // stride, stride) for stride in (8, 16, 32)]
    points, strides = make_anchors([torch.zeros(1, 1, *level[:2]) for level in levels], [8, 16, 32])
    points, pictures, each = points * strides, 3, 40
    centres, reach = torch.rand(pictures, each, 2) * torch.tensor([160, 96]), 2 + 25 * torch.rand(pictures, each, 2)
    truth, classes = torch.cat([centres - reach, centres + reach], 2), torch.randint(2, (pictures, each))
    scores, sides = torch.rand(pictures, len(points), 2), 4 + 20 * torch.rand(2, pictures, len(points), 2)
    boxes = torch.cat([points - sides[0], points + sides[1]], 2)
    stock = TaskAlignedAssigner(topk=10, num_classes=2, alpha=0.5, beta=6.0)
    *_, wanted, _, owners = stock(scores, boxes, points, classes[..., None], truth, torch.ones(pictures, each, 1))

    images = torch.arange(pictures).repeat_interleave(each)
    anchors, objects, weights = assign(scores, boxes, levels, images, classes.flatten(), truth.flatten(0, 1))
    assert len(anchors) > 300
    assert (owners.flatten()[anchors] == objects % each).float().mean() > 0.99  # Stock also takes anchors of weight 0.
    ours = torch.zeros(pictures * len(points)).index_put((anchors,), weights)
    assert ((ours - wanted.sum(2).flatten()).abs() < 1e-3).float().mean() > 0.99

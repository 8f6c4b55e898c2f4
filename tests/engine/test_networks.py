import numpy as np
import pytest
import torch

from tests.drawing import disc_grid, paint
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.engine.network import choose_device, load_network
from wgmg_yolo.engine.torch_network import TorchNetwork
from wgmg_yolo.metrics.matching import tally_masks
from wgmg_yolo.runtime.files import open_network
from wgmg_yolo.runtime.model import TrainedModel
from wgmg_yolo.yolo.deploy import blueprint


def test_both_back_ends_agree_at_a_size_that_was_not_traced(disc_model):
    tile = paint(disc_grid((224, 416), 10, 6, 18)[0])[None]
    reference = TorchNetwork(blueprint(disc_model), "cpu")(tile)
    compiled = load_network("agreement", 0, lambda: blueprint(disc_model), "cpu")(tile)
    sure = reference[0][0, 4] > 0.5
    assert sure.sum() >= 60
    np.testing.assert_allclose(compiled[0][0, :4, sure], reference[0][0, :4, sure], atol=2.5)  # px; bf16 rounds
    assert np.abs(compiled[0][0, 4] - reference[0][0, 4])[sure].mean() < 0.03
    assert compiled[2] == pytest.approx(reference[2], rel=0.05)


@pytest.mark.parametrize(("device", "message"), [("gpu", "unknown device"), ("cuda:99", "not available")])
def test_a_wrong_device_is_named(device, message):
    with pytest.raises(UsageError, match=message):
        choose_device(device)


def test_the_gpu_path_in_half_precision_and_batches_gives_the_same_objects(disc_model):
    """On a CPU. The masks are drawn from tensors, as they are on a device."""
    image, model = paint(disc_grid((700, 900), 24, 18, 18)[0]), TrainedModel(disc_model, object_size=18)
    expected, plan, batches = model.segment(image), blueprint(disc_model), []
    plan.module.register_forward_hook(lambda _, inputs, outputs: batches.append((len(inputs[0]), outputs[1].dtype)))
    model._network = TorchNetwork(plan, "cpu", half=True)
    found = model.segment(image)
    tally = tally_masks(expected.objects, found.objects)
    assert (tally.true, tally.found, tally.matched, tally.mean_iou > 0.96) == (432, 432, 432, True)
    assert found.details["head_count"] == pytest.approx(expected.details["head_count"], rel=0.05)
    assert batches == [(4, torch.float16)]


def test_calls_that_run_ahead_come_back_in_order_even_after_one_was_abandoned(disc_model):
    network = open_network(disc_model, "cpu")[0]
    tiles = [[paint(disc_grid((96, 160), 1 + number % 6, 3, 18)[0])[None]] for number in range(40)]
    next(network.each(tiles, len(tiles)))
    counts = [outputs[2][0] for outputs in network.each(tiles, len(tiles))]
    assert counts == pytest.approx([network(*tile)[2][0] for tile in tiles], rel=0.03)
    assert counts[5] > 2 * counts[0]

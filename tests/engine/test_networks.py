import numpy as np
import pytest

from tests.drawing import disc_grid, paint
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.engine.network import choose_device, load_network
from wgmg_yolo.engine.torch_network import TorchNetwork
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

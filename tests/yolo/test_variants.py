"""One contract for every variant of the network, and transfer into them."""

import logging

import numpy as np
import pytest
import timm
import torch
import yaml
from ultralytics import YOLO
from ultralytics.cfg import get_cfg

from tests.drawing import disc_grid, paint
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import config_folder
from wgmg_yolo.formats.yolo import write_data_yaml, write_sample
from wgmg_yolo.workflows.ablate import ROWS
from wgmg_yolo.yolo.checkpoint import load_model
from wgmg_yolo.yolo.dataset import WGMGDataset
from wgmg_yolo.yolo.head import split_outputs
from wgmg_yolo.yolo.lesson import read_graph
from wgmg_yolo.yolo.model import WGMGModel
from wgmg_yolo.yolo.recipe import Recipe

OWN = "tests.yolo.own_block"
CHANGES = [row for row in ROWS if "=" in row and row != "augment=none"]
GRAPHS = ["wgmg-n.yaml", "wgmg-resnet-n.yaml", "wgmg-timm-n.yaml", "wgmg-resnet18-s.yaml", "wgmg-convnext_atto-n.yaml"]
PLAIN = get_cfg(overrides={"mosaic": 0, "amp": False})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    for seed in range(4):
        discs, _ = disc_grid((96, 96), 3, 3, 20, seed)
        write_sample(folder, "train", str(seed), paint(discs), discs)
    return write_data_yaml(folder, ["disc"], "train")


@pytest.fixture(scope="module")
def batch(data):
    settings = get_cfg(PLAIN, {"imgsz": 96})
    dataset = WGMGDataset.build(
        settings, str(data.parent / "images/train"), {"names": {0: "disc"}, "channels": 3}, "train", 2, 32
    )
    return WGMGDataset.collate_fn([dataset[0], dataset[1]])


def edited(folder, old, new):
    """The packaged graph with one word changed."""
    text = (config_folder() / "models/wgmg.yaml").read_text()
    assert old in text
    (folder / "mine-n.yaml").write_text(text.replace(old, new))
    return folder / "mine-n.yaml"


def variant_file(folder, variant):
    if variant == "own block":
        return edited(folder, "Attention, []", f'"{OWN}:Sharpen", [5]')
    if "=" not in variant:
        return variant
    key, word = variant.split("=")
    section = read_graph("wgmg-n.yaml")["wgmg"]
    return edited(folder, f" {key}: {(section | section['gains'])[key]}", f" {key}: {word}")


@pytest.mark.parametrize("variant", [*GRAPHS, *CHANGES, "wavelet=off", "own block"])
def test_forward_backward_odd_sizes_save_and_load(variant, batch, tmp_path, monkeypatch):
    monkeypatch.setenv("WGMG_BLOCKS", OWN)
    front = YOLO(variant_file(tmp_path, variant))
    model = front.model
    with torch.no_grad():  # Open the gates, which would hide the blocks behind them.
        for weight in model.parameters():
            weight.add_(0.1 * (not weight.any()))
    model.args = PLAIN
    loss, terms = model(batch | {"img": batch["img"] / 255})
    loss.sum().backward()
    assert all(0 < term < 1e3 for term in terms.values())
    assert ("count_loss" in terms) == (variant != "counting=masks")
    assert [name for name, weight in model.named_parameters() if weight.requires_grad and weight.grad is None] == []

    model.criterion, model.args = None, {}
    front.save(tmp_path / "saved.pt")
    odd = torch.rand(1, 3, 96, 160)  # 3 x 5 cells at stride 32
    with torch.no_grad():
        expected = split_outputs(model.half().float().eval()(odd))
        rebuilt = split_outputs(load_model(tmp_path / "saved.pt")[0](odd))
    assert expected[0].shape == (1, 37, 315)
    assert expected[1].shape[1:3] == ((48, 80) if variant == "edges=fine" else (24, 40))
    np.testing.assert_equal(rebuilt, expected)


def test_each_word_changes_the_network_or_its_loss(batch, tmp_path):
    def outcome(variant):
        torch.manual_seed(0)
        model = YOLO(variant_file(tmp_path, variant)).model
        model.args = PLAIN
        shapes = tuple(tensor.shape for tensor in model.state_dict().values())
        return shapes, str(model), model(batch | {"img": batch["img"] / 255})[0].sum().item()

    variants = ["wgmg-n.yaml", *CHANGES]
    assert list({outcome(variant): variant for variant in variants}.values()) == variants


@pytest.mark.parametrize(
    ("scale", "stages"), {"n": [2, 2, 2, 2], "s": [2, 4, 6, 3], "m": [2, 4, 8, 3], "l": [2, 6, 12, 3]}.items()
)
def test_the_resnets_are_those_of_table_1(scale, stages):
    backbone = YOLO(f"wgmg-resnet-{scale}.yaml").model.model[0]
    assert [len(getattr(backbone.body, f"layer{number}")) for number in (1, 2, 3, 4)] == stages
    assert list(backbone.widths.values()) == [256, 512, 1024, 2048]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("attention: bfeam", "attention: cbma", "'cbma' is not one of none, channel"),
        ("attention: bfeam", "atention: cbam", "atention"),
        ("dice: 0.4", "dice: -1", "gains.dice"),
        ("Attention, []", '"os:system", []', "not a torch.nn.Module"),
        ("Attention, []", '"absent.module:Block", []', "cannot import"),
    ],
)
def test_a_wrong_word_is_named(tmp_path, old, new, message):
    with pytest.raises(UsageError, match=message):
        YOLO(edited(tmp_path, old, new))


def test_a_checkpoint_imports_no_module_unasked_and_names_no_function(tmp_path):
    front = YOLO(variant_file(tmp_path, "own block"))
    front.save(tmp_path / "own.pt")
    with pytest.raises(UsageError, match=f"WGMG_BLOCKS={OWN}"):
        load_model(tmp_path / "own.pt")
    front.model.yaml["backbone"][0][2] = "check_requirements"
    front.save(tmp_path / "call.pt")
    with pytest.raises(UsageError, match="not a layer"):
        load_model(tmp_path / "call.pt")


@pytest.mark.parametrize("variant", ["wgmg-n.yaml", "attention=cbam", "wavelet=none"])
def test_stock_weights_transfer_and_leave_the_predictions_unchanged(variant, tmp_path):
    stock, x = YOLO("yolo11n-seg.yaml").model.eval(), torch.rand(1, 3, 96, 96)
    ours = WGMGModel(str(variant_file(tmp_path, variant)), nc=80).eval()
    for layer in stock.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.running_var.fill_(0.1)  # Untrained, the signal would otherwise die out before the head.
    assert not torch.allclose(ours(x)[0][1], stock(x)[0][1])
    ours.load(stock)
    torch.testing.assert_close(ours(x)[0], stock(x)[0])


def test_training_from_80_stock_classes_says_how_many_tensors_moved_and_opens_again(data, tmp_path, caplog):
    stock = YOLO("yolo11n-seg.yaml")
    stock.save(tmp_path / "yolo11n-seg.pt")
    logging.getLogger("ultralytics").addHandler(caplog.handler)
    settings = {"data": data, "epochs": 1, "imgsz": 96, "project": tmp_path, "plots": False}
    YOLO("wgmg-n.yaml").train(pretrained=str(tmp_path / "yolo11n-seg.pt"), **settings)
    logging.getLogger("ultralytics").removeHandler(caplog.handler)
    assert f"Transferred {len(stock.model.state_dict()) - 6}/" in caplog.text  # all but the three class outputs
    assert load_model(tmp_path / "train/weights/last.pt")[0].model[-1].cv3[0][-1].in_channels == 80


def test_a_timm_backbone_starts_from_its_real_weights(data, tmp_path):
    front = YOLO("wgmg-resnet18-n.yaml")
    front.train(data=data, epochs=1, imgsz=96, project=tmp_path, plots=False, freeze=1)
    published = timm.create_model("resnet18", pretrained=True)
    torch.testing.assert_close(front.model.model[0].body.conv1.weight, published.conv1.weight, atol=2e-3, rtol=2e-3)


def test_a_recipe_sets_steps_decay_and_defaults(data, tmp_path):
    recipe = yaml.safe_load((config_folder() / "recipes/paper.yaml").read_bytes())
    (tmp_path / "short.yaml").write_text(yaml.safe_dump(recipe | {"steps": 8, "crops": [64, 96]}))
    front = YOLO(edited(tmp_path, "recipe: none", f"recipe: {tmp_path / 'short.yaml'}"))
    rates = []
    front.add_callback("on_train_epoch_end", lambda trainer: rates.append(trainer.optimizer.param_groups[0]["lr"]))
    front.train(data=data, imgsz=96, batch=2, project=tmp_path, plots=False, val=False)
    assert rates == pytest.approx([2.5e-4, 2.5e-4, 2.5e-5, 2.5e-6])
    assert (type(front.trainer.optimizer), front.trainer.args.degrees) == (torch.optim.Adam, 15)
    assert front.model.yaml["wgmg"]["recipe"]["steps"] == 8
    assert YOLO("wgmg-resnet-n.yaml").model.yaml["wgmg"]["recipe"] == "paper"


def test_a_recipes_crop_keeps_boxes_on_their_masks_and_its_blur_softens(batch):
    cropped = Recipe(crops=[64]).augmented(batch, np.random.default_rng(0))
    assert cropped["img"].shape[2:] == (64, 64)
    assert 0 < len(cropped["cls"]) <= len(batch["cls"])
    for image, labels in enumerate(cropped["labels"]):
        for number, (x, y, width, _) in enumerate((64 * cropped["bboxes"][cropped["batch_idx"] == image]).tolist(), 1):
            rows, columns = np.add(np.nonzero(labels.numpy() == number), 0.5)
            assert ((columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2) == pytest.approx((x, y))
            assert columns.max() - columns.min() + 1 == pytest.approx(width)
    blurred = Recipe(blur=1).augmented(batch, np.random.default_rng(0))["img"]
    assert blurred.float().diff().square().mean() < 0.8 * batch["img"].float().diff().square().mean()

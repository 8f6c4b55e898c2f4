"""The original SAM with its real weights by both routes, and SAM 3, whose weights are gated, with random ones."""

import re

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file
from torch.nn import functional

import wgmg_yolo
from pseudolabel import WindowedSam
from pseudolabel.pretrained import ImageNetInput, load_quietly
from tests.running import rows, run
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.hub import WEIGHTS, fetch
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.metrics.matching import tally_masks
from wgmg_yolo.synth.tray import render_tray

ORIGINAL = "facebook/sam-vit-base"
SCENE = render_tray(60, (1024, 1024), 70, seed=3)
POINTS = SCENE.truth.box_centres[:4]
# From the names in `transformers` to those in Meta's files.
RENAMED = {
    "^vision_encoder.layers": "image_encoder.blocks",
    "^vision_encoder": "image_encoder",
    "patch_embed.projection": "patch_embed.proj",
    r"neck.conv(\d)": lambda match: f"neck.{2 * int(match[1]) - 2}",
    r"neck.layer_norm(\d)": lambda match: f"neck.{2 * int(match[1]) - 1}",
    r"mask_embed.conv(\d)": lambda match: f"mask_downscaling.{3 * int(match[1]) - 3}",
    r"mask_embed.layer_norm(\d)": lambda match: f"mask_downscaling.{3 * int(match[1]) - 2}",
    r"upscale_conv(\d)": lambda match: f"output_upscaling.{3 * int(match[1]) - 3}",
    "upscale_layer_norm": "output_upscaling.1",
    "layer_norm": "norm",
    r"(head|mlps.\d).layers.0": r"\1.layers.1",
    "proj_in": "layers.0",
    "proj_out": "layers.2",
    "point_embed(?=.\\d)": "point_embeddings",
    "shared_image_embedding.positional_embedding": "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
}


@pytest.fixture(scope="module")
def pth(tmp_path_factory):
    tensors = load_file(fetch(ORIGINAL) / WEIGHTS)
    for pattern, new in RENAMED.items():
        tensors = {re.sub(pattern, new, name): tensor for name, tensor in tensors.items()}
    path = tmp_path_factory.mktemp("meta") / "renamed.pth"
    torch.save(tensors, path)
    return path


@pytest.fixture(scope="module")
def stock_masks():
    return load_quietly(transformers.SamModel, fetch(ORIGINAL))(
        pixel_values=ImageNetInput()(torch.tensor(SCENE.image)[None]),
        input_points=torch.tensor(POINTS - 0.5, dtype=torch.float32)[None, :, None],
    )


@pytest.mark.parametrize("route", ["hub", "pth"])
def test_the_original_sam_decodes_as_stock_does(route, pth, stock_masks):
    sam = WindowedSam(ORIGINAL if route == "hub" else str(pth))
    ours = sam.decode(sam.encode(SCENE.image), POINTS, np.zeros((4, 2), int), 64)
    best = np.arange(4), stock_masks.iou_scores[0].argmax(1).numpy()
    a, b = ours.logits[best] > 0, stock_masks.pred_masks[0].numpy()[best] > 0
    assert (a & b).sum() / (a | b).sum() > 0.97
    assert ours.quality[best] == pytest.approx(stock_masks.iou_scores[0].numpy()[best], abs=0.03)


@pytest.mark.usefixtures("describer")
def test_the_command_labels_with_a_pth_file(pth, tmp_path):
    write_jpeg(tmp_path / "a.jpg", SCENE.image)
    run("wgmg", "inspect", "a.jpg", "--out", "run", "--sam", pth, cwd=tmp_path)
    assert int(rows(tmp_path / "run/images.csv")[0]["count"]) == pytest.approx(60, abs=2)
    found = wgmg_yolo.regrade(tmp_path / "run").photos[0].objects
    assert tally_masks(SCENE.truth, found).f1 > 0.96


def test_a_small_random_sam_3_decodes_as_stock_does_on_the_cells_that_we_use(tmp_path):
    torch.manual_seed(0)
    backbone = {"model_type": "sam3_vit_model", "hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    backbone |= {"num_hidden_layers": 1, "global_attn_indexes": []}
    vision = {"model_type": "sam3_vision_model", "backbone_config": backbone, "scale_factors": [4.0, 2.0, 1.0]}
    stock = transformers.Sam3TrackerModel(transformers.Sam3TrackerConfig(vision_config=vision)).eval()
    for layer in stock.modules():  # As they are made, the weights are too small for the picture to matter.
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d | torch.nn.ConvTranspose2d | torch.nn.Embedding):
            layer.reset_parameters()
    stock.requires_grad_(False).save_pretrained(tmp_path)
    sam = WindowedSam(str(tmp_path))
    ours = sam.decode(sam.encode(SCENE.image), POINTS, np.zeros((4, 2), int), 64)

    pixels = functional.interpolate(torch.tensor(SCENE.image).permute(2, 0, 1)[None] / 127.5 - 1, 896, mode="bilinear")
    *finer, embedding = stock.get_image_embeddings(functional.pad(pixels, (0, 112, 0, 112)))
    points = torch.tensor(POINTS * 14 / 16 - 0.5, dtype=torch.float32)[None, :, None]
    sparse, dense = stock.prompt_encoder(points, torch.ones(1, 4, 1, dtype=torch.int), None, None)
    maps = (part[..., :64, :64] for part in (embedding, stock.get_image_wide_positional_embeddings(), dense))
    embedding, positions, dense = maps
    finer = [finer[0][..., :256, :256], finer[1][..., :128, :128]]
    logits, quality, *_ = stock.mask_decoder(embedding, positions, sparse, dense, True, finer)
    assert np.corrcoef(ours.logits.ravel(), logits.numpy().ravel())[0, 1] > 0.999
    assert ours.quality == pytest.approx(quality[0].numpy(), abs=0.01)


def test_what_is_no_sam_is_refused_with_the_reason(tmp_path):
    torch.save({"model": {}}, tmp_path / "sam2.pt")
    for name, message in (
        (tmp_path / "sam2.pt", "not one of Meta's"),
        (tmp_path / "absent.pth", "does not exist"),
        (tmp_path, "has no config.json"),
        ("facebook/dinov2-small", "of the type dinov2"),
    ):
        with pytest.raises(UsageError, match=message):
            wgmg_yolo.load_segmenter(sam=name)

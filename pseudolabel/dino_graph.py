"""DINOv2 from `transformers` as a graph that describes small crops."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import Dinov2Model

from pseudolabel.pretrained import ImageNetInput, load_quietly
from wgmg_yolo.engine.network import Blueprint


class _Describer(nn.Module):
    """(N, side, side, 3) uint8 -> (N, 1 + patches, C): the class token, then each patch's."""

    positions: Tensor

    def __init__(self, dino: Dinov2Model, side: int) -> None:
        super().__init__()
        self.normalise, self.embeddings = ImageNetInput(), dino.embeddings
        self.encoder, self.norm = dino.encoder, dino.layernorm
        tokens = torch.zeros(1, 1 + (side // dino.config.patch_size) ** 2, dino.config.hidden_size)
        self.register_buffer("positions", dino.embeddings.interpolate_pos_encoding(tokens, side, side))

    def forward(self, crops: Tensor) -> tuple[Tensor]:
        embeddings = self.embeddings
        patches = embeddings.patch_embeddings(self.normalise(crops))
        tokens = torch.cat([embeddings.cls_token.expand(crops.shape[0], -1, -1), patches], 1) + self.positions
        return (self.norm(self.encoder(tokens).last_hidden_state),)


def describer(folder: Path, side: int) -> Blueprint:
    module = _Describer(load_quietly(Dinov2Model, folder), side).eval()
    return Blueprint(module, [torch.zeros(2, side, side, 3, dtype=torch.uint8)], [(-1, side, side, 3)])

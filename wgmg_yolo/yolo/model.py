"""WGMG-Net as an Ultralytics model."""

from __future__ import annotations

import re
from copy import copy, deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.tasks import SegmentationModel, yaml_model_load
from ultralytics.utils import YAML
from ultralytics.utils.torch_utils import initialize_weights

from wgmg_yolo.core.images import PADDING
from wgmg_yolo.nn import bfeam, count, msfm, wavelet
from wgmg_yolo.yolo import head
from wgmg_yolo.yolo.criterion import WGMGLoss
from wgmg_yolo.yolo.head import CountSegment
from wgmg_yolo.yolo.recognise import HEAD, MARKER

BLOCKS = {"MSFM": msfm.MSFM, "BFEAM": bfeam.BFEAM}
"""Layers that keep their input's shape. Each takes its input's channels, then the YAML's arguments."""


class WGMGModel(SegmentationModel):
    """The stock builder makes the graph with stand-ins, and our layers then take their places."""

    def __init__(
        self, cfg: str | dict[str, Any] = "wgmg-n.yaml", ch: int = 3, nc: int | None = None, verbose: bool = True
    ) -> None:
        graph = deepcopy(cfg) if isinstance(cfg, dict) else yaml_model_load(cfg)
        graph["scale"] = _scale(graph)
        rows = graph["backbone"] + graph["head"]
        if rows[-1][2] != HEAD:
            raise ValueError(f"a WGMG-Net graph must end in {HEAD}, not {rows[-1][2]}")
        stock = {part: [_stand_in(row) for row in graph[part]] for part in ("backbone", "head")}
        super().__init__(graph | stock, ch, nc, verbose=False)
        self.yaml.update(backbone=graph["backbone"], head=graph["head"])  # Resuming rebuilds from these.

        widths = self._input_widths(ch)
        for index, (_, _, name, arguments) in enumerate(rows):
            old = self.model[index]
            if name in BLOCKS or name == HEAD:
                new: Any = (
                    CountSegment(old, widths[index]) if name == HEAD else BLOCKS[name](*widths[index], *arguments)
                )
                new.i, new.f, new.type, new.np = old.i, old.f, name, sum(value.numel() for value in new.parameters())
                self.model[index] = new
        initialize_weights(self)
        if verbose:
            self.info()

    def _input_widths(self, channels: int) -> list[list[int]]:
        """The channels of each layer's inputs, read from a dry run."""
        widths: list[list[int]] = []

        def note(_: nn.Module, inputs: tuple[Any]) -> None:
            widths.append([x.shape[1] for x in (inputs[0] if isinstance(inputs[0], list) else inputs)])

        hooks = [layer.register_forward_pre_hook(note) for layer in self.model]
        with torch.no_grad():
            self.eval()(torch.zeros(1, channels, 64, 64))
        for hook in hooks:
            hook.remove()
        self.train()
        return widths

    def _predict_once(self, x: Tensor, profile: bool = False, embed: Any = None) -> Any:
        """As stock, but the head also learns which part of the picture is padding, so that the count ignores it."""
        if profile or embed or not isinstance(self.model[-1], CountSegment):  # the stand-in, while building
            return super()._predict_once(x, profile, embed)
        *body, last = self.model
        cells = functional.avg_pool2d(x, int(last.stride[0]))
        coverage = ((cells - PADDING[0] / 255).abs().amax(1, keepdim=True) > 0.5 / 255).to(x.dtype)
        kept: dict[int, Tensor] = {}

        def inputs(source: int | list[int]) -> Any:
            return [inputs(one) for one in source] if isinstance(source, list) else x if source == -1 else kept[source]

        for layer in body:
            x = layer(inputs(layer.f))
            if layer.i in self.save:
                kept[layer.i] = x
        return last(inputs(last.f), coverage)

    def loss(self, batch: dict[str, Any], preds: Any = None) -> Any:
        """Ultralytics trains in fp32 on a CPU. Where the CPU has bf16, the network runs in that, and faster."""
        images = batch["img"]
        if preds is None and images.device.type == "cpu" and self.args.amp is True and _cpu_has_bf16():
            with torch.autocast("cpu", torch.bfloat16):
                preds = self.forward(images.contiguous(memory_format=torch.channels_last))
        return super().loss(batch, preds)

    def init_criterion(self) -> WGMGLoss:
        return WGMGLoss(self, self.yaml[MARKER]["gains"])

    def load(self, weights: Any, verbose: bool = True) -> None:
        """Tensors are matched by layer number, so a stock model's layers first move past our inserted ones."""
        source = (weights.get("ema") or weights["model"]) if isinstance(weights, dict) else weights
        inserted = [layer.i for layer in self.model if layer.type in BLOCKS]
        if not isinstance(source, WGMGModel) and len(source.model) + len(inserted) == len(self.model):
            layers = list(source.model)
            for index in inserted:
                layers.insert(index, nn.Identity())
            source = copy(source)
            source._modules = {"model": nn.Sequential(*layers)}
        super().load(source, verbose)


def _cpu_has_bf16() -> bool:
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def _stand_in(row: list[Any]) -> list[Any]:
    source, repeats, name, arguments = row
    if name in BLOCKS:
        return [source, 1, "nn.Identity", []]
    return [source, repeats, "Segment" if name == HEAD else name, arguments]


def _scale(graph: dict[str, Any]) -> str:
    """Ultralytics reads a scale only from names like `yolo11l`, and overwrites the file's own `scale` key."""
    path = Path(graph.get("yaml_file", ""))
    named = re.search(r"-([a-z])$", path.stem)
    scale = graph.get("scale") or (named[1] if named else path.is_file() and YAML.load(path).get("scale"))
    if scale not in graph["scales"]:
        choices = ", ".join(graph["scales"])
        raise ValueError(f"{path.name} needs a scale ({choices}): end its name like wgmg-n.yaml, or add `scale: n`")
    return str(scale)


def allow_safe_load() -> None:
    """Lets ULTRALYTICS_SAFE_LOAD=1 unpickle our layers."""
    members = [member for module in (bfeam, count, msfm, wavelet, head) for member in vars(module).values()]
    layers = [member for member in members if isinstance(member, type) and issubclass(member, nn.Module)]
    torch.serialization.add_safe_globals([WGMGModel, *layers])

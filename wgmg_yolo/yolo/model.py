"""WGMG-Net as an Ultralytics model."""

from __future__ import annotations

import pkgutil
from copy import copy, deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.tasks import SegmentationModel, yaml_model_load
from ultralytics.utils.torch_utils import initialize_weights

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import PADDING
from wgmg_yolo.nn import attention, backbone, bfeam, count, edges, msfm, wavelet
from wgmg_yolo.nn.training import has_bf16
from wgmg_yolo.yolo import head
from wgmg_yolo.yolo.criterion import WGMGLoss
from wgmg_yolo.yolo.head import CountSegment
from wgmg_yolo.yolo.recognise import HEAD
from wgmg_yolo.yolo.variant import Variant, apply_name, read_variant

OUR_LAYERS = ("MSFM", "Attention", "Backbone", "Level", HEAD)


def is_own_block(name: str) -> bool:
    """Whether a graph's row names a user's block, as `package.module:Class`."""
    return ":" in name


class WGMGModel(SegmentationModel):
    """The stock builder makes the graph with stand-ins, and our layers then take their places."""

    def __init__(
        self, cfg: str | dict[str, Any] = "wgmg-n.yaml", ch: int = 3, nc: int | None = None, verbose: bool = True
    ) -> None:
        graph = deepcopy(cfg) if isinstance(cfg, dict) else yaml_model_load(cfg)
        if not graph.get("scale"):  # fresh from its file
            apply_name(graph)
        variant, rows = read_variant(graph), graph["backbone"] + graph["head"]
        if rows[-1][2] != HEAD or len(rows[-1][0]) < 2:
            raise UsageError(f"a WGMG-Net graph must end in {HEAD}, from its levels and then a stride-4 map")
        stock = {part: [_stand_in(row) for row in graph[part]] for part in ("backbone", "head")}
        super().__init__(graph | stock, ch, nc, verbose=False)
        self.yaml.update(backbone=graph["backbone"], head=graph["head"])  # Resuming rebuilds from these.

        widths = self._output_widths(ch)
        for index, (source, _, name, arguments) in enumerate(rows):
            if name in OUR_LAYERS or is_own_block(name):
                new: Any = self._layer(index, variant, name, arguments, widths, source)
                new.i, new.f, new.type, new.np = index, source, name, sum(value.numel() for value in new.parameters())
                self.model[index] = new
                if name != "Backbone":  # Pretrained weights need their own BatchNorm settings.
                    initialize_weights(new)
        self.save.append(rows[-1][0][-1])
        if verbose:
            self.info()

    def _layer(
        self, index: int, variant: Variant, name: str, arguments: list[Any], widths: list[int], source: Any
    ) -> nn.Module:
        width = widths[index]
        if name == HEAD:
            return CountSegment(self.model[index], [widths[one] for one in source], variant.counting, variant.edges)
        if name == "MSFM":
            return nn.Identity() if variant.wavelet == "none" else msfm.MSFM(width, variant.wavelet, *arguments)
        if name == "Attention":
            return attention.ATTENTIONS[variant.attention](width)
        if name == "Level":
            return backbone.Level(self.model[source].widths[arguments[1]], width, arguments[1])
        if name == "Backbone":
            if variant.backbone == "resnet":
                return backbone.Backbone("resnet50", backbone.PAPER_STAGES[self.yaml["scale"]])
            return backbone.Backbone(str(variant.backbone))
        return _own_block(name)(width, *arguments)

    def _output_widths(self, channels: int) -> list[int]:
        """The channels that each layer gives, read from a dry run; 0 for the head."""
        widths: list[int] = []
        hooks = [
            layer.register_forward_hook(lambda *call: widths.append(call[2].shape[1])) for layer in self.model[:-1]
        ]
        with torch.no_grad():
            self.eval()(torch.zeros(1, channels, 64, 64))
        for hook in hooks:
            hook.remove()
        self.train()
        return [*widths, 0]

    def _predict_once(self, x: Tensor, profile: bool = False, embed: Any = None) -> Any:
        """As stock, but the head also sees the picture, and which part of it is padding that the count must ignore."""
        if profile or embed or not isinstance(self.model[-1], CountSegment):  # the stand-in, while building
            return super()._predict_once(x, profile, embed)
        *body, last = self.model
        # Each cell's mean by a convolution, since a CPU's pooling would first pad three channels to sixteen.
        picture, stride = x, int(last.stride[0])
        each_channel = torch.eye(self.yaml["channels"], dtype=x.dtype, device=x.device)
        mean = each_channel[..., None, None].repeat(1, 1, stride, stride) / stride**2
        cells = functional.conv2d(x - PADDING[0] / 255, mean, stride=stride)
        coverage = (cells.abs().amax(1, keepdim=True) > 0.5 / 255).to(x.dtype)
        kept: dict[int, Tensor] = {}

        def inputs(source: int | list[int]) -> Any:
            return [inputs(one) for one in source] if isinstance(source, list) else x if source == -1 else kept[source]

        for layer in body:
            x = layer(inputs(layer.f))
            if layer.i in self.save:
                kept[layer.i] = x
        return last(inputs(last.f), picture, coverage)

    def loss(self, batch: dict[str, Any], preds: Any = None) -> Any:
        """Ultralytics trains in fp32 on a CPU. Where the CPU has bf16, the network runs in that, and faster."""
        images = batch["img"]
        if preds is None and images.device.type == "cpu" and self.args.amp is True and has_bf16("cpu"):
            with torch.autocast("cpu", torch.bfloat16):
                preds = self.forward(images.contiguous(memory_format=torch.channels_last))
        return super().loss(batch, preds)

    def init_criterion(self) -> WGMGLoss:
        variant = read_variant(self.yaml)
        return WGMGLoss(self, dict(variant.gains), variant.counting == "density")

    def load(self, weights: Any, verbose: bool = True) -> None:
        """Tensors are matched by layer number, so the source's layers first move to the places of their like.

        The two graphs are lined up from the head backwards, passing over the layers that either has inserted.
        """
        source = (weights.get("ema") or weights["model"]) if isinstance(weights, dict) else weights
        if [layer.type for layer in source.model] != [layer.type for layer in self.model]:
            layers = [nn.Identity() for _ in self.model]
            for inserted in (False, True):
                ours, theirs = ([one for one in m.model if _is_inserted(one.type) == inserted] for m in (self, source))
                for place, layer in zip(ours[::-1], theirs[::-1], strict=False):
                    layers[place.i] = layer
            source = copy(source)
            source._modules = {"model": nn.Sequential(*layers)}
        super().load(source, verbose)


def _is_inserted(name: str) -> bool:
    """Such layers keep their input's shape."""
    return name in {"MSFM", "Attention"} or is_own_block(name)


def _stand_in(row: list[Any]) -> list[Any]:
    source, repeats, name, arguments = row
    if _is_inserted(name) or name == "Backbone":
        return [source, 1, "nn.Identity", []]
    if name == "Level":
        return [source, 1, "Conv", [arguments[0], 1, arguments[1]]]
    return [source[:-1], repeats, "Segment", list(arguments)] if name == HEAD else deepcopy(row)


def _own_block(name: str) -> type[nn.Module]:
    try:
        block = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"cannot import the block {name}: {error}") from error
    if not (isinstance(block, type) and issubclass(block, nn.Module)):
        raise UsageError(f"the block {name} is not a torch.nn.Module")
    return block


def allow_safe_load() -> None:
    """Lets ULTRALYTICS_SAFE_LOAD=1 unpickle our layers."""
    modules = (attention, backbone, bfeam, count, edges, msfm, wavelet, head)
    members = [member for module in modules for member in vars(module).values()]
    layers = [member for member in members if isinstance(member, type) and issubclass(member, nn.Module)]
    torch.serialization.add_safe_globals([WGMGModel, *layers])

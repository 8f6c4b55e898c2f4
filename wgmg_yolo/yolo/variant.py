"""The `wgmg:` section of a model YAML: the one-word choices that make a variant of WGMG-Net."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

import pywt
from pydantic import BaseModel, BeforeValidator, ConfigDict, NonNegativeFloat, ValidationError, field_validator
from ultralytics.utils import YAML

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.nn.attention import ATTENTIONS
from wgmg_yolo.nn.count import COUNTERS
from wgmg_yolo.nn.edges import EDGES
from wgmg_yolo.yolo.recipe import Recipe
from wgmg_yolo.yolo.recognise import MARKER, PACKAGED

Word = Annotated[str, BeforeValidator(lambda word: "none" if word in (None, False) else word)]  # YAML's `off` is False.
_CHOICES = {
    "wavelet": ["none", *pywt.wavelist(kind="discrete")],
    "attention": list(ATTENTIONS),
    "counting": list(COUNTERS),
    "edges": list(EDGES),
}


class Gains(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    mask: NonNegativeFloat
    bce: NonNegativeFloat
    dice: NonNegativeFloat
    lovasz: NonNegativeFloat
    count: NonNegativeFloat


class Variant(BaseModel):
    model_config = ConfigDict(extra="forbid")

    backbone: str | None = None
    wavelet: Word
    attention: Word
    counting: Word
    edges: Word
    recipe: Word | Recipe = "none"  # The trainer puts the recipe itself here, so that resuming needs no other file.
    gains: Gains
    learned: dict[str, Any] = {}  # what the trainer measured, for inference

    @field_validator(*_CHOICES)
    @classmethod
    def _known(cls, word: str, field: Any) -> str:
        choices = _CHOICES[field.field_name]
        if word.lower() not in choices:
            raise ValueError(f"{word!r} is not one of {', '.join(choices[:8])}" + ", ..." * (len(choices) > 8))
        return word.lower()


def read_variant(graph: dict[str, Any]) -> Variant:
    try:
        return Variant.model_validate(graph[MARKER])
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise UsageError(f"{graph.get('yaml_file', 'the graph')}, under `{MARKER}:`, {'; '.join(faults)}") from None


def apply_name(graph: dict[str, Any]) -> None:
    """What the file's name says: the scale, and for a packaged graph the backbone.

    Ultralytics reads a scale only from names like `yolo11l`, and overwrites the file's own `scale` key.
    """
    path = Path(graph["yaml_file"])
    named = re.search(r"-([a-z])$", path.stem)
    graph["scale"] = named[1] if named else path.is_file() and YAML.load(path).get("scale")
    if graph["scale"] not in graph["scales"]:
        choices = ", ".join(graph["scales"])
        raise UsageError(f"{path.name} needs a scale ({choices}): end its name like wgmg-n.yaml, or add `scale: n`")
    packaged = None if path.exists() else PACKAGED.fullmatch(path.name)
    if packaged and packaged["backbone"] not in {None, "timm"}:
        graph[MARKER]["backbone"] = packaged["backbone"]
        graph[MARKER]["recipe"] = "paper" if packaged["backbone"] == "resnet" else "none"

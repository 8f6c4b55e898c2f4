"""SAM, SAM 2 and SAM 3 behind the `Sam` interface."""

from __future__ import annotations

from functools import cache, partial
from importlib import import_module
from pathlib import Path

import numpy as np

from pseudolabel.backend import CELLS, Decoded
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import file_digest
from wgmg_yolo.core.hub import fetch, weights_digest
from wgmg_yolo.decode.masks import Array, on_host
from wgmg_yolo.engine.network import load_network

DEFAULT_SAM = "facebook/sam2.1-hiera-tiny"
_GRAPH_VERSION = 2  # Raise it when `sam_graphs` changes, so that cached networks are made again.
_CELLS_PER_BATCH = 8192  # keeps a batch's activations in the CPU's cache


class WindowedSam:
    """`name` is a name on the Hugging Face hub, a folder in its form, or one of Meta's `.pth` files."""

    def __init__(self, name: str = DEFAULT_SAM, device: str = "cpu") -> None:
        path = Path(name).expanduser()
        if path.suffix.lower() in {".pth", ".pt"} and not path.exists():
            raise UsageError(f"{name} does not exist")
        self.name = path.name if path.exists() else name
        path = path if path.is_file() else fetch(name)
        self.digest = file_digest(path) if path.is_file() else weights_digest(path)
        # These import torch, which a cached network does not need.
        parts = cache(lambda: import_module("pseudolabel.sam_kinds").load_parts(path))
        graphs, version = partial(import_module, "pseudolabel.sam_graphs"), [_GRAPH_VERSION, self.digest]
        self._encoder = load_network("sam-encoder", version, lambda: graphs().encoder(parts()), device)
        self._decoder = load_network("sam-decoder", version, lambda: graphs().decoder(parts()), device)
        self._frequencies = np.array(self._decoder.facts["frequencies"])

    def encode(self, frame: np.ndarray) -> list[Array]:
        return next(self._encoder.each([[frame[None]]], 1))

    def decode(self, embedding: list[Array], points: np.ndarray, corners: np.ndarray, window: int) -> Decoded:
        offsets = (np.arange(window)[:, None] * CELLS + np.arange(window)).ravel()
        cells = ((corners[:, 1] * CELLS + corners[:, 0])[:, None] + offsets).astype(np.int32)
        # Encoded here in full precision: bf16 would move a point by up to 4 px.
        phases = 2 * np.pi * (2 * points / self._decoder.facts["extent"] - 1) @ self._frequencies
        prompts = np.hstack([np.sin(phases), np.cos(phases)]).astype(np.float32)
        batch = max(1, _CELLS_PER_BATCH // window**2)
        batches = [slice(start, start + batch) for start in range(0, len(points), batch)]
        outputs = self._decoder.each(([cells[some], prompts[some], *embedding] for some in batches), len(batches))
        logits, quality = (np.concatenate(list(map(on_host, parts))) for parts in zip(*outputs, strict=True))
        # (prompt, reading, row, column, half row, half column, quarter row, quarter column) -> pictures
        logits = logits.reshape(-1, 3, window, window, 2, 2, 2, 2).transpose(0, 1, 2, 4, 6, 3, 5, 7)
        return Decoded(logits.reshape(-1, 3, 4 * window, 4 * window), quality)

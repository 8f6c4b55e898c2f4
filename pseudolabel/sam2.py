"""SAM 2 and 2.1 behind the `Sam` interface."""

from __future__ import annotations

from importlib import import_module

import numpy as np

from pseudolabel.backend import CELLS, SIDE, Decoded
from pseudolabel.hub import fetch, weights_digest
from wgmg_yolo.engine.network import load_network

DEFAULT_SAM = "facebook/sam2.1-hiera-tiny"
_GRAPH_VERSION = 1  # Raise it when `sam2_graphs` changes, so that cached networks are made again.
_CELLS_PER_BATCH = 4096  # keeps a batch's activations in the CPU's cache


class Sam2:
    def __init__(self, name: str = DEFAULT_SAM, device: str = "cpu") -> None:
        self.name = name
        folder = fetch(name)
        self.digest = weights_digest(folder)
        version = [_GRAPH_VERSION, self.digest]
        graphs = "pseudolabel.sam2_graphs"  # imports torch, which a cached network does not need
        self._encoder = load_network("sam2-encoder", version, lambda: import_module(graphs).encoder(folder), device)
        self._decoder = load_network("sam2-decoder", version, lambda: import_module(graphs).decoder(folder), device)
        self._frequencies = np.array(self._decoder.facts["frequencies"])

    def encode(self, frame: np.ndarray) -> np.ndarray:
        return self._encoder(frame[None])[0]

    def decode(self, embedding: np.ndarray, points: np.ndarray, corners: np.ndarray, window: int) -> Decoded:
        offsets = (np.arange(window)[:, None] * CELLS + np.arange(window)).ravel()
        cells = ((corners[:, 1] * CELLS + corners[:, 0])[:, None] + offsets).astype(np.int32)
        # Encoded here in full precision: bf16 would move a point by up to 4 px.
        phases = 2 * np.pi * (2 * points / SIDE - 1) @ self._frequencies
        prompts = np.hstack([np.sin(phases), np.cos(phases)]).astype(np.float32)
        batch = max(1, _CELLS_PER_BATCH // window**2)
        batches = [slice(start, start + batch) for start in range(0, len(points), batch)]
        outputs = [self._decoder(embedding, cells[some], prompts[some]) for some in batches]
        logits, quality = (np.concatenate(parts) for parts in zip(*outputs, strict=True))
        # (prompt, reading, row, column, half row, half column, quarter row, quarter column) -> pictures
        logits = logits.reshape(-1, 3, window, window, 2, 2, 2, 2).transpose(0, 1, 2, 4, 6, 3, 5, 7)
        return Decoded(logits.reshape(-1, 3, 4 * window, 4 * window), quality)

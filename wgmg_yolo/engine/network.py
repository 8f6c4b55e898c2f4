"""A network as a function on arrays: OpenVINO on a CPU, PyTorch on CUDA and MPS."""

from __future__ import annotations

import platform
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from wgmg_yolo.core.errors import UsageError

if TYPE_CHECKING:
    import torch


class Blueprint(NamedTuple):
    """A PyTorch module in evaluation mode that returns a tuple of tensors, and what it takes."""

    module: torch.nn.Module
    examples: Sequence[torch.Tensor]
    shapes: Sequence[Sequence[int]]  # of each input, with -1 where the size may vary
    facts: dict[str, Any] | None = None  # JSON values that callers need without opening the weights again
    joinable: int = 1  # calls of one shape that a GPU may take as one batch
    half: bool = False  # whether it is known to be as accurate in fp16


class Network(Protocol):
    facts: dict[str, Any]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]: ...

    def each(self, calls: Iterable[Sequence[Any]], most: int) -> Iterator[list[Any]]:
        """The outputs of up to `most` calls, in order, at the best pace for them all.

        They stay on the device, as arrays or tensors, and may be given to another network there.
        """


def choose_device(device: str) -> str:
    """`auto`, `cpu`, `mps`, `cuda`, `cuda:N` or `N` as a PyTorch device name that exists here."""
    device = f"cuda:{device}" if device.isdigit() else device.lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise UsageError(f"unknown device {device!r}; use auto, cpu, cuda, cuda:N or mps")
    # Importing torch takes seconds, so it is asked only where a GPU is plausible.
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi") and platform.system() != "Darwin"):
        return "cpu"
    import torch

    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    device = {"auto": present[0], "cuda": "cuda:0"}.get(device, device)
    if device not in present:
        raise UsageError(f"device {device} is not available; this machine has {', '.join(present)}")
    return device


def load_network(name: str, version: object, build: Callable[[], Blueprint], device: str) -> Network:
    """On a CPU, `build` runs only the first time: the result is cached under `name` and the JSON value `version`."""
    if device == "cpu":
        from wgmg_yolo.engine.openvino_network import OpenVinoNetwork

        return OpenVinoNetwork.cached(name, version, build)
    from wgmg_yolo.engine.torch_network import TorchNetwork

    return TorchNetwork(build(), device)

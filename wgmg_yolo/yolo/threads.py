"""Undoing Ultralytics' choice of one thread fewer than there are cores, which halves the speed of two."""

import os

import torch

from wgmg_yolo.core.cores import core_count

_DEFAULT_THREADS = min(8, core_count())


def use_all_cores() -> None:
    """Under `torchrun`, this process's share of them."""
    share = max(1, _DEFAULT_THREADS // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    torch.set_num_threads(max(torch.get_num_threads(), share))

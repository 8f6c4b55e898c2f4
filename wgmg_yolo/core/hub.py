"""Pretrained weights from the Hugging Face hub, or from a folder."""

from __future__ import annotations

import logging
import os
from pathlib import Path

from wgmg_yolo.core.errors import UsageError, WgmgError
from wgmg_yolo.core.files import file_digest

logger = logging.getLogger(__name__)
WEIGHTS = "model.safetensors"
FILES = ("config.json", WEIGHTS)


def fetch(model: str) -> Path:
    """The model's folder. The network is used only when the model is not on this machine."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        folder = stored(model) or _download(model)
    if lacking := [name for name in FILES if not (folder / name).is_file()]:
        raise UsageError(f"{model} has no {lacking[0]}")
    return folder


def stored(model: str) -> Path | None:
    """The folder of a hub model that is in `WGMG_MODELS` or in the hub's cache."""
    if (shelf := os.environ.get("WGMG_MODELS")) and (Path(shelf).expanduser() / model / WEIGHTS).is_file():
        return Path(shelf).expanduser() / model
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = [try_to_load_from_cache(model, name) for name in FILES]
    except ValueError as error:
        raise UsageError(f"{model} is neither a folder nor a name on huggingface.co") from error
    return Path(str(cached[0])).parent if all(isinstance(path, str) for path in cached) else None


def _download(model: str) -> Path:
    from huggingface_hub import snapshot_download

    logger.info("Downloading %s from huggingface.co (only the first time)", model)
    try:
        return Path(snapshot_download(model, allow_patterns=list(FILES)))
    except OSError as error:
        raise WgmgError(
            f"cannot download {model} from huggingface.co. For a machine with no network, run `wgmg fetch --out DIR` "
            f"on another, and set WGMG_MODELS to a copy of DIR. The cause: {error}"
        ) from error


def weights_digest(folder: Path) -> str:
    return file_digest(folder / WEIGHTS)

"""Pretrained weights from the Hugging Face hub, or from a folder."""

from __future__ import annotations

import logging
from pathlib import Path

from wgmg_yolo.core.errors import WgmgError
from wgmg_yolo.core.files import file_digest

logger = logging.getLogger(__name__)


def fetch(model: str) -> Path:
    """The model's folder. The network is used only when the model is not in the hub's cache."""
    if Path(model).is_dir():
        return Path(model)
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = [try_to_load_from_cache(model, name) for name in ("config.json", "model.safetensors")]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        logger.info("Downloading %s from huggingface.co (only the first time)", model)
        return Path(snapshot_download(model, allow_patterns=["*.json", "*.safetensors"]))
    except (OSError, ValueError) as error:
        raise WgmgError(f"cannot download {model} from huggingface.co: {error}") from error


def weights_digest(folder: Path) -> str:
    return file_digest(folder / "model.safetensors")

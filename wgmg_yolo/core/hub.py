"""Pretrained weights from the Hugging Face hub, or from a folder."""

from __future__ import annotations

import logging
from pathlib import Path

from wgmg_yolo.core.errors import UsageError, WgmgError
from wgmg_yolo.core.files import file_digest

logger = logging.getLogger(__name__)
WEIGHTS = "model.safetensors"
_FILES = ("config.json", WEIGHTS)


def fetch(model: str) -> Path:
    """The model's folder. The network is used only when the model is not in the hub's cache."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        folder = _download(model)
    if lacking := [name for name in _FILES if not (folder / name).is_file()]:
        raise UsageError(f"{model} has no {lacking[0]}")
    return folder


def _download(model: str) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = [try_to_load_from_cache(model, name) for name in _FILES]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        logger.info("Downloading %s from huggingface.co (only the first time)", model)
        return Path(snapshot_download(model, allow_patterns=list(_FILES)))
    except OSError as error:
        raise WgmgError(f"cannot download {model} from huggingface.co: {error}") from error
    except ValueError as error:
        raise UsageError(f"{model} is neither a folder nor a name on huggingface.co") from error


def weights_digest(folder: Path) -> str:
    return file_digest(folder / WEIGHTS)

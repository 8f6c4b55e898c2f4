"""Import this before Ultralytics in our own commands: no telemetry, no installs, and the user's settings untouched.

Ultralytics reads these variables once, on import. A caller who has already imported it keeps their own settings.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from unittest.mock import patch

from wgmg_yolo.core.files import cache_folder


@contextmanager
def quiet() -> Iterator[None]:
    """Silences Ultralytics' log and progress bars for a while."""
    logger = logging.getLogger("ultralytics")
    level, logger.disabled = logger.level, True
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.disabled = False
        logger.setLevel(level or logging.INFO)


if "ultralytics" not in sys.modules:
    _settings = cache_folder() / "ultralytics"
    _settings.mkdir(parents=True, exist_ok=True)
    with quiet(), patch.dict(os.environ, YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(_settings)):
        import_module("ultralytics.utils")

"""Import this before Ultralytics in our own commands: no telemetry, no installs, and the user's settings untouched.

Ultralytics reads these variables once, on import. A caller who has already imported it keeps their own settings.
"""

import os
import sys
from importlib import import_module
from unittest.mock import patch

from wgmg_yolo.core.files import cache_folder

if "ultralytics" not in sys.modules:
    _settings = cache_folder() / "ultralytics"
    _settings.mkdir(parents=True, exist_ok=True)
    _quiet = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
    with patch.dict(os.environ, _quiet, YOLO_CONFIG_DIR=str(_settings)):
        import_module("ultralytics.utils")

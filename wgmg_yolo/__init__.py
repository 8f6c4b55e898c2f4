"""Count and measure densely packed produce from photos, with no manual labels.

The start-up hook imports this file in every interpreter, so the public names load on first use.
"""

from importlib import import_module

TYPE_CHECKING = False  # Spares every interpreter the import of `typing`.
if TYPE_CHECKING:
    from wgmg_yolo.core.errors import WgmgError
    from wgmg_yolo.core.instances import Instances
    from wgmg_yolo.report.marker_sheet import write_marker_sheet
    from wgmg_yolo.workflows.ablate import ablate
    from wgmg_yolo.workflows.audit import audit
    from wgmg_yolo.workflows.calibrate import calibrate, calibrate_count
    from wgmg_yolo.workflows.comparisons import compare_defects, compare_graders
    from wgmg_yolo.workflows.datasets import convert, crops, describe
    from wgmg_yolo.workflows.defects import predict_defects, train_defects
    from wgmg_yolo.workflows.demo import demo
    from wgmg_yolo.workflows.evaluate import evaluate
    from wgmg_yolo.workflows.grader import predict_grades, train_grader
    from wgmg_yolo.workflows.inspect import inspect, regrade
    from wgmg_yolo.workflows.label import label
    from wgmg_yolo.workflows.learn import learn
    from wgmg_yolo.workflows.machine import doctor, fetch
    from wgmg_yolo.workflows.segmenters import load_segmenter
    from wgmg_yolo.workflows.watch import watch
    from wgmg_yolo.yolo.hook import install

__version__ = "0.1.0.dev0"
__all__ = [
    "Instances",
    "WgmgError",
    "ablate",
    "audit",
    "calibrate",
    "calibrate_count",
    "compare_defects",
    "compare_graders",
    "convert",
    "crops",
    "demo",
    "describe",
    "doctor",
    "evaluate",
    "fetch",
    "inspect",
    "install",
    "label",
    "learn",
    "load_segmenter",
    "predict_defects",
    "predict_grades",
    "regrade",
    "train_defects",
    "train_grader",
    "watch",
    "write_marker_sheet",
]

_HOMES = {
    "Instances": "core.instances",
    "WgmgError": "core.errors",
    "ablate": "workflows.ablate",
    "audit": "workflows.audit",
    "convert": "workflows.datasets",
    "crops": "workflows.datasets",
    "describe": "workflows.datasets",
    "evaluate": "workflows.evaluate",
    "train_grader": "workflows.grader",
    "predict_grades": "workflows.grader",
    "train_defects": "workflows.defects",
    "predict_defects": "workflows.defects",
    "compare_graders": "workflows.comparisons",
    "compare_defects": "workflows.comparisons",
    "calibrate": "workflows.calibrate",
    "calibrate_count": "workflows.calibrate",
    "regrade": "workflows.inspect",
    "write_marker_sheet": "report.marker_sheet",
    "watch": "workflows.watch",
    "doctor": "workflows.machine",
    "fetch": "workflows.machine",
    "demo": "workflows.demo",
    "inspect": "workflows.inspect",
    "install": "yolo.hook",
    "label": "workflows.label",
    "learn": "workflows.learn",
    "load_segmenter": "workflows.segmenters",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

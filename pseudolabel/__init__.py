"""Labels for dense produce from SAM, with no training. `python -m pseudolabel` is `wgmg label`."""

from pseudolabel.appearance import Describer
from pseudolabel.backend import Sam
from pseudolabel.cropping import Cropping
from pseudolabel.examples import Point
from pseudolabel.labeller import Labeller
from pseudolabel.sam2 import Sam2

__all__ = ["Cropping", "Describer", "Labeller", "Point", "Sam", "Sam2"]

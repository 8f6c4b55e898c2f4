"""Labels for dense produce from SAM, with no training. `python -m pseudolabel` is `wgmg label`."""

from pseudolabel.appearance import Describer
from pseudolabel.backend import Sam
from pseudolabel.cropping import Cropping
from pseudolabel.examples import Point
from pseudolabel.labeller import Labeller
from pseudolabel.windowed import DEFAULT_SAM, WindowedSam

__all__ = ["DEFAULT_SAM", "Cropping", "Describer", "Labeller", "Point", "Sam", "WindowedSam"]

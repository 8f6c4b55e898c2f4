import numpy as np
import pytest

import wgmg_yolo
from tests.drawing import RedThings, paint
from tests.running import rows
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.grading.profile import BunchRules, Profile, load_profile
from wgmg_yolo.synth.bunch import render_packed_bunch


class Knows(RedThings):
    """Gives the true masks of the scene with the photo's size."""

    def __init__(self, *truths):
        super().__init__()
        self.truths = {truth.frame: truth for truth in truths}

    def segment(self, image):
        return Segmentation.of(self.truths[image.shape[:2]])


def inspected(scene, profile="grape"):
    return wgmg_yolo.inspect(scene.image, model=Knows(scene.truth), profile=profile).photos[0]


@pytest.mark.parametrize("radius", [20, 70])
@pytest.mark.parametrize(
    ("missing", "kind", "grade"), [(0, 1, "A"), (1, 2, "B"), (2, 2, "B"), (3, 3, "C"), (4, 3, "C")]
)
def test_missing_berries_decide_the_type_at_any_resolution(radius, missing, kind, grade):
    photo = inspected(render_packed_bunch(missing, radius, seed=missing))
    assert [photo.columns[name] for name in ("missing_berries", "compactness_type", "grade")] == [missing, kind, grade]
    assert photo.status == "ok"


@pytest.mark.parametrize("wing", [False, True])
@pytest.mark.parametrize("spacing", [1.2, 1.4, 1.7])
def test_a_loose_bunch_is_never_type_1(spacing, wing):
    photo = inspected(render_packed_bunch(0, 20, spacing, wing, seed=3))
    assert photo.bunches
    assert min(bunch["compactness_type"] for bunch in photo.bunches) > 1
    assert photo.bunches[0]["mean_gap_px"] > inspected(render_packed_bunch(0, 20, seed=3)).columns["mean_gap_px"]


@pytest.mark.parametrize(("radius", "missing"), [(20, 0), (28, 1), (56, 4)])
def test_the_papers_fixed_rule_fits_one_berry_size_only(radius, missing):
    photo = inspected(render_packed_bunch(1, radius, seed=1), Profile(bunch=BunchRules(hole_px=50)))
    assert photo.columns["missing_berries"] == pytest.approx(missing, rel=0.3)


def test_two_bunches_have_a_row_each_and_true_counts_fit_a_correction(tmp_path):
    left, right, alone = (render_packed_bunch(missing, 20, seed=seed) for missing, seed in ((0, 1), (3, 1), (1, 2)))
    both = Instances.from_patches(
        (600, 1100), [*left.truth, *(berry._replace(x=berry.x + 550) for berry in right.truth)]
    )
    write_jpeg(tmp_path / "photos/both.jpg", paint(both))
    write_jpeg(tmp_path / "photos/one.jpg", alone.image)
    run = wgmg_yolo.inspect(tmp_path / "photos", tmp_path / "run", model=Knows(both, alone.truth), profile="grape")
    bunches, visible = rows(run.folder / "bunches.csv"), [len(scene.truth) for scene in (left, right, alone)]
    assert [(row["bunch"], row["compactness_type"]) for row in bunches] == [("1", "1"), ("2", "3"), ("1", "2")]
    assert [row["compactness_type"] for row in rows(run.folder / "images.csv")] == ["", "2"]
    assert [row["bunch"] for row in rows(run.folder / "objects.csv")].count("2") == visible[1]
    assert float(bunches[0]["bunch_length_px"]) == pytest.approx(np.ptp(left.truth.boxes[:, 1::2]), rel=0.1)
    assert (run.folder / "gaps/both.jpg").exists()

    sheet = "image,bunch,true_count\nboth.jpg,1,{}\nboth.jpg,2,{}\none.jpg,,{}".format(*(2 * n for n in visible))
    (tmp_path / "true.csv").write_text(sheet)
    fitted = wgmg_yolo.calibrate_count(run.folder, tmp_path / "true.csv", tmp_path / "mine.yaml")
    assert (fitted.ratio, fitted.error) == (2, 0)
    again = wgmg_yolo.regrade(run.folder, profile=load_profile(tmp_path / "mine.yaml"))
    assert again.photos[1].columns["estimated_berries"] == 2 * visible[2]

import json
from dataclasses import replace

import numpy as np
import pytest

import wgmg_yolo
from tests.drawing import RedThings, disc_grid, paint
from tests.running import run
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.metrics.audit import count_error, draw_regions, true_shares

TRUE, CENTRES = disc_grid((900, 1200), 48, 36, 18)
STALE = np.random.default_rng(0).random(len(TRUE)) < 0.3


class Careless(RedThings):
    """Misses a fifth of the berries, and calls all the others normal."""

    names = ("normal", "Stale one")

    def segment(self, image):
        return Segmentation.of(replace(TRUE)[np.random.default_rng(1).random(len(TRUE)) > 0.2])


@pytest.fixture
def drawn(tmp_path):
    write_jpeg(tmp_path / "a.jpg", paint(TRUE))
    wgmg_yolo.inspect(tmp_path / "a.jpg", tmp_path / "run", model=Careless())
    assert "Open the 20 pictures" in run("wgmg", "audit", "run", "--regions", 20, "--seed", 1, cwd=tmp_path)
    return tmp_path / "run/audit"


def test_the_answers_reveal_the_missed_and_the_misclassed(drawn, tmp_path):
    assert len(list(drawn.glob("region-*.jpg"))) == 20
    assert wgmg_yolo.audit(tmp_path / "run").result is None
    lines = ["Region;Normal;Stale one"]
    for number, region in enumerate(json.loads((drawn / "regions.json").read_bytes())["regions"], 1):
        inside = ((region["box"][:2] <= CENTRES) & (region["box"][2:] > CENTRES)).all(1)
        lines.append(f"{number};{(inside & ~STALE).sum()};{(inside & STALE).sum() or ''}")
    (drawn / "answers.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert "Count error: -" in run("wgmg", "audit", "run", cwd=tmp_path)
    result = json.loads((drawn / "audit.json").read_bytes())
    error, stale = result["count_error"], result["classes"]["Stale one"]["true_share"]
    assert -0.3 < error["low"] < result["count"] / len(TRUE) - 1 < error["high"] < -0.1
    assert 0.15 < stale["low"] < STALE.mean() < stale["high"] < 0.45
    write_jpeg(tmp_path / "a.jpg", paint(TRUE)[::-1])
    assert "have changed" in run("wgmg", "audit", "run", cwd=tmp_path, expect=2)


@pytest.mark.parametrize(
    ("rows", "message"),
    [("1,4,0\n", "region 2 has no answer"), ("1,4.5,0\n", "not a whole number"), ("1,4,0\n1,5,0\n", "one row")],
)
def test_unusable_answers_are_refused_and_kept(drawn, tmp_path, rows, message):
    (drawn / "answers.csv").write_text("region,normal,stale one\n" + rows)
    with pytest.raises(UsageError, match=message):
        wgmg_yolo.audit(tmp_path / "run")
    assert (drawn / "answers.csv").read_text().endswith(rows)


@pytest.mark.parametrize("miss_rate", [0.0, 0.004, 0.02, 0.15])
def test_intervals_cover_the_true_error(miss_rate):
    random, covered, widths = np.random.default_rng(0), np.zeros(2), []
    for _ in range(400):
        true = random.poisson((18, 2), (150, 2)) * (random.random((150, 1)) < 0.7)
        found = true - random.binomial(true, (miss_rate * random.exponential(1, (150, 1)) * (1, 2)).clip(0, 1))
        picked, chances = draw_regions(found.sum(1), 12, random)
        assert len(set(picked)) == 12
        _, error = count_error(found.sum(), found[picked].sum(1), true[picked].sum(1), chances)
        share = true_shares(found.sum(0), found[picked], true[picked], chances)[1]
        covered += (
            error.low <= found.sum() / true.sum() - 1 <= error.high,
            share.low <= true[:, 1].sum() / true.sum() <= share.high,
        )
        widths.append(error.high - error.low)
    assert (covered / 400 > 0.9).all()
    assert np.median(widths) < 0.06 + 2 * miss_rate


def test_counting_every_region_leaves_no_doubt():
    picked, chances = draw_regions(np.array([50.0, 1, 1]), 12, np.random.default_rng(0))
    total, _ = count_error(9, np.array([3, 3, 3]), np.array([4, 3, 3]), chances)
    assert (sorted(picked), total) == ([0, 1, 2], pytest.approx((10, 10, 10)))

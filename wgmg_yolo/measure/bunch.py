"""Grape bunches: which berries belong together, and the holes and gaps among them (WGMG-Net, section 3.4)."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
import scipy

from wgmg_yolo.core.instances import Instances, Patch

_LEAST_BERRIES = 5
_LINK = 2.2  # berry diameters between centres, up to which two berries are of one bunch
_WORKING_SIZE = 40.0  # px across a berry


@dataclass(frozen=True)
class Bunch:
    members: np.ndarray  # indices of its berries
    body: Patch  # the berries together
    holes: list[tuple[np.ndarray, int]]  # each hole's outline in the photo, and the berries that it would hold
    fill: float  # berry area over the convex hull's
    gap_ratio: float  # the share of the close outline that is not berry
    mean_gap: float  # px: the mean width of the gaps
    gap_map: np.ndarray  # uint8, reduced: the local gap share over `body.box`, 0 outside the close outline

    @property
    def missing(self) -> int:
        return sum(berries for _, berries in self.holes)


def berry_diameter(berries: Instances) -> float:
    """Of a berry in full view. Half-hidden ones would pull a plain median down, so it is that of the larger ones."""
    return float(np.quantile(berries.diameters, 0.7))


def find_bunches(berries: Instances, hole_px: float | None = None) -> list[Bunch]:
    """From left to right. With `hole_px`, holes follow the paper's fixed rule rather than the berries' size."""
    if len(berries) < _LEAST_BERRIES:
        return []
    first, second = (
        scipy.spatial.KDTree(berries.box_centres).query_pairs(_LINK * berry_diameter(berries), output_type="ndarray").T
    )
    links = scipy.sparse.coo_array((np.ones(len(first)), (first, second)), shape=(len(berries),) * 2)
    group = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    groups = [np.flatnonzero(group == number) for number in np.flatnonzero(np.bincount(group) >= _LEAST_BERRIES)]
    groups.sort(key=lambda members: berries.box_centres[members, 0].mean())
    return [_measure(berries[members], members, hole_px) for members in groups]


def _measure(berries: Instances, members: np.ndarray, hole_px: float | None) -> Bunch:
    x, y = berries.boxes[:, :2].min(0).tolist()
    body = Patch(x, y, berries.cropped((x, y, *berries.boxes[:, 2:].max(0).tolist())).union())
    scale, margin = _WORKING_SIZE / berry_diameter(berries), round(1.2 * _WORKING_SIZE)
    small = cv2.resize(255 * body.mask.view(np.uint8), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) > 127
    solid = np.pad(small, margin)

    # A hole is where a ball half a berry wide can lie but cannot roll out. So the crevices between touching
    # berries are no holes, and neighbours that all but touch still wall one in. The fixed rule keeps the corners.
    ball = (0.1 if hole_px else 0.25) * _WORKING_SIZE
    regions = cv2.connectedComponents((_distance_to(solid) > ball).view(np.uint8))[1]
    enclosed = _distance_to((regions > 0) & (regions != regions[0, 0])) <= ball
    holes = []
    for ring in cv2.findContours(enclosed.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        area = np.count_nonzero(enclosed & cv2.fillPoly(np.zeros(solid.shape, np.uint8), [ring], 1).view(bool))
        if hole_px:
            holds = int(area / (scale * hole_px) ** 2) * (min(cv2.boundingRect(ring)[2:]) > scale * hole_px)
        else:
            holds = round(area / (np.pi / 4 * _WORKING_SIZE**2))
        if holds:
            holes.append(((ring[:, 0] + 0.5 - margin) / scale + (x, y), holds))

    # The outline that a ball two berries wide would roll along. Unlike the hull, it follows a wing.
    outline = _closed(solid, _WORKING_SIZE) | enclosed
    gaps = outline & ~solid
    depth = _distance_to(~gaps)
    middles = gaps & (depth == cv2.dilate(depth, np.ones((3, 3), np.uint8)))
    nearby_gaps, nearby = (cv2.GaussianBlur(m.astype(np.float32), (0, 0), _WORKING_SIZE / 2) for m in (gaps, outline))
    gap_map = (255 * outline * nearby_gaps / nearby.clip(1e-3))[margin:-margin, margin:-margin].astype(np.uint8)
    hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(solid.view(np.uint8))))
    mean_gap = float((2 * depth[middles] - 1).mean() / scale) if middles.any() else 0.0
    return Bunch(members, body, holes, min(1.0, solid.sum() / hull), gaps.sum() / outline.sum(), mean_gap, gap_map)


def _distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def _closed(mask: np.ndarray, radius: float) -> np.ndarray:
    """With everything filled in that a disc of that radius cannot reach."""
    return (_distance_to(_distance_to(mask) > radius) > radius) | mask

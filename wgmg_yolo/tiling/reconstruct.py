"""The tile reconstructor: the objects of many tiles become each object of the photo, once.

SAM and the trained networks share it. Every decision is made on masks, because slender neighbours have
overlapping boxes. Only objects whose boxes touch are compared, so time grows with the number of objects.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from wgmg_yolo.core.instances import Box, Instances, Patch, intersect
from wgmg_yolo.core.overlap import one_to_one, overlaps, survivors, touching_boxes

SAME_OBJECT = 0.6
"""Two masks are one object when they share more than this much of the smaller."""
FRAGMENTS_AGREE = 0.5
"""Fragments join when they share this much of the smaller one's view of the seam."""


@dataclass(frozen=True)
class Reconstruction:
    objects: Instances
    received: int  # masks from all tiles
    joined: int  # objects put together from fragments

    @property
    def suppression_rate(self) -> float:
        """The share of the tiles' masks that did not become an object of their own."""
        return 1 - len(self.objects) / self.received if self.received else 0.0


def reconstruct(
    tiles: Sequence[tuple[Box, Instances]], reach: float = 1.0, smallest: float = 0.0, veto: int | None = None
) -> Reconstruction:
    """Merge each tile's objects, given in photo coordinates. Tiles may overlap or only abut.

    Args:
        reach: a mask that comes within this many pixels of a seam may be cut by it.
        smallest: the least area in pixels, applied after joining so that no sliver of an object is lost.
        veto: a class that wins when any fragment has it ("one stale fragment makes the berry stale").
            Otherwise all views of an object vote, by area and score.
    """
    pieces = Instances.concatenate([found for _, found in tiles])
    homes = np.repeat(np.array([box for box, _ in tiles]), [len(found) for _, found in tiles], axis=0)
    clearance = _seam_clearance(pieces, homes)
    cut = clearance <= reach

    # A view from near a seam had less context, and may stop short without touching it.
    priority = pieces.scores - 0.3 * np.clip(1 - 4 * clearance / pieces.diameters, 0, 1)
    priority += cut * 0.1 * np.log(pieces.areas / pieces.areas.max(initial=1)).clip(-6)  # Slivers yield.
    pairs = overlaps(pieces, least=SAME_OBJECT / 2)
    same_tile = (homes[pairs.first] == homes[pairs.second]).all(1)
    # A sliver at a seam is drawn loosely, so half the usual share ties it to another tile's whole view.
    rivals = ~same_tile & (cut[pairs.first] != cut[pairs.second])
    rivals |= (pairs.of_smaller > SAME_OBJECT) & (same_tile | ~(cut[pairs.first] & cut[pairs.second]))
    # A fragment yields to a whole view, unless it is far larger and as sure: then the "whole" one is only a part of it.
    stands = ~cut
    for fragment, whole in ((pairs.first, pairs.second), (pairs.second, pairs.first)):
        part = ~same_tile & cut[fragment] & ~cut[whole] & (pieces.areas[fragment] > 2 * pieces.areas[whole])
        stands[whole[part & (pieces.scores[fragment] >= pieces.scores[whole])]] = False
    owner = survivors(priority + 2 * stands + cut, pairs.first[rivals], pairs.second[rivals])

    kept = owner == np.arange(len(pieces))
    group = _join_fragments(pieces, homes, np.flatnonzero(kept & cut), reach)
    objects, member_of = _unite(pieces, np.flatnonzero(kept), group)
    sizes = np.bincount(member_of[kept], minlength=len(objects))

    # Joined objects may repeat each other, or a fragment that found no partner.
    from_seams = np.unique(member_of[kept & cut])
    again = overlaps(objects[from_seams], least=SAME_OBJECT)
    final = survivors(objects.areas, from_seams[again.first], from_seams[again.second])
    objects = objects.with_classes(_fuse_classes(pieces, final[member_of[owner]], len(objects), cut, veto))
    stays = (final == np.arange(len(objects))) & (objects.areas >= smallest)
    return Reconstruction(objects[stays], len(pieces), int((sizes[stays] > 1).sum()))


def _seam_clearance(pieces: Instances, homes: np.ndarray) -> np.ndarray:
    """Pixels from each mask to its tile's nearest side. The photo's own edges are not seams."""
    height, width = pieces.frame
    gaps = (pieces.boxes - homes) * (1, 1, -1, -1)
    return np.where(homes == (0, 0, width, height), np.inf, gaps).min(1)


def _join_fragments(pieces: Instances, homes: np.ndarray, fragments: np.ndarray, reach: float) -> np.ndarray:
    """A group number for every piece; the fragments of one object share theirs."""
    depth = int(np.ceil(reach)) + 1
    grown = pieces.boxes[fragments] + (-depth, -depth, depth, depth)
    first, second = fragments[touching_boxes(grown, grown)]
    tile = np.unique(homes, axis=0, return_inverse=True)[1].ravel()
    across = tile[first] < tile[second]
    first, second = first[across], second[across]
    agreement = np.array(
        [
            _agreement(pieces.patch(i), pieces.patch(j), tuple(homes[i].tolist()), tuple(homes[j].tolist()), depth)
            for i, j in zip(first.tolist(), second.tolist(), strict=True)
        ]
    )
    good = agreement > 0
    if not good.any():
        return np.arange(len(pieces))
    first, second = first[good], second[good]
    # At most one partner in each other tile, so that two touching objects cannot chain into one.
    chosen = one_to_one(first * len(homes) + tile[second], second * len(homes) + tile[first], agreement[good])
    links = scipy.sparse.coo_array((np.ones(len(chosen)), (first[chosen], second[chosen])), shape=(len(pieces),) * 2)
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1]


def _agreement(a: Patch, b: Patch, tile_a: Box, tile_b: Box, depth: int) -> float:
    """IoU of two fragments' views of their seam, or 0 when they are different objects."""
    x0, y0, x1, y1 = intersect(tile_a, tile_b)
    around = (min(a.x, b.x), min(a.y, b.y), max(a.box[2], b.box[2]), max(a.box[3], b.box[3]))
    narrow_x, narrow_y = x1 - x0 < depth, y1 - y0 < depth
    if narrow_x and narrow_y:  # Tiles that meet at a corner join through their neighbours.
        return 0.0
    pad_x, pad_y = depth * narrow_x, depth * narrow_y
    seam = intersect((x0 - pad_x, y0 - pad_y, x1 + pad_x, y1 + pad_y), around)
    if seam[0] >= seam[2] or seam[1] >= seam[3]:
        return 0.0
    views = [a.within(seam), b.within(seam)]
    if narrow_x or narrow_y:  # No pixel is seen twice: compare the stretches of seam that each one reaches.
        views = [view.max(axis=1 if narrow_x else 0) for view in views]
    shared = np.count_nonzero(views[0] & views[1])
    if shared <= FRAGMENTS_AGREE * min(map(np.count_nonzero, views)):
        return 0.0
    return float(shared / np.count_nonzero(views[0] | views[1]))


def _unite(pieces: Instances, kept: np.ndarray, group: np.ndarray) -> tuple[Instances, np.ndarray]:
    """One object for each group of kept pieces, and the index of each kept piece's object."""
    _, firsts, numbers = np.unique(group[kept], return_index=True, return_inverse=True)
    member_of = np.zeros(len(pieces), int)
    member_of[kept] = numbers
    boxes, masks = pieces.boxes[kept[firsts]], [pieces.masks[index] for index in kept[firsts].tolist()]
    later = np.delete(kept, firsts)  # Most groups have only a first piece.
    for index, number in zip(later.tolist(), member_of[later].tolist(), strict=True):
        x, y = boxes[number, :2].tolist()
        joined = Patch.union([Patch(x, y, masks[number]), pieces.patch(index)])
        boxes[number], masks[number] = joined.box, joined.mask
    areas = pieces.areas[kept]
    scores = np.bincount(numbers, pieces.scores[kept] * areas) / np.bincount(numbers, areas)
    return Instances(pieces.frame, boxes, masks, scores.clip(0, 1).astype("f4"), 0 * firsts.astype("i4")), member_of


def _fuse_classes(
    pieces: Instances, object_of: np.ndarray, count: int, cut: np.ndarray, veto: int | None
) -> np.ndarray:
    votes = np.zeros((count, pieces.classes.max(initial=0) + 1))
    np.add.at(votes, (object_of, pieces.classes), pieces.areas * (pieces.scores + 1e-6))
    classes = votes.argmax(1).astype(np.int32)
    if veto is not None:
        classes[object_of[cut & (pieces.classes == veto)]] = veto
    return classes

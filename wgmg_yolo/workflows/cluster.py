"""`--ray`: other machines make the photos' records and pictures, and the run then finds them already done."""

from __future__ import annotations

import os
import tempfile
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pseudolabel import Point
from wgmg_yolo.appearance.grader import Grader
from wgmg_yolo.core.errors import PhotoError, UsageError, WgmgError
from wgmg_yolo.core.files import atomic
from wgmg_yolo.core.sources import PathLike, Photo, walk
from wgmg_yolo.defects.model import DefectModel
from wgmg_yolo.engine.network import choose_device
from wgmg_yolo.grading.assess import Assessor
from wgmg_yolo.workflows.photos import Job
from wgmg_yolo.workflows.segmenters import Model, segmenter_for

_MOST_CORES = 4  # for one photo: beyond that, more photos at a time is the better use
_RETRIES = 3  # of a photo whose worker died

Files = dict[str, bytes]
"""By relative path. Everything travels this way, so the machines need no shared disk."""


@dataclass(frozen=True)
class Cluster:
    """An address, and what its workers need to make the same segmenter."""

    address: str
    model: Model
    sam: PathLike | None
    object_size: float | None
    examples: Sequence[Point]
    device: str

    def __post_init__(self) -> None:
        if not (self.model is None or isinstance(self.model, str | os.PathLike)):
            raise UsageError("a loaded segmenter cannot be sent to a cluster; name the model's file")

    def ahead_of(self, job: Job, photos: Sequence[tuple[Photo, str]]) -> Iterator[tuple[Photo, str]]:
        """Yields each photo and its picture's name once its files are in the job's folder."""
        ray, started_here = _connect(self.address)
        try:
            cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
            each = max(1, min(_MOST_CORES, max(cores) // 2 if len(cores) == 1 else min(filter(None, cores), default=1)))
            task = ray.remote(num_cpus=each, num_gpus=int(self.device.startswith("cuda")), max_retries=_RETRIES)(_work)
            order = ray.put(_Order.of(self, job, photos[0][0]))
            running: deque[tuple[Photo, str, Any]] = deque()
            for index, (photo, picture) in enumerate(photos, 1):
                parcel = _parcel(job, photo)
                running.append((photo, picture, parcel and task.remote(order, parcel, picture)))
                while len(running) > (2 + 2 * sum(cores) // each) * (index < len(photos)):
                    done, its_picture, pending = running.popleft()
                    try:
                        _unpack(ray.get(pending) if pending else {}, Path(str(job.folder)))
                    except ray.exceptions.RayError as error:
                        raise WgmgError(f"the cluster failed on {done.name}; what is done is kept: {error}") from error
                    yield done, its_picture
        finally:
            if started_here:
                ray.shutdown()


def _connect(address: str) -> tuple[Any, bool]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise UsageError("--ray needs Ray: pip install ray") from None
    if ray.is_initialized():
        return ray, False
    try:
        ray.init(address, log_to_driver=False, logging_level="error", include_dashboard=False)
    except (ConnectionError, ValueError) as error:
        raise WgmgError(f"cannot reach a Ray cluster at {address}: {error}") from error
    return ray, True


def _parcel(job: Job, photo: Photo) -> Photo | tuple[str, Files] | None:
    """None for a photo that needs no worker: one that is done, or whose error the run will report."""
    try:
        if job.has_masks(photo):
            return None
        return (photo.name, _packed(photo.content)) if isinstance(photo.content, Path) else photo
    except (PhotoError, OSError):
        return None


@dataclass(frozen=True)
class _Order:
    """A job without its networks, and the files to open them from. It is known by its key alone."""

    key: str
    cluster: Cluster = field(compare=False)
    job: Job = field(compare=False)
    files: dict[str, Files] = field(compare=False)
    first: Photo = field(compare=False)

    @classmethod
    def of(cls, cluster: Cluster, job: Job, first: Photo) -> _Order:
        profile = job.assessor.profile
        named = {"model": cluster.model, "sam": cluster.sam, "grader": profile.grader, "defects": profile.defects}
        paths = {role: Path(str(name)).expanduser() for role, name in named.items() if name}
        bare = replace(job, segmenter=None, assessor=Assessor(profile, job.assessor.ruler), cluster=None)  # type: ignore[arg-type]
        shown = Photo(first.name, first.read() if cluster.examples else Path())
        return cls(
            uuid.uuid4().hex,
            cluster,
            bare,
            {role: _packed(path) for role, path in paths.items() if path.exists()},
            shown,
        )


def _packed(path: Path) -> Files:
    return {
        file.relative_to(path.parent).as_posix(): file.read_bytes()
        for file in (walk(path) if path.is_dir() else [path])
    }


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        with atomic(folder / name) as draft:
            draft.write_bytes(content)


@lru_cache(1)
def _opened(order: _Order) -> Job:
    """Once in each worker."""
    cluster, device = order.cluster, choose_device("cuda" if order.cluster.device.startswith("cuda") else "cpu")
    with tempfile.TemporaryDirectory() as scratch:
        paths = {}
        for role, files in order.files.items():
            _unpack(files, Path(scratch, role))
            paths[role] = next(Path(scratch, role).iterdir())
        sam, close_ups = paths.get("sam", cluster.sam), order.job.assessor.profile.close_ups
        segmenter = segmenter_for(
            order.first, paths.get("model"), cluster.object_size, cluster.examples, device, sam, close_ups
        )
        grader = Grader(paths["grader"], device) if "grader" in paths else None
        finder = DefectModel.load(paths["defects"], device) if "defects" in paths else None
    return replace(order.job, segmenter=segmenter, assessor=replace(order.job.assessor, grader=grader, finder=finder))


def _work(order: _Order, parcel: Photo | tuple[str, Files], picture: str) -> Files:
    with tempfile.TemporaryDirectory() as scratch:
        if not isinstance(parcel, Photo):
            _unpack(parcel[1], Path(scratch, "in"))
            parcel = Photo(parcel[0], next(Path(scratch, "in").iterdir()))
        out = Path(scratch, "out")
        replace(_opened(order), folder=out).result(parcel, picture)
        return {file.relative_to(out).as_posix(): file.read_bytes() for file in out.rglob("*") if file.is_file()}

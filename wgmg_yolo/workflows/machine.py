"""`wgmg doctor` and `wgmg fetch`: what this machine has, and getting it ready to work offline."""

from __future__ import annotations

import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from wgmg_yolo import __version__
from wgmg_yolo.core import hub
from wgmg_yolo.core.cores import core_count
from wgmg_yolo.core.files import atomic, cache_folder
from wgmg_yolo.core.sources import PathLike

MODELS = {
    "facebook/sam2.1-hiera-tiny": "finding objects with no labels",
    "facebook/dinov2-small": "telling produce from other things",
    "timm/mobilenetv4_conv_small.e2400_r224_in1k": "learning from field photos",
    "timm/resnet50.a1_in1k": "`wgmg grader train`",
    "timm/resnet18.a1_in1k": "`wgmg defects train`",
}
"""Those that the default settings use."""
_EXTRAS = {"ray": ("ray", "--ray"), "onnx": ("export", "`yolo export format=onnx`")}
_REINSTALL = "install WGMG-YOLO again in a new virtual environment"
# Each runs in a process of its own, since a library that does not suit the machine may crash rather than raise.
_PROBES = {
    "opencv-python": "import cv2; cv2.mcc, cv2.aruco",
    "openvino": "from wgmg_yolo.engine.openvino_network import describe_cpu; print(describe_cpu())",
    "torch": "import torchvision, wgmg_yolo.engine.torch_network as t; t.torch.jit.trace; print(t.describe_gpus())",
    "transformers": "from transformers import Sam2Model",
    "ultralytics": "import wgmg_yolo.yolo.private, ultralytics; print(hasattr(ultralytics.YOLO.__init__, 'wgmg'))",
}


class Finding(NamedTuple):
    topic: str
    status: Literal["ok", "absent", "fault"]  # What is absent is not needed for every job.
    found: str
    advice: str = ""


def doctor() -> list[Finding]:
    """Versions, devices and cached models, with what to do about anything that is missing. It uses no network."""
    system = f"{platform.python_version()} on {platform.system()} {platform.machine()}, {core_count()} cores"
    findings = [Finding("wgmg-yolo", "ok", __version__), Finding("python", "ok", system), *_libraries()]
    for package, (extra, use) in _EXTRAS.items():
        version, advice = _version(package), f'for {use}, run `pip install ".[{extra}]"` in the source folder'
        findings.append(Finding(package, "ok", version) if version else Finding(package, "absent", "", advice))
    for name, use in MODELS.items():
        folder, advice = hub.stored(name), f"it is downloaded for {use}, or now by `wgmg fetch`"
        findings.append(Finding(name, "ok", _megabytes(folder)) if folder else Finding(name, "absent", "", advice))
    return [*findings, _cache()]


def fetch(out: PathLike | None = None, others: Sequence[str] = ()) -> dict[str, Path]:
    """Download the default models, and `others` by their hub names. Returns each one's folder.

    With `out` they are also copied there, for another machine whose `WGMG_MODELS` names a copy of that folder.
    """
    folders = {}
    for name in [*MODELS, *others]:
        folders[name] = source = hub.stored(name) or hub.fetch(name)
        if out is not None:
            folders[name] = Path(out).expanduser() / name
            for file in hub.FILES:  # The weights come last, and mark the model as whole.
                if not (folders[name] / file).exists():
                    with atomic(folders[name] / file) as draft:
                        shutil.copyfile(source / file, draft)
    return folders


def _libraries() -> Iterator[Finding]:
    for package, code in _PROBES.items():
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, errors="replace")
        version, said = _version(package) or "not installed", done.stdout.strip()
        if done.returncode:
            cause = (done.stderr.strip() or f"it crashed with status {done.returncode}").splitlines()[-1]
            system = "libGL" in cause or "libg" in cause
            advice = "install the system packages libgl1 and libglib2.0-0" if system else _REINSTALL
            yield Finding(package, "fault", f"{version}: {cause}", advice)
            continue
        yield Finding(package, "ok", version)
        if package == "openvino":
            yield Finding("cpu", "ok", said)
        elif package == "torch":
            unused = "there is an NVIDIA driver; to use its card, install PyTorch's CUDA build from pytorch.org"
            yield Finding(
                "gpu", "ok" if said else "absent", said, unused * bool(not said and shutil.which("nvidia-smi"))
            )
        elif package == "ultralytics":
            advice = "" if said == "True" else f"unset WGMG_HOOK, or {_REINSTALL}"
            yield Finding("yolo command", "fault" if advice else "ok", "finds wgmg-*.yaml" * (not advice), advice)


def _cache() -> Finding:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return Finding("cache", "fault", f"{folder}: {error.strerror}", "set WGMG_CACHE to a folder that you can write")
    free = shutil.disk_usage(folder).free / 1e9
    advice = "preparing the models takes about 1 GB; free some space, or set WGMG_CACHE" * (free < 1)
    return Finding("cache", "fault" if advice else "ok", f"{folder}: {_megabytes(folder)}, {free:.0f} GB free", advice)


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _megabytes(folder: Path) -> str:
    return f"{sum(path.stat().st_size for path in folder.rglob('*') if path.is_file()) / 1e6:,.0f} MB"

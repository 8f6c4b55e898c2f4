"""The models and profiles that a request may name: those in the station's own folder, and the shipped profiles."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import config_folder, file_digest, plain_file_name
from wgmg_yolo.core.segmenter import Segmenter
from wgmg_yolo.grading.assess import Assessor
from wgmg_yolo.grading.profile import Profile, load_profile
from wgmg_yolo.measure.scale import Ruler
from wgmg_yolo.station.database import Database
from wgmg_yolo.station.requests import SAM, Refusal, Settings
from wgmg_yolo.workflows.inspect import open_assessor
from wgmg_yolo.workflows.segmenters import load_segmenter

_SUFFIXES = {"model": (".pt", ".onnx"), "grader": (".grader",), "defects": (".defects",), "profile": (".yaml",)}


class Shelf:
    def __init__(self, root: Path, database: Database, device: str) -> None:
        self.models, self.profiles, self._database, self.device = root / "models", root / "profiles", database, device
        # Loaded networks are kept for the next photo, but only a few, so that memory stays flat.
        self._segmenters, self._assessors = lru_cache(2)(self._segmenter), lru_cache(4)(self._assessor)
        for folder in (self.models, self.profiles):
            folder.mkdir(exist_ok=True)

    def files(self, kind: str) -> dict[str, Path | None]:
        folders = [config_folder() / "profiles", self.profiles] if kind == "profile" else [self.models]
        paths = [path for folder in folders for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
        named = {
            path.stem if kind == "profile" else path.name: path for path in paths if path.suffix in _SUFFIXES[kind]
        }
        return {**dict.fromkeys({"model": [SAM], "profile": ["default"]}.get(kind, [])), **named}

    def file(self, kind: str, name: str | None) -> Path | None:
        files = self.files(kind)
        if name is not None and name not in files:
            raise Refusal(400, f"the station has no {kind} named {name!r}; it has {', '.join(files) or 'none'}")
        return files[name] if name else None

    def add(self, paths: Sequence[Path]) -> None:
        """From the command line only. A file never replaces another, which earlier results may rest on."""
        for path in paths:
            if not path.is_file() or path.suffix not in (known := sum(_SUFFIXES.values(), ())):
                raise UsageError(f"{path} is not a file that ends in {', '.join(known)}")
            stem = path.absolute().parent.name if path.stem == "model" else path.stem  # as `wgmg learn` names them all
            target = (
                self.profiles if path.suffix == ".yaml" else self.models
            ) / f"{plain_file_name(stem)}{path.suffix}"
            new = target.with_name(f".new{path.suffix}")
            if path.suffix == ".yaml":  # Saved anew, so that the models that it names keep their whole paths.
                load_profile(path).save(new)
            else:
                shutil.copyfile(path, new)
            if target.exists() and file_digest(target) != file_digest(new):
                target = target.with_stem(f"{target.stem}-{file_digest(new)[:8]}")
            new.replace(target)

    def history(self, profile: str) -> list[str]:
        """The models that were chosen for a profile, the current one last."""
        chosen = self._database("SELECT model FROM choices WHERE profile = ? ORDER BY id", profile)
        return [SAM, *(row["model"] for row in chosen)]

    def choose(self, profile: str, model: str | None) -> None:
        self.file("profile", profile)
        self.file("model", model)
        if model is None:
            self._database("DELETE FROM choices WHERE id = (SELECT max(id) FROM choices WHERE profile = ?)", profile)
        elif model != self.history(profile)[-1]:
            self._database("INSERT INTO choices (profile, model) VALUES (?, ?)", profile, model)

    def resolved(self, settings: Settings) -> dict[str, Any]:
        """The settings with the model filled in, once every name and the scale are checked."""
        given = settings.model_dump(include=set(Settings.model_fields))
        given["model"] = settings.model or self.history(settings.profile)[-1]
        for kind in _SUFFIXES:
            self.file(kind, given[kind])
        _ruler(given)
        return given

    def profile(self, settings: dict[str, Any]) -> Profile:
        learned = {kind: self.file(kind, settings[kind]) for kind in ("grader", "defects")}
        return load_profile(self.file("profile", settings["profile"])).with_models(Path(), **learned)

    def segmenter(self, settings: dict[str, Any], profile: Profile) -> Segmenter:
        path = self.file("model", settings["model"])
        return self._segmenters(path, path and path.stat().st_mtime_ns, settings["object_size"], profile.close_ups)

    def assessor(self, settings: dict[str, Any], profile: Profile) -> Assessor:
        return self._assessors(profile.model_dump_json(), _ruler(settings))

    def _segmenter(self, path: Path | None, _changed: object, object_size: float | None, close_ups: bool) -> Segmenter:
        return load_segmenter(path, object_size=object_size, close_ups=close_ups, device=self.device)

    def _assessor(self, profile: str, ruler: Ruler) -> Assessor:
        return open_assessor(Profile.model_validate_json(profile), ruler, device=self.device)


def _ruler(settings: dict[str, Any]) -> Ruler:
    return Ruler(settings["mm_per_px"], settings["marker_mm"], settings["coin_mm"])

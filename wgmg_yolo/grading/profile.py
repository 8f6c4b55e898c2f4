"""A crop as a YAML profile: what to measure, colour references, grade rules and lot limits."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from wgmg_yolo.core.documents import read_yaml
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import atomic, config_folder
from wgmg_yolo.core.sources import PathLike
from wgmg_yolo.formats.sheet import plain

FORMAT_VERSION = 1
SIZE_SHARES = ("undersized", "broken")
_PHOTO_COLUMNS = (
    "count",
    "clumps",
    "foreign_count",
    *(f"{size}_median_{unit}" for size in ("length", "width") for unit in ("px", "mm")),
)
_BUNCH_COLUMNS = (
    "berry_count", "estimated_berries", "holes", "missing_berries", "compactness_type", "fill", "gap_ratio",
    *(f"{size}_{unit}" for size in ("mean_gap", "bunch_length", "bunch_width") for unit in ("px", "mm")),
)  # fmt: skip

_OBJECT_COLUMNS = (
    "diameter_mm", "diameter_px", "defect_share", "hue_spread", "lopsidedness", "area_px", "area_mm2", "aspect",
    "circularity", "solidity", "lab_l", "lab_a", "lab_b",
    *(f"{size}_{unit}" for size in ("length", "width") for unit in ("px", "mm")),
)  # fmt: skip
_TAKEN = {*SIZE_SHARES, "whole", "foreign", "berry"}  # each starts the name of another column

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Level = Annotated[float, Field(ge=0, le=255)]


def class_column(name: str) -> str:
    """How a model's class starts its columns' names: `Semi Mature` gives `semi_mature_share`."""
    return f"class_{plain(name)}" if plain(name) in _TAKEN else plain(name) or name


def grade_column(name: str) -> str:
    """The same for an object's grade: `A` gives `grade_a_share`, and `A+` gives `grade_a_plus_share`."""
    return "grade_" + plain(re.sub(r"-$", " minus", name.replace("+", " plus ")))


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Size(_Section):
    undersized_below: Share = 0.6  # of the photo's median area
    undersized_below_mm: Positive | None = None  # a width, as a sieve would judge; takes the place of the above


class Features(_Section):
    """The goji paper's five, in this order."""

    hue: float  # OpenCV's 0 to 180
    value: float
    red: float
    contrast: float  # (R - G) / (R + G)
    brightness: float


class Reference(_Section):
    mean: Features
    spread: Features  # between single objects of the class

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if min(dict(self.spread).values()) <= 0:
            raise ValueError("spreads must be positive")
        return self


class Colour(_Section):
    classes: Annotated[dict[str, Reference], Field(min_length=2)]  # The first is the sound one.
    weights: Features = Features(hue=0.5, value=3.5, red=3.5, contrast=2, brightness=2)
    threshold: float = 2.5  # the similarity that the first class needs
    background: tuple[Level, Level, Level] | None = None  # the tray's sRGB in the calibration photos
    card_corrected: bool = False  # whether a colour card corrected those photos

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if min(dict(self.weights).values()) < 0 or not any(dict(self.weights).values()):
            raise ValueError("weights cannot be negative, nor all zero")
        if taken := _TAKEN & set(self.classes):
            raise ValueError(f"the class name {min(taken)!r} would clash with another column")
        return self


class BunchRules(_Section):
    hole_px: Positive | None = None  # the paper's fixed rule, which is 50
    loose_gap_ratio: Share = 0.2  # from here a bunch is at least type 2, even with no holes
    very_loose_gap_ratio: Share = 0.3  # and from here type 3
    doubtful_fill: Share = 0.7  # under which type 1 needs a look
    berries_per_visible: Positive | None = None  # fitted by `wgmg calibrate-count`


class Bounds(_Section):
    min: float | None = None
    max: float | None = None


class Grade(_Section):
    name: str
    when: dict[str, Bounds] = {}


class Profile(_Section):
    format_version: int = FORMAT_VERSION
    name: str = "default"
    colour_card: bool = True  # whether to look for one
    close_ups: bool = False  # whether one fruit may fill a photo
    size: Size = Size()
    classes: list[str] = []  # that the model must have, for rules on their counts and shares
    colour: Colour | None = None
    bunch: BunchRules | None = None
    grades: list[Grade] = []  # The first whose conditions all hold is given.
    object_grades: list[Grade] = []  # The same for each object.
    grader: str | None = None  # a file, relative to the profile's own
    defects: str | None = None  # likewise
    limits: dict[str, Share] = {}  # the most of each share that a lot may have

    def unknown_column(self) -> tuple[tuple[str | int, ...], list[str]] | None:
        """Where a rule names a column that this profile does not give, and the columns that it could name."""
        kinds = [*SIZE_SHARES, *(self.colour.classes if self.colour else map(class_column, self.classes))]
        kinds += [grade_column(grade.name) for grade in self.object_grades]
        shares = [f"{kind}_share" for kind in kinds]
        columns = [
            *_PHOTO_COLUMNS,
            *shares,
            *(f"{kind}_count" for kind in kinds),
            *(_BUNCH_COLUMNS if self.bunch else ()),
        ]
        wrong: list[tuple[tuple[str | int, ...], list[str]]] = [
            (("grades", number, "when", column), columns)
            for number, grade in enumerate(self.grades)
            for column in grade.when
            if column not in columns
        ]
        wrong += [
            (("object_grades", number, "when", column), list(_OBJECT_COLUMNS))
            for number, grade in enumerate(self.object_grades)
            for column in grade.when
            if column not in _OBJECT_COLUMNS and not re.fullmatch(r"defect_\w+_share", column)
        ]
        wrong += [(("limits", column), shares) for column in self.limits if column not in shares]
        # A grader's own grades are known only once it is opened.
        wrong = [one for one in wrong if self.object_grades or not str(one[0][-1]).startswith("grade_")]
        return wrong[0] if wrong else None

    def with_models(self, folder: Path, **files: PathLike | None) -> Profile:
        """With these as its `grader` or `defects`, where they are given, as whole paths from `folder`."""
        return self.model_copy(
            update={key: str((folder / Path(file).expanduser()).absolute()) for key, file in files.items() if file}
        )

    def save(self, path: Path) -> None:
        with atomic(path) as partial:
            settings = self.model_dump(mode="json", exclude_none=True)
            partial.write_text(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), encoding="utf-8")


ProfileSource = PathLike | Profile | None


def load_profile(source: ProfileSource) -> Profile:
    """A shipped profile by name, or a file. An error names the line and the key."""
    if source is None or isinstance(source, Profile):
        return source or Profile()
    shipped = {path.stem: path for path in sorted((config_folder() / "profiles").glob("*.yaml"))}
    path = shipped.get(str(source).lower(), Path(source).expanduser())
    if not path.is_file():
        raise UsageError(f"{source} is neither a profile file nor one of {', '.join(shipped)}")
    settings, tree = read_yaml(path), yaml.compose(path.read_bytes(), yaml.SafeLoader)
    if tree is None or not isinstance(settings, dict):
        raise UsageError(f"{path} holds no settings; a profile has lines like `name: goji`")
    _refuse_repeats(path, tree)
    if isinstance(version := settings.get("format_version"), int) and version > FORMAT_VERSION:
        raise UsageError(f"{path} has format {version}, from a newer WGMG-YOLO; upgrade to open it")
    try:
        profile = Profile.model_validate({"name": path.stem} | settings)
    except ValidationError as error:
        faults = [f"{_place(path, tree, fault['loc'])}: {fault['msg']}" for fault in error.errors()]
        raise UsageError("\n".join(faults).replace("Extra inputs are not permitted", "unknown key")) from None
    if unknown := profile.unknown_column():
        raise UsageError(f"{_place(path, tree, unknown[0])}: unknown column; use one of {', '.join(unknown[1])}")
    return profile.with_models(path.parent, grader=profile.grader, defects=profile.defects)


def _children(node: yaml.Node) -> list[tuple[str, yaml.Node, yaml.Node]]:
    """Each child's name, the node on whose line it starts, and its value."""
    if isinstance(node, yaml.MappingNode):
        return [(str(key.value), key, value) for key, value in node.value]
    return [(str(n), item, item) for n, item in enumerate(node.value)] if isinstance(node, yaml.SequenceNode) else []


def _place(path: Path, node: yaml.Node, keys: tuple[str | int, ...]) -> str:
    line = 0
    for key in keys:
        for name, start, value in _children(node):
            if name == str(key):
                line, node = start.start_mark.line, value
    return f"{path}, line {line + 1}, {'.'.join(map(str, keys))}"


def _refuse_repeats(path: Path, node: yaml.Node) -> None:
    """YAML would silently keep the last of two equal keys."""
    seen = set()
    for name, start, value in _children(node):
        if name in seen:
            raise UsageError(f"{path}, line {start.start_mark.line + 1}, {name}: given twice")
        seen.add(name)
        _refuse_repeats(path, value)

"""What clients may send, and its limits."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

MOST_UPLOAD_BYTES = 100 * 2**20
MOST_JSON_BYTES = 2**16
MOST_QUEUED = 64
SAM = "SAM"
"""The name, among the models, that stands for no trained model."""

Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Positive = Annotated[float, Field(gt=0, le=1e9)]
Id = Annotated[int, Field(ge=1, lt=2**63)]
Pixel = tuple[Annotated[int, Field(ge=0, le=10**6)], Annotated[int, Field(ge=0, le=10**6)]]


class Refusal(Exception):
    """A request that cannot be met, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)


class Settings(_Request):
    """Profiles and models are names from `GET /api/choices`, never paths."""

    profile: Text = "default"
    model: Text | None = Field(default=None, description="By default, the profile's current model.")
    grader: Text | None = None
    defects: Text | None = None
    object_size: Annotated[float, Field(ge=2, le=1e5)] | None = None
    mm_per_px: Positive | None = None
    marker_mm: Positive | None = None
    coin_mm: Positive | None = None


class Upload(Settings):
    name: Text = "photo"
    lot: Text = ""
    sample: Text = Field(default="", description="Photos that share it are views of one sample.")
    mass_g: Positive | None = Field(default=None, description="Of the whole sample.")
    retake_of: Id | None = Field(default=None, description="The photo that this one replaces, once it has a result.")
    key: Text | None = Field(
        default=None, description="Send the same key again, and the photo is still stored only once."
    )
    wait: bool = Field(default=False, description="Answer when the result is there, or after a minute.")


class Correction(_Request):
    """Points are x, y in the upright photo. `confirm` says that a person has looked, and settles the count's doubts."""

    kind: Literal["add", "remove", "split", "label", "confirm"]
    point: Pixel = (0, 0)
    other: Pixel = Field(default=(0, 0), description="For `split`: on the second object.")
    label: Text = Field(default="", description="For `label`: a class or a grade.")


class Search(_Request):
    text: Text = Field(default="", description="In the name, lot or sample.")
    lot: Text | None = None
    status: Literal["queued", "ok", "check", "error"] | None = None
    since: Annotated[str, Field(pattern=r"^(\d{4}-\d\d-\d\d)?$")] = Field(default="", description="A day, in UTC.")
    before: Id | None = Field(default=None, description="Only photos with a lower id, for paging.")


class Teaching(_Request):
    profile: Text = "default"
    minutes: Annotated[float, Field(ge=1, le=1440)] = 15


class Calibration(_Request):
    name: Annotated[str, Field(pattern=r"^\w[\w -]{0,59}$", description="Of the new profile.")]
    classes: Annotated[
        dict[Text, Text], Field(min_length=2, max_length=12, description="The lot that shows each class.")
    ]
    profile: Text = Field(default="default", description="From which the other settings come.")


class ModelChoice(_Request):
    profile: Text = "default"
    model: Text | None = Field(default=None, description="With none, goes back to the model before.")

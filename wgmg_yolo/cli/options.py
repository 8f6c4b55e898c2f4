"""The options that the commands share."""

from pathlib import Path
from typing import Annotated

import typer

Sources = Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Photos, or folders of them.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write. Run again to resume.")]
Model = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A checkpoint or export. With none, SAM finds the objects.")
]
ObjectSize = Annotated[
    float | None, typer.Option(metavar="PX", help="A typical object's diameter, in place of the automatic estimate.")
]
Examples = Annotated[
    list[str] | None,
    typer.Option("--example", metavar="X,Y", help="A pixel on a wanted object in the first photo. May be repeated."),
]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Profile = Annotated[
    str | None, typer.Option(metavar="NAME_OR_FILE", help="apple, goji, grape, grape-maturity, seeds, or a file.")
]
MmPerPx = Annotated[float | None, typer.Option(metavar="X", help="The scale, where the camera is fixed.")]
MarkerMm = Annotated[float | None, typer.Option(metavar="MM", help="Scale from ArUco markers with this side.")]
CoinMm = Annotated[float | None, typer.Option(metavar="MM", help="Scale from a coin or disc of this diameter.")]
CameraDistance = Annotated[float | None, typer.Option(metavar="MM", help="From the lens to the tray.")]
ObjectHeight = Annotated[float | None, typer.Option(metavar="MM", help="Of the objects' middles above the tray.")]
Lots = Annotated[str | None, typer.Option(metavar="HOW", help="folder, qr, or a name pattern like {lot}_{sample}_*.")]
Samples = Annotated[Path | None, typer.Option(metavar="SHEET", help="CSV or xlsx: image, sample, lot, mass_g.")]
Sam = Annotated[
    str | None, typer.Option(metavar="NAME_OR_PATH", help="Another SAM: a hub name, a folder or a .pth file.")
]
Dataset = Annotated[Path, typer.Argument(metavar="DATASET", help="LabelMe, COCO, YOLO-seg, CERTH or WGISD; or a run.")]
NewFolder = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
Group = Annotated[
    str | None, typer.Option(metavar="HOW", help="Photos of one sample: folder, or a pattern like {sample}_*.")
]
SampleSheet = Annotated[Path | None, typer.Option(metavar="SHEET", help="The same from CSV or xlsx: image, sample.")]
Grader = Annotated[Path | None, typer.Option(metavar="FILE", help="A learned grader to run on each object.")]
Defects = Annotated[Path | None, typer.Option(metavar="FILE", help="A defect model to run on each object.")]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Ray cluster to spread the photos over.")]
NewProfile = Annotated[Path, typer.Option(metavar="FILE", help="The profile to write.")]


def points(examples: list[str] | None) -> list[tuple[float, float]]:
    found = []
    for example in examples or []:
        try:
            x, y = map(float, example.split(","))
        except ValueError:
            raise typer.BadParameter(f"{example!r} is not a pixel like 640,480", param_hint="--example") from None
        found.append((x, y))
    return found

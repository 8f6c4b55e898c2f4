"""The commands. Each wraps one Python call, which is imported only when it runs."""

from pathlib import Path
from typing import Annotated

import typer

import wgmg_yolo
from wgmg_yolo.cli import evidence, graders, learning, line, machine
from wgmg_yolo.cli.options import (
    CameraDistance,
    CoinMm,
    Defects,
    Device,
    Examples,
    Grader,
    Lots,
    MarkerMm,
    MmPerPx,
    Model,
    NewProfile,
    ObjectHeight,
    ObjectSize,
    Out,
    Profile,
    Ray,
    Sam,
    Samples,
    Sources,
    points,
)
from wgmg_yolo.cli.terminal import finish, job, say

app = typer.Typer(
    help="Count and measure densely packed produce from photos, with no manual labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"wgmg {wgmg_yolo.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def demo(out: Out = Path("demo"), device: Device = "auto") -> None:
    """Render a tray and a bunch, inspect them, and print found beside true."""
    with job() as progress:
        result = wgmg_yolo.demo(out, device=device, progress=progress)
    say(f"\n{'Rendered photo':<16}{'found':>7}{'true':>7}{'F1':>8}")
    for name, tally in result.tallies.items():
        say(f"{name:<16}{tally.found:>7}{tally.true:>7}{tally.f1:>8.3f}")
    finish(result.run, f"Report: {out / 'run' / 'report.html'}")


@app.command()
def inspect(
    sources: Sources,
    out: Out,
    model: Model = None,
    sam: Sam = None,
    profile: Profile = None,
    grader: Grader = None,
    defects: Defects = None,
    object_size: ObjectSize = None,
    example: Examples = None,
    mm_per_px: MmPerPx = None,
    marker_mm: MarkerMm = None,
    coin_mm: CoinMm = None,
    camera_distance_mm: CameraDistance = None,
    object_height_mm: ObjectHeight = None,
    lots: Lots = None,
    samples: Samples = None,
    ray: Ray = None,
    device: Device = "auto",
) -> None:
    """Count, measure and grade the objects in photos."""
    with job() as progress:
        run = wgmg_yolo.inspect(
            sources,
            out,
            mm_per_px=mm_per_px,
            marker_mm=marker_mm,
            coin_mm=coin_mm,
            camera_distance_mm=camera_distance_mm,
            object_height_mm=object_height_mm,
            lots=lots,
            samples=samples,
            grader=grader,
            defects=defects,
            model=model,
            sam=sam,
            ray=ray,
            object_size=object_size,
            examples=points(example),
            profile=profile,
            device=device,
            progress=progress,
        )
    finish(run, f"Report: {out / 'report.html'}")


@app.command()
def regrade(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A finished run folder.")],
    profile: Profile = None,
    grader: Grader = None,
    defects: Defects = None,
    mm_per_px: MmPerPx = None,
    marker_mm: MarkerMm = None,
    coin_mm: CoinMm = None,
    camera_distance_mm: CameraDistance = None,
    object_height_mm: ObjectHeight = None,
    lots: Lots = None,
    samples: Samples = None,
) -> None:
    """Measure and grade a finished run again from its saved masks. What is not given stays as it was."""
    with job() as progress:
        result = wgmg_yolo.regrade(
            run,
            profile=profile,
            mm_per_px=mm_per_px,
            marker_mm=marker_mm,
            coin_mm=coin_mm,
            camera_distance_mm=camera_distance_mm,
            object_height_mm=object_height_mm,
            lots=lots,
            samples=samples,
            grader=grader,
            defects=defects,
            progress=progress,
        )
    finish(result, f"Report: {run / 'report.html'}")


@app.command()
def calibrate(
    classes: Annotated[
        list[str], typer.Option("--class", metavar="NAME=DIR", help="Photos of one class; the sound class first.")
    ],
    out: NewProfile,
    profile: Profile = None,
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Fit this rig's colour references from photos of sorted samples."""
    folders: dict[str, list[str]] = {}
    for name, _, folder in (entry.partition("=") for entry in classes):
        if not (name and folder):
            raise typer.BadParameter(f"{name!r} is not like stale=photos/stale", param_hint="--class")
        folders.setdefault(name, []).append(folder)
    with job() as progress:
        fitted = wgmg_yolo.calibrate(folders, out, profile=profile, model=model, device=device, progress=progress)
    say(f"Classed right, on {fitted.held_out} that the references were not fitted to:")
    for name, share in fitted.accuracy.items():
        say(f"  {name}: {share:.1%} of {fitted.objects[name]}")
    if min(fitted.accuracy.values()) < 0.95:
        say("These classes overlap in colour, so shares will be biased. Check the sorting and the light.")
    say(f"Profile: {out}")


@app.command()
def calibrate_count(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A finished run of bunches.")],
    counts: Annotated[Path, typer.Option(metavar="SHEET", help="CSV or xlsx: image, bunch, true_count.")],
    out: NewProfile,
) -> None:
    """Fit the ratio of all berries to visible ones, from bunches that were picked apart and counted."""
    with job():
        fitted = wgmg_yolo.calibrate_count(run, counts, out)
    say(f"{fitted.ratio:.3f} berries for each visible one, from {fitted.bunches} bunches.")
    say(f"Mean error, left out of the fit: {fitted.error:.1f} berries ({fitted.visible_error:.1f} uncorrected).")
    say(f"Profile: {out}")


@app.command()
def marker(out: Annotated[Path, typer.Option(metavar="FILE", help="The PDF to write.")] = Path("markers.pdf")) -> None:
    """Write a sheet of scale markers to print."""
    with job():
        wgmg_yolo.write_marker_sheet(out)
    say(f"Print {out} at 100%, measure a black square (30 mm), and give that as --marker-mm.")


app.add_typer(learning.app)
app.add_typer(line.app)
app.add_typer(evidence.app)
app.add_typer(machine.app)
app.add_typer(graders.grader, name="grader")
app.add_typer(graders.defects, name="defects")

"""The commands. Each wraps one Python call, which is imported only when it runs."""

from pathlib import Path
from typing import Annotated

import typer

import wgmg_yolo
from wgmg_yolo.cli.terminal import finish, job, say

app = typer.Typer(
    help="Count and measure densely packed produce from photos, with no manual labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Sources = Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Photos, or folders of them.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write. Run again to resume.")]
Model = Annotated[Path | None, typer.Option(metavar="FILE", help="A trained model. With none, SAM finds the objects.")]
ObjectSize = Annotated[
    float | None, typer.Option(metavar="PX", help="A typical object's diameter, in place of the automatic estimate.")
]
Examples = Annotated[
    list[str] | None,
    typer.Option("--example", metavar="X,Y", help="A pixel on a wanted object in the first photo. May be repeated."),
]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]


def _points(examples: list[str] | None) -> list[tuple[float, float]]:
    points = []
    for example in examples or []:
        try:
            x, y = map(float, example.split(","))
        except ValueError:
            raise typer.BadParameter(f"{example!r} is not a pixel like 640,480", param_hint="--example") from None
        points.append((x, y))
    return points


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
    say(f"\nPictures: {out / 'run' / 'overlays'}")
    finish(result.run, f"Tables: {out / 'run' / 'images.csv'} and objects.csv")


@app.command()
def inspect(
    sources: Sources,
    out: Out,
    model: Model = None,
    object_size: ObjectSize = None,
    example: Examples = None,
    device: Device = "auto",
) -> None:
    """Count and measure the objects in photos."""
    points = _points(example)
    with job() as progress:
        run = wgmg_yolo.inspect(
            sources, out, model=model, object_size=object_size, examples=points, device=device, progress=progress
        )
    finish(run, f"Results: {out / 'images.csv'}, with objects.csv, instances.json and overlays/")


@app.command()
def label(
    sources: Sources,
    out: Out,
    model: Model = None,
    object_size: ObjectSize = None,
    example: Examples = None,
    device: Device = "auto",
) -> None:
    """Make a YOLO-seg dataset from unlabelled photos."""
    points = _points(example)
    with job() as progress:
        run = wgmg_yolo.label(
            sources, out, model=model, object_size=object_size, examples=points, device=device, progress=progress
        )
    usable = len(run.photos) - len(run.failed)
    if usable == 1:
        say("With one photo nothing is held out, so the validation split is the training photo.")
    finish(run, f"Dataset: {out / 'data.yaml'}. Check previews/ and review/ by eye." if usable else "No dataset.")


@app.command()
def learn(
    sources: Sources,
    out: Out,
    minutes: Annotated[float, typer.Option(metavar="N", help="Bounds the whole command.")] = 15,
    scale: Annotated[str, typer.Option(metavar="LETTER", help="The network's size: n, s, m or l.")] = "n",
    object_size: ObjectSize = None,
    example: Examples = None,
    device: Device = "auto",
) -> None:
    """Label photos with SAM and train WGMG-Net on them."""
    points = _points(example)
    with job() as progress:
        learned = wgmg_yolo.learn(
            sources, out, minutes=minutes, scale=scale, object_size=object_size, examples=points, device=device,
            progress=progress,
        )  # fmt: skip
    tally = learned.agreement
    if learned.passed_over:
        say(f"There was time to label a varied sample; {learned.passed_over} photos were passed over.")
    say(f"Trained for {learned.steps} steps; {learned.minutes:.1f} minutes in all.")
    say(f"Agreement with SAM on held-out {', '.join(learned.held_out)}:")
    say(f"  F1 {tally.f1:.3f}, mean IoU {tally.mean_iou:.3f}, {tally.found} objects against SAM's {tally.true}")
    if tally.f1 < 0.9:
        say("That is too low to rely on. Check dataset/previews/, then allow more minutes or add photos.")
    finish(learned.labelled, f"Model: {out / 'model.pt'}")

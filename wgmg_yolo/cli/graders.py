"""The commands for learned graders and defect models."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

import wgmg_yolo
from wgmg_yolo.cli.options import Device, Group, NewFolder, SampleSheet, Sources
from wgmg_yolo.cli.terminal import job, say, say_table

grader = typer.Typer(help="Learn appearance grades from sorted photos.", no_args_is_help=True, rich_markup_mode=None)
defects = typer.Typer(help="Learn surface defects from outlined photos.", no_args_is_help=True, rich_markup_mode=None)

Sorted = Annotated[Path, typer.Argument(metavar="FOLDER", help="Holds a folder of photos for each grade.")]
Outlined = Annotated[Path, typer.Argument(metavar="FOLDER", help="images/ with masks/, or a labelled dataset.")]
NewFile = Annotated[Path, typer.Option(metavar="FILE", help="The file to write. Plots go into a folder beside it.")]
File = Annotated[Path, typer.Argument(metavar="FILE", help="What `train` wrote.")]
Backbone = Annotated[str | None, typer.Option(metavar="NAME", help="A timm model, in place of ResNet50.")]
Masked = Annotated[bool, typer.Option("--mask-background", help="Paint out a plain background.")]
Folds = Annotated[int, typer.Option(metavar="N", help="How many of the five are held out in turn.")]
Classes = Annotated[
    list[str] | None, typer.Option("--class", metavar="NAME=VALUE", help="A defect's value or R,G,B in the masks.")
]
Width = Annotated[int | None, typer.Option(metavar="N", help="Channels of paper and unet at full resolution.")]


def _given(**settings: Any) -> dict[str, Any]:
    """The defaults are stated once, in the Python calls."""
    return {name: value for name, value in settings.items() if value is not None}


def _classes(entries: list[str] | None) -> dict[str, str] | None:
    return {name: value for name, _, value in (entry.partition("=") for entry in entries)} if entries else None


def _finish(rows: list[dict[str, Any]], where: Path) -> None:
    for row in rows:
        if row["status"] == "error":
            say(f"{row['image']}: {row['note']}", error=True)
    say(", ".join(f"{number} {status}" for status, number in Counter(row["status"] for row in rows).items()))
    say(f"Table: {where}")
    raise typer.Exit(int(any(row["status"] == "error" for row in rows)))


@grader.command("train")
def train_grader(
    folder: Sorted,
    out: NewFile,
    group: Group = None,
    samples: SampleSheet = None,
    backbone: Backbone = None,
    augment: Annotated[int, typer.Option(metavar="N", help="Turned or noisy copies of each photo.")] = 0,
    fine_tune: Annotated[int, typer.Option(metavar="EPOCHS", help="Train the network too.")] = 0,
    mask_background: Masked = False,
    device: Device = "auto",
) -> None:
    """Train a grader."""
    settings = _given(group=group, samples=samples, backbone=backbone, augment=augment, fine_tune=fine_tune)
    with job() as progress:
        summary = wgmg_yolo.train_grader(
            folder, out, mask_background=mask_background, device=device, progress=progress, **settings
        )
    say(f"Accuracy {summary['accuracy']:.1%} on {summary['photos_scored']} held-out photos, by {summary['features']}.")
    if not (group or samples):
        say("Each photo was taken as a sample of its own. If several show one sample, give --group or --samples.")
    if summary["background_predicts_grade"]:
        say(
            f"Warning: the background alone predicts the grade ({summary['background_accuracy']:.0%} right), so the "
            "grader may have learned the photo session. Photograph all grades alike, or try --mask-background."
        )
    say(f"Grader: {out}. Plots: {out}-report")


@grader.command("predict")
def predict_grades(
    file: File,
    sources: Sources,
    out: NewFolder,
    group: Group = None,
    samples: SampleSheet = None,
    device: Device = "auto",
) -> None:
    """Grade photos of one thing each. With --group or --samples, several views also give one grade."""
    with job() as progress:
        rows, _ = wgmg_yolo.predict_grades(
            file, sources, out, group=group, samples=samples, device=device, progress=progress
        )
    say_table(sorted(Counter(row["grade"] for row in rows if row["grade"]).items()))
    _finish(rows, out / "grades.csv")


@grader.command("compare")
def compare_graders(
    folder: Sorted,
    out: NewFolder,
    group: Group = None,
    samples: SampleSheet = None,
    backbone: Backbone = None,
    folds: Folds = 1,
    epochs: Annotated[int, typer.Option(metavar="N", help="Of fine-tuning; 0 leaves it out.")] = 3,
    mask_background: Masked = False,
    device: Device = "auto",
) -> None:
    """Compare the nodes, and the SVM with a fine-tuned softmax."""
    settings = _given(group=group, samples=samples, backbone=backbone, folds=folds, epochs=epochs, device=device)
    with job() as progress:
        rows = wgmg_yolo.compare_graders(folder, out, mask_background=mask_background, progress=progress, **settings)
    say_table([list(rows[0]), *(list(row.values()) for row in rows)])


@defects.command("train")
def train_defects(
    folder: Outlined,
    out: NewFile,
    minutes: Annotated[float, typer.Option(metavar="N", help="Bounds the whole command.")] = 15,
    classes: Classes = None,
    group: Group = None,
    samples: SampleSheet = None,
    encoder: Annotated[str | None, typer.Option(metavar="NAME", help="A timm model, paper or unet.")] = None,
    width: Width = None,
    loss: Annotated[str | None, typer.Option(metavar="NAME", help="jump, cross-entropy or focal.")] = None,
    selection: Annotated[str | None, typer.Option(metavar="NAME", help="entropy or random.")] = None,
    blend: Annotated[bool, typer.Option(help="Blend labelled defects onto sound skin.")] = True,
    device: Device = "auto",
) -> None:
    """Train a defect model."""
    settings = _given(minutes=minutes, encoder=encoder, width=width, loss=loss, selection=selection, blend=blend)
    with job() as progress:
        summary = wgmg_yolo.train_defects(
            folder,
            out,
            classes=_classes(classes),
            group=group,
            samples=samples,
            device=device,
            progress=progress,
            **settings,
        )
    say(
        "mIoU {:.3f} ({:.3f} to {:.3f})".format(summary["miou"], *summary["miou_interval"])
        + f" on {summary['photos']} held-out photos:"
    )
    say_table([(f"  {name}", iou) for name, iou in summary["iou"].items()])
    say(f"Model: {out}. Pictures: {out}-report")


@defects.command("predict")
def predict_defects(file: File, sources: Sources, out: NewFolder, device: Device = "auto") -> None:
    """Outline the defects in photos, and rank the photos by what their labels would teach."""
    with job() as progress:
        rows = wgmg_yolo.predict_defects(file, sources, out, device=device, progress=progress)
    ranked = sorted((row["label_next"], row["image"]) for row in rows if "label_next" in row)
    say(f"Least certain, so the best to label next: {', '.join(name for _, name in ranked[:5])}")
    _finish(rows, out / "defects.csv")


@defects.command("compare")
def compare_defects(
    folder: Outlined,
    out: NewFolder,
    row: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="default, paper, unet, cross-entropy, focal or random.")
    ] = None,
    minutes: Annotated[float, typer.Option(metavar="N", help="For each row and fold.")] = 5,
    folds: Folds = 1,
    width: Width = None,
    classes: Classes = None,
    group: Group = None,
    samples: SampleSheet = None,
    device: Device = "auto",
) -> None:
    """Compare networks, losses and ways to select samples."""
    settings = _given(rows=row, minutes=minutes, folds=folds, width=width, group=group, samples=samples, device=device)
    with job() as progress:
        rows = wgmg_yolo.compare_defects(folder, out, classes=_classes(classes), progress=progress, **settings)
    say_table([list(rows[0]), *(list(line.values()) for line in rows)])

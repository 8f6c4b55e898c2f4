"""The commands that make labels and models."""

from typing import Annotated

import typer

import wgmg_yolo
from wgmg_yolo.cli.options import (
    Dataset,
    Device,
    Examples,
    Group,
    Model,
    ObjectSize,
    Out,
    Profile,
    Ray,
    Sam,
    SampleSheet,
    Sources,
    points,
)
from wgmg_yolo.cli.terminal import finish, job, say, say_notes, say_table

app = typer.Typer()


@app.command()
def label(
    sources: Sources,
    out: Out,
    model: Model = None,
    sam: Sam = None,
    profile: Profile = None,
    object_size: ObjectSize = None,
    example: Examples = None,
    ray: Ray = None,
    device: Device = "auto",
) -> None:
    """Make a YOLO-seg dataset from unlabelled photos."""
    with job() as progress:
        run = wgmg_yolo.label(
            sources,
            out,
            model=model,
            ray=ray,
            sam=sam,
            object_size=object_size,
            examples=points(example),
            profile=profile,
            device=device,
            progress=progress,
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
    graph: Annotated[str | None, typer.Option(metavar="YAML", help="A network of your choice.")] = None,
    relabel: Annotated[bool, typer.Option("--relabel", help="Pass over label files, and let SAM label.")] = False,
    group: Group = None,
    samples: SampleSheet = None,
    sam: Sam = None,
    profile: Profile = None,
    object_size: ObjectSize = None,
    example: Examples = None,
    device: Device = "auto",
) -> None:
    """Train WGMG-Net on a labelled dataset, or on photos that SAM labels."""
    with job() as progress:
        learned = wgmg_yolo.learn(
            sources,
            out,
            minutes=minutes,
            scale=scale,
            graph=graph,
            relabel=relabel,
            group=group,
            samples=samples,
            sam=sam,
            object_size=object_size,
            examples=points(example),
            profile=profile,
            device=device,
            progress=progress,
        )
    tally, teacher = learned.agreement, "SAM" if learned.labelled else "the labels"
    say_notes(learned.notes)
    pictures = f"whole frames of {learned.frame_side} px" if learned.frame_side else "tiles"
    say(f"Trained {learned.graph} on {pictures} for {learned.steps} steps; {learned.minutes:.1f} minutes in all.")
    held_out = ", ".join(learned.held_out) if len(learned.held_out) < 5 else f"photos ({len(learned.held_out)})"
    say(f"Agreement with {teacher} on held-out {held_out}:")
    say(f"  F1 {tally.f1:.3f}, mean IoU {tally.mean_iou:.3f}, {tally.found} objects against {tally.true}")
    if learned.labelled is None:
        say(f"Model: {out / 'model.pt'}. `wgmg eval --model` gives its AP, with intervals.")
        return
    if tally.f1 < 0.9:
        say("That is too low to rely on. Check dataset/previews/, then allow more minutes or add photos.")
    finish(learned.labelled, f"Model: {out / 'model.pt'}")


@app.command()
def ablate(
    source: Dataset,
    out: Out,
    row: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS", help="Such as yolo11n-seg or attention=cbam. May be repeated; by default, all."),
    ] = None,
    epochs: Annotated[int, typer.Option(metavar="N", help="For every row.")] = 30,
    seeds: Annotated[int, typer.Option(metavar="N", help="Trainings of each row.")] = 2,
    tiles: Annotated[int, typer.Option(metavar="N", help="In an epoch, where objects call for tiles.")] = 1200,
    group: Group = None,
    samples: SampleSheet = None,
    device: Device = "auto",
) -> None:
    """Train variants of WGMG-Net and stock YOLO alike, and compare them."""
    with job() as progress:
        table = wgmg_yolo.ablate(
            source,
            out,
            rows=row,
            epochs=epochs,
            seeds=seeds,
            tiles=tiles,
            group=group,
            samples=samples,
            device=device,
            progress=progress,
        )
    columns = ("row", "mask_ap", "mask_ap_min", "mask_ap_max", "box_ap", "count_mae", "count_head_mae", "latency_ms")
    say_table([columns, *([line[column] for column in columns] for line in table)])
    say(f"Table: {out / 'ablation.csv'}")

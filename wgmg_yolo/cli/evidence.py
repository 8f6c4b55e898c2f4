"""The commands that convert labels, and that say how good a result is."""

from pathlib import Path
from typing import Annotated, Any

import typer

import wgmg_yolo
from wgmg_yolo.cli.options import Dataset, Device, Group, NewFolder, SampleSheet
from wgmg_yolo.cli.terminal import job, say, say_notes, say_table

app = typer.Typer()
Split = Annotated[str | None, typer.Option(metavar="NAME", help="train, val, test or all.")]
_HEADLINES = (
    *("mask_ap", "mask_ap50", "mask_ap75", "box_ap", "precision", "recall", "f1", "area_bias", "class_accuracy"),
    *("count_mae", "count_mape", "count_bias", "grade_accuracy", "grade_kappa"),
)
_WARNINGS = {
    "photos_without_prediction_missed": "photos have no prediction and count as missed (see --only-predicted)",
    "photos_without_prediction_left_out": "photos have no prediction and are left out",
    "predictions_without_truth": "predicted photos are not in the truth",
    "training_photos_left_out": "photos that the model was trained on are left out",
    "training_photos_scored": "photos, which is all of them, were trained on: these figures flatter the model",
}


@app.command()
def convert(
    source: Dataset,
    to: Annotated[str, typer.Option(metavar="FORMAT", help="yolo, coco or labelme.")],
    out: NewFolder,
    split: Annotated[bool, typer.Option("--split", help="Divide 7:2:1. Existing splits are kept.")] = False,
    group: Group = None,
    samples: SampleSheet = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Another seed gives another split.")] = 0,
) -> None:
    """Write a labelled dataset and its photos in another format."""
    with job():
        summary = wgmg_yolo.convert(source, to, out, split=split, group=group, samples=samples, seed=seed)
    _say_summary(summary)
    say(f"Dataset: {out}")


@app.command()
def describe(source: Dataset, out: NewFolder, group: Group = None, samples: SampleSheet = None) -> None:
    """Summarise a dataset, and check it for photos that lie in several splits."""
    with job():
        summary = wgmg_yolo.describe(source, out, group=group, samples=samples)
    _say_summary(summary)
    say(f"Plots: {out / 'summary.svg'}")


def _say_summary(summary: dict[str, Any]) -> None:
    say(f"Read {summary['photos']} photos with {summary['objects']} objects, as {summary['format']}.")
    rows = [[split, one["photos"], *one["classes"].values()] for split, one in summary["splits"].items()]
    say_table([["", "photos", *summary["classes"]], *rows])
    say_notes(summary["notes"])
    for names in summary["in_several_splits"]:
        say(f"The same photo or sample lies in several splits, which flatters any score: {', '.join(names)}")


@app.command()
def crops(
    source: Dataset,
    out: NewFolder,
    split: Split = None,
    margin: Annotated[float, typer.Option(metavar="SHARE", help="Around each object, of its longer side.")] = 0.1,
) -> None:
    """Cut out each object, such as a single bunch, into a folder for its class."""
    with job():
        written = wgmg_yolo.crops(source, out, split=split, margin=margin)
    say(f"{written} crops in {out}")


@app.command("eval")
def evaluate(
    truth: Annotated[Path, typer.Option(metavar="DATASET", help="Labels, or a sheet of points, counts or grades.")],
    out: NewFolder,
    pred: Annotated[list[Path] | None, typer.Option(metavar="RUN_OR_FILE", help="May be repeated.")] = None,
    model: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="To run. May be repeated.")] = None,
    split: Split = None,
    protocol: Annotated[str, typer.Option(metavar="NAME", help="dense, coco or certh.")] = "dense",
    confidence: Annotated[float | None, typer.Option(metavar="X", help="From which a detection is counted.")] = None,
    max_detections: Annotated[int | None, typer.Option(metavar="N", help="A cap for AP; by default none.")] = None,
    ignore_class: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Such as a coin's.")] = None,
    only_predicted: Annotated[bool, typer.Option("--only-predicted", help="Skip photos with no prediction.")] = False,
    photos: Annotated[Path | None, typer.Option(metavar="DIR", help="For --model, if the truth is a sheet.")] = None,
    device: Device = "auto",
) -> None:
    """Score predictions or models against the truth."""
    with job() as progress:
        evaluations = wgmg_yolo.evaluate(
            truth,
            out,
            pred=pred or (),
            model=model or (),
            split=split,
            protocol=protocol,
            confidence=confidence,
            max_detections=max_detections,
            ignore_classes=ignore_class or (),
            only_predicted=only_predicted,
            photos=photos,
            device=device,
            progress=progress,
        )
    runs = [evaluation.metrics for evaluation in evaluations]
    rows = [
        [name, *(_with_interval(run, name) for run in runs)] for name in _HEADLINES if any(name in run for run in runs)
    ]
    say_table([["", *(one.name for one in evaluations)], ["photos", *(run["photos"] for run in runs)], *rows])
    say_notes(runs[0]["protocol"]["truth_notes"])
    for name, protocol_used in ((one.name, one.metrics["protocol"]) for one in evaluations):
        notes = {text: protocol_used[key] for key, text in _WARNINGS.items() if key in protocol_used}
        for note, number in (notes | protocol_used.get("prediction_notes", {})).items():
            say(f"{name}: {number} {note}")
    say(f"Figures, plots and the worst photos: {out}")


def _with_interval(metrics: dict[str, Any], name: str) -> str:
    if metrics.get(name) is None:
        return ""
    interval = metrics["intervals"].get(name)
    return f"{metrics[name]:.3f}" + (" ({:.3f} to {:.3f})".format(*interval) if interval else "")


@app.command()
def audit(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A finished run folder.")],
    answers: Annotated[Path | None, typer.Option(metavar="SHEET", help="In place of RUN/audit/answers.csv.")] = None,
    regions: Annotated[int, typer.Option(metavar="N", help="More give narrower intervals.")] = 12,
    seed: Annotated[int | None, typer.Option(metavar="N", min=0, help="To draw the same regions again.")] = None,
) -> None:
    """Estimate a run's error with no labels: count a few random regions, then run this again."""
    with job():
        done = wgmg_yolo.audit(run, answers=answers, regions=regions, seed=seed)
    if done.result is None:
        say(f"Open the {done.regions} pictures in {done.folder}, and count the objects whose middle is in the frame.")
        say("Write the numbers into answers.csv there, and run this command again.")
        return
    count = "The run counted {count}; the true count is about {value:.0f} ({low:.0f} to {high:.0f})."
    say(count.format(count=done.result["count"], **done.result["true_count"]))
    say("Count error: {value:+.1%} ({low:+.1%} to {high:+.1%})".format(**done.result["count_error"]))
    for name, one in done.result.get("classes", {}).items():
        say(
            f"{name}: {one['share']:.1%} found; "
            + "truly {value:.1%} ({low:.1%} to {high:.1%})".format(**one["true_share"])
        )
    say(f"The intervals are 95%. Details: {done.folder / 'audit.json'}")

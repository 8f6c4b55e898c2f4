"""The commands that look after the installation."""

from pathlib import Path
from typing import Annotated

import typer

import wgmg_yolo
from wgmg_yolo.cli.terminal import job, say, say_table

app = typer.Typer()


@app.command()
def doctor() -> None:
    """Show versions, devices and cached models, and what to do about anything missing."""
    with job():
        findings = wgmg_yolo.doctor()
    say_table([one.topic, one.status, "; ".join(filter(None, [one.found, one.advice]))] for one in findings)
    raise typer.Exit(int(any(one.status == "fault" for one in findings)))


@app.command()
def fetch(
    others: Annotated[list[str] | None, typer.Argument(metavar="[MODEL]...", help="More, by their hub names.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also copy them here, for another machine.")] = None,
) -> None:
    """Download the pretrained models, for working offline."""
    with job():
        folders = wgmg_yolo.fetch(out, others or ())
    say_table(folders.items())
    say(f"Copy {out} to the other machine, and set WGMG_MODELS to it there." if out else "Ready to work offline.")

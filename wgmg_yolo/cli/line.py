"""The commands that keep running: the station, and a watched folder."""

import signal
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import wgmg_yolo
from wgmg_yolo.cli.options import (
    CoinMm,
    Defects,
    Device,
    Grader,
    Lots,
    MarkerMm,
    MmPerPx,
    Model,
    ObjectSize,
    Profile,
    Sam,
)
from wgmg_yolo.cli.terminal import finish, job, say

if TYPE_CHECKING:
    from wgmg_yolo.station.server import Station

app = typer.Typer()


@app.command()
def station(
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = 8765,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="0.0.0.0 shares it, behind a token.")] = "127.0.0.1",
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="Where it keeps everything.")] = None,
    add: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A model or profile to offer.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    device: Device = "auto",
) -> None:
    """Open the operator's web page."""
    from wgmg_yolo.station.server import qr_picture, serve

    def announce(running: "Station") -> None:
        say(f"The station is at {running.address}\nIts data is in {running.root}. Ctrl-C stops it.")
        if running.token:  # Light modules are drawn, for a dark terminal; the page has the code too.
            say("\n".join("".join("██" if light else "  " for light in row) for row in qr_picture(running.address, 1)))
        if browser and typer.get_text_stream("stdout").isatty():
            webbrowser.open(running.address)

    with job():
        try:
            serve(data, host, port, add or (), device, announce)
        except KeyboardInterrupt:
            say("Stopped. Photos that were waiting are inspected at the next start.")


@app.command()
def watch(
    source: Annotated[Path, typer.Argument(metavar="DIR", help="Where the photos arrive.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder; by default DIR-run.")] = None,
    model: Model = None,
    sam: Sam = None,
    profile: Profile = None,
    grader: Grader = None,
    defects: Defects = None,
    object_size: ObjectSize = None,
    mm_per_px: MmPerPx = None,
    marker_mm: MarkerMm = None,
    coin_mm: CoinMm = None,
    lots: Lots = None,
    settle: Annotated[float, typer.Option(metavar="SECONDS", help="For which a file must not change.")] = 1.0,
    device: Device = "auto",
) -> None:
    """Inspect photos as they arrive in a folder, until Ctrl-C."""
    out = out or Path(f"{source.resolve()}-run")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a service manager's stop writes the tables too
    with job() as progress:
        run = wgmg_yolo.watch(
            source,
            out,
            model=model,
            sam=sam,
            profile=profile,
            grader=grader,
            defects=defects,
            object_size=object_size,
            mm_per_px=mm_per_px,
            marker_mm=marker_mm,
            coin_mm=coin_mm,
            lots=lots,
            settle=settle,
            device=device,
            progress=progress,
        )
    finish(run, f"Report: {out / 'report.html'}" if run.photos else "No photo arrived.")

"""Progress, messages and exit status: 0 done, 1 some input failed, 2 wrong call."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from wgmg_yolo.core.errors import UsageError, WgmgError

if TYPE_CHECKING:
    from wgmg_yolo.workflows.photos import Progress, Run


def say(text: str, error: bool = False) -> None:
    """Names come from users' files, so control characters in them are spelled out rather than obeyed."""
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    stream = sys.stderr if error else sys.stdout
    encoding = stream.encoding or "utf-8"  # On Windows a pipe cannot take every script.
    print(shown.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def say_notes(notes: Mapping[str, int]) -> None:
    for note, number in notes.items():
        say(f"{number} {note}")


def say_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [
        ["" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


class _Announcer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), error=True)


@contextmanager
def job() -> Iterator[Progress]:
    """Shows a bar for each stage (lines, where there is no terminal), and turns errors into exit statuses."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TaskProgressColumn()
    display = bars.Progress(*columns, bars.TimeElapsedColumn(), console=console, disable=not console.is_terminal)
    stages: dict[str, bars.TaskID] = {}
    tenths: dict[str, int] = {}

    def report(stage: str, done: float, news: str) -> None:
        if stage not in stages:
            stages[stage] = display.add_task(stage, total=1)
        display.update(stages[stage], completed=done)
        if news:
            say(f"[{done:4.0%}] {news}", error=True)
        elif not console.is_terminal and tenths.get(stage) != int(10 * done):
            say(f"[{done:4.0%}] {stage}", error=True)
        tenths[stage] = int(10 * done)

    for name in ("wgmg_yolo", "pseudolabel"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [_Announcer()], False
        logger.setLevel(logging.INFO)
    try:
        with display:
            yield report
    except (WgmgError, OSError) as error:
        say(f"Error: {error}", error=True)
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
    except MemoryError:
        say("Error: there is not enough memory. Finished photos are kept.", error=True)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        say("Stopped. Finished photos are kept; run the same command to go on.", error=True)
        raise typer.Exit(130) from None


def finish(run: Run, where: str) -> None:
    doubtful = sum(photo.status == "check" for photo in run.photos)
    tallies = {"to check": doubtful, "failed": len(run.failed), "other files ignored": run.ignored_files}
    total = f"{run.count} objects in {len(run.photos) - len(run.failed)} of {len(run.photos)} photos"
    say("; ".join([total, *(f"{number} {what}" for what, number in tallies.items() if number)]))
    for lot in run.lots:
        if lot["verdict"]:
            say(f"Lot {lot['lot'] or '(unknown)'}: {lot['verdict']} ({lot['reason']})")
        if lot.get("grade"):
            say(f"Lot {lot['lot'] or '(unknown)'}: graded {lot['grade']}")
    say(where)
    raise typer.Exit(1 if run.failed else 0)

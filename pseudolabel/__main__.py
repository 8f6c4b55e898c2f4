"""`python -m pseudolabel` is `wgmg label`."""

import typer

from wgmg_yolo.cli.learning import label

if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command(no_args_is_help=True)(label)
    app(prog_name="python -m pseudolabel")

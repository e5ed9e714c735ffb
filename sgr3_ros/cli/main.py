"""The entry point: finds the commands, and turns failures into a message and an exit status."""

from __future__ import annotations

import importlib
import pkgutil

import typer

from sgr3_ros.cli import commands
from sgr3_ros.cli.console import err, show_logs
from sgr3_ros.core.errors import InputError, Sgr3Error


def main(arguments: list[str] | None = None) -> int:
    app = typer.Typer(
        help="Scene graphs from a camera stream. Start with `sgr3 demo`.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(show_logs)
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name).register(app)
    try:
        app(arguments, prog_name="sgr3")
    except SystemExit as stop:
        return int(stop.code or 0)
    except (Sgr3Error, OSError) as error:
        err.print(f"Error: {error}", style="red")
        return 2 if isinstance(error, InputError) else 1
    return 0

"""The entry point: finds the commands, and turns failures into a message and an exit status."""

import signal

_INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> int:
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})  # `./sgr3` holds it back
        return _run(arguments)
    except KeyboardInterrupt:  # also while the imports run, which is why they are not at the top
        return _INTERRUPTED


def _run(arguments: list[str] | None) -> int:
    import importlib
    import pkgutil

    import typer

    from sgr3_ros.cli import commands
    from sgr3_ros.cli.console import err
    from sgr3_ros.cli.options import before_any_command
    from sgr3_ros.core.errors import InputError, Sgr3Error

    app = typer.Typer(
        help="Scene graphs from a camera stream. Start with `sgr3 demo`.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(before_any_command)
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name).register(app)
    try:
        app(arguments, prog_name="sgr3")
    except SystemExit as stop:
        return int(stop.code or 0)
    except (Sgr3Error, OSError, MemoryError) as error:
        err.print(f"Error: {str(error) or 'The memory ran out.'}", style="red")
        return 2 if isinstance(error, InputError) else 1
    return 0

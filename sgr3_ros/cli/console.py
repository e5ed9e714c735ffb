"""Results go to stdout, and progress and logs to stderr. Labels are never read as markup."""

import logging

from rich.console import Console

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


class _Handler(logging.Handler):
    """Prints through `err`, so that a line does not tear a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        err.print(record.getMessage(), style="yellow" if record.levelno > logging.INFO else "dim")


def show_logs() -> None:
    logger = logging.getLogger("sgr3_ros")
    logger.handlers = [_Handler()]
    logger.setLevel(logging.INFO)

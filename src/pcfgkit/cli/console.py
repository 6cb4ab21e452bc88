"""Messages and the progress bar, which share standard error."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pcfgkit.formats.lines import printable
from pcfgkit.formats.output import printing_to

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_PER_REDRAW = 0.1


class ProgressBar:
    """A `progress=` callback. It draws only on a terminal, and leaves nothing behind."""

    def __init__(self) -> None:
        self._shown: Progress | None = None
        self._drawn_at = 0.0

    def __call__(self, fraction_done: float) -> None:
        if not sys.stderr.isatty():
            return
        bar, now = self._shown, time.monotonic()
        if bar is None:
            bar = self._shown = _new_bar()
            bar.start()
        elif now - self._drawn_at < _SECONDS_PER_REDRAW:
            return
        self._drawn_at = now
        bar.update(bar.task_ids[0], completed=fraction_done, refresh=True)

    def hide(self) -> None:
        """Clear the bar until the next call, to make room for text."""
        bar, self._shown = self._shown, None
        if bar is not None:
            bar.stop()


def _new_bar() -> Progress:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("parsing", total=1)
    return bar


progress_bar = ProgressBar()


def say(message: str) -> None:
    """Print one line to standard error, as plain text."""
    progress_bar.hide()
    with printing_to("standard error"):
        print(printable(message), file=sys.stderr, flush=True)


class _Sayer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def terminal_feedback() -> Iterator[None]:
    """Show the library's INFO records on a terminal, and clear the bar however the work ends."""
    logger, handler = logging.getLogger("pcfgkit"), _Sayer()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)
    try:
        yield
    finally:
        progress_bar.hide()
        logger.removeHandler(handler)
        logger.setLevel(level)

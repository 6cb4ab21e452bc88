"""Stopping on a signal without losing finished work."""

import signal
import sys
from collections.abc import Callable


def interrupt_on_signals() -> list[int]:
    """Make SIGTERM and SIGHUP act as Ctrl-C does. The list grows by each one that arrives."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        # Shells and schedulers often send two, and the second must not cut the saving short.
        if len(received) == 1 or sys.exception() is None:
            raise KeyboardInterrupt

    for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has SIGHUP ignored.
            signal.signal(number, interrupt)
    return received


def despite_interrupt(save: Callable[[], None]) -> None:
    """Ctrl-C asks for a save, so one that comes during the last save starts it again."""
    try:
        save()
    except KeyboardInterrupt:
        save()
        raise

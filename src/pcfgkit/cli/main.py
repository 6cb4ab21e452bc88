"""The entry point: finds the commands, and says how each way of ending becomes an exit status."""

import functools
import gc
import io
import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any

import typer

from pcfgkit.cli import commands
from pcfgkit.cli.console import say, terminal_feedback
from pcfgkit.cli.groups import with_groups_expanded
from pcfgkit.errors import PcfgError

_BAD_INPUT = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"pcfgkit {version('pcfgkit')}")
        raise typer.Exit


@app.callback()
def _pcfgkit(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Print the version and exit."),
    ] = False,
) -> None:
    """Inside-outside and EM for any probabilistic context-free grammar."""


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def guarded(**options: Any) -> None:
        try:
            with terminal_feedback():
                command(**options)
        except BrokenPipeError:
            raise typer.Exit(_PIPE_CLOSED) from None
        except PcfgError as error:
            say(f"error: {error}")
            raise typer.Exit(_BAD_INPUT) from None
        except MemoryError:
            say("error: out of memory; use shorter sentences, fewer threads or a smaller grammar")
            raise typer.Exit(_BAD_INPUT) from None

    return guarded


for _found in pkgutil.iter_modules(commands.__path__):
    _module = import_module(f"{commands.__name__}.{_found.name}")
    app.command()(_guarded(with_groups_expanded(getattr(_module, _found.name))))


def run(arguments: Sequence[str]) -> int:
    """Run a command line in this process, and return its exit status."""
    try:
        app(list(arguments), prog_name="pcfgkit")
    except SystemExit as end:
        return int(end.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def io_main() -> None:
    """The `pcfgkit-io` command."""
    main("io")


def main(*leading: str) -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Collecting garbage during imports, and again at exit, takes a quarter of a short command.
    gc.set_threshold(200_000)
    status = run([*leading, *sys.argv[1:]])
    if status in (_INTERRUPTED, _PIPE_CLOSED):
        # A normal exit would wait for a thread that may be compiling, and would complain of the
        # output that it cannot flush. Every finished write has been flushed already.
        with suppress(OSError):
            sys.stderr.flush()
        os._exit(status)
    gc.freeze()
    sys.exit(status)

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
from pcfgkit.cli.signals import interrupt_on_signals
from pcfgkit.errors import PcfgError
from pcfgkit.formats.output import printing_to

_BAD_INPUT = 2
_SIGNALLED = 128  # Plus the signal's number, as in a shell.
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
        except (PcfgError, OSError) as error:
            raise typer.Exit(_failed(error)) from None
        except MemoryError:
            remedy = "use shorter sentences, fewer threads or a smaller grammar"
            raise typer.Exit(_failed(f"out of memory; {remedy}")) from None

    return guarded


def _failed(cause: object) -> int:
    with suppress(OSError):  # Standard error may be what failed.
        say(f"error: {cause}")
    return _BAD_INPUT


for _found in pkgutil.iter_modules(commands.__path__):
    _module = import_module(f"{commands.__name__}.{_found.name}")
    app.command()(_guarded(with_groups_expanded(getattr(_module, _found.name))))


def run(arguments: Sequence[str]) -> int:
    """Run a command line in this process, and return its exit status."""
    try:
        with printing_to("standard output"):  # For --help and --version.
            app(list(arguments), prog_name="pcfgkit")
    except SystemExit as end:
        return int(end.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except PcfgError as error:
        return _failed(error)
    return 0


def io_main() -> None:
    """The `pcfgkit-io` command."""
    main("io")


def main(*leading: str) -> None:
    # In place of a closed stream: no input, an output that fails, and messages that are dropped.
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_RDONLY))
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Collecting garbage during imports, and again at exit, takes a quarter of a short command.
    gc.set_threshold(200_000)
    signals = interrupt_on_signals()
    status = run([*leading, *sys.argv[1:]])
    if signals:
        status = _SIGNALLED + signals[0]
    with suppress(OSError):
        sys.stderr.flush()
        if status < _SIGNALLED:
            sys.stdout.flush()
            gc.freeze()
            sys.exit(status)
    # A normal exit would wait for a thread that may be compiling, and would complain of the
    # output that it cannot flush. Every finished write has been flushed already.
    os._exit(status)

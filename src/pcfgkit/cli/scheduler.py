"""Connecting to a Dask scheduler."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pcfgkit.errors import UsageError

if TYPE_CHECKING:
    from distributed import Client

Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Parse on this Dask cluster, which must be one you trust."),
]


@contextmanager
def connected(address: str | None) -> Iterator[Client | None]:
    if address is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise UsageError("--scheduler needs Dask; run pip install 'dask[distributed]'") from None
    connect: Any = distributed.Client
    try:
        if not address.strip():
            raise ValueError("the address is empty")
        client = connect(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"cannot reach a Dask scheduler at {address!r} ({error}); give the address that "
            "`dask scheduler` printed, such as tcp://127.0.0.1:8786"
        ) from None
    with client:
        yield client

"""The E-step on a Dask cluster. Imported only when there is a client."""

from __future__ import annotations  # An older Dask's `Future` takes no parameter.

import logging
import time
from collections import deque
from collections.abc import Generator, Hashable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any
from uuid import uuid4

import numpy as np
from distributed import Client, Future, KilledWorker

from pcfgkit.engines.base import Query, Want
from pcfgkit.engines.choose import choose
from pcfgkit.engines.executor import ExpectedCounts, Progress, jobs_of, stretches_of
from pcfgkit.errors import LimitError, PcfgError, UsageError
from pcfgkit.learn.cluster_tasks import Parcel, Reply, run_stretch
from pcfgkit.model.batch import Batch
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.threads import Chunk

_ATTEMPTS, _PAUSE = 8, 0.1
_log = logging.getLogger("pcfgkit")


class ClusterError(PcfgError):
    """A cluster cannot be reached, or keeps losing what it is sent."""


class Cluster:
    """An `Executor` for grammars with one rule table. Each stretch of jobs is a Dask task."""

    def __init__(self, client: Client, grammar: Grammar, layout: str | None) -> None:
        if not isinstance(client, Client) or client.asynchronous or client.status != "running":
            raise UsageError(
                f"client is {client!r:.80}; pass an open, blocking distributed.Client(address)"
            )
        _check_versions(client)
        self._client: Any = client
        self._layout = layout
        self._rules = Parcel(grammar, grammar.table.children.nbytes + 4 * grammar.weights.nbytes)
        self._weights = Parcel(grammar.weights, grammar.weights.nbytes)
        self._scattered: dict[Hashable, Future[Any]] = {}

    def counts(
        self, grammar: Grammar, batch: Batch, want: Want, progress: Progress | None, name: Hashable
    ) -> Iterator[ExpectedCounts]:
        if not np.array_equal(grammar.weights, self._weights.content):
            self._scattered.pop(self._weights.name, None)
            self._weights = Parcel(grammar.weights, grammar.weights.nbytes)
        layout, _, cost = choose(grammar, batch, Query(want), self._layout)
        stretches = stretches_of(jobs_of(cost, batch, Query(want)), len(grammar.table))
        elapsed = np.cumsum([sum(job.seconds for job in stretch) for stretch in stretches])
        try:
            with closing(self._replies(stretches, batch, want, layout, name)) as replies:
                for seconds, reply in zip(elapsed.tolist(), replies, strict=True):
                    yield reply.unpacked(len(grammar.table) * bool(want))
                    if progress:
                        progress(seconds / elapsed[-1])
        finally:
            self._scattered.pop(None, None)

    def _replies(
        self, stretches: list[list[Chunk]], batch: Batch, want: Want, layout: str, name: Hashable
    ) -> Generator[Reply, None, None]:
        """Dask reruns a dead worker's tasks, but cannot remake scattered data that died with it."""
        cuts = deque(np.array([jobs[0].start, *(job.end for job in jobs)]) for jobs in stretches)
        sentences, failures = Parcel(batch, batch.size), 0
        while cuts:
            futures: deque[Future[Reply]] = deque()
            try:
                futures += self._client.map(
                    run_stretch,
                    list(cuts),
                    key=[f"pcfgkit-{uuid4().hex}" for _ in cuts],
                    rules=self._on_cluster(self._rules.name, self._rules, everywhere=True),
                    weights=self._on_cluster(self._weights.name, self._weights, everywhere=True),
                    sentences=self._on_cluster(name, sentences, everywhere=False),
                    want=want,
                    layout=layout,
                )
                while futures:
                    yield futures.popleft().result()
                    cuts.popleft()
                    failures = 0
            except KilledWorker:
                raise LimitError(
                    "the same sentences ended several Dask workers, most likely for want of "
                    "memory; give the workers more of it, or fewer threads"
                ) from None
            except (CancelledError, OSError) as error:
                failures += 1
                if failures == _ATTEMPTS or self._client.status != "running":
                    raise ClusterError(
                        f"lost the Dask cluster ({error}); start it again, and use a checkpoint "
                        "(--checkpoint) to resume from the last iteration"
                    ) from None
                time.sleep(_PAUSE * failures)  # For the scheduler to say what is lost.
            finally:
                futures.clear()  # Dask drops the tasks whose futures are gone.

    def _on_cluster(self, name: Hashable, parcel: Parcel[Any], everywhere: bool) -> Future[Any]:
        if name not in self._scattered or self._scattered[name].status != "finished":
            if not self._client.nthreads():
                _log.warning("the Dask cluster has no workers; waiting for one")
                self._client.wait_for_workers(1)
            try:
                future = self._client.scatter(parcel, broadcast=everywhere, hash=False)
            except KeyError as error:  # The scheduler's answer if a worker leaves meanwhile.
                raise ConnectionError(f"lost the worker {error}") from None
            self._scattered[name] = future
        return self._scattered[name]


def _check_versions(client: Any) -> None:
    """Another version could give other counts in silence, and none gives an obscure traceback."""
    with suppress(PackageNotFoundError):  # A bare source tree has no version to compare.
        ours, found = version("pcfgkit"), client.run(version, "pcfgkit", on_error="return")
        try:
            found["scheduler"] = client.run_on_scheduler(version, "pcfgkit")
        except PackageNotFoundError:
            found["scheduler"] = None
        for node, theirs in found.items():
            if theirs != ours and not isinstance(theirs, OSError):
                has = f"pcfgkit {theirs}" if isinstance(theirs, str) else "no pcfgkit"
                raise UsageError(
                    f"the Dask node {node} has {has}; install pcfgkit {ours} on the scheduler "
                    "and on every worker"
                )

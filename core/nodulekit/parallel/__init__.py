"""Runs independent tasks: here, in worker processes or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import TypeVar

from threadpoolctl import threadpool_limits

from nodulekit.errors import NodulekitError
from nodulekit.parallel.cluster import cluster_workers, run_remotely
from nodulekit.parallel.progress import counting

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

ALL_CORES = -1


def run_tasks(work: Callable[[Task], Outcome], tasks: Sequence[Task], jobs: int, title: str | None) -> list[Outcome]:
    """`work` on each task, in order. Each gets one BLAS thread, so that results do not depend on `jobs`."""
    workers = cluster_workers() or _local_workers(jobs, len(tasks))
    try:
        # The workers start before the progress bar's thread does.
        with _outcomes(work, tasks, workers) as outcomes, counting(title, len(tasks), workers) as advance:
            return [advance(outcome) for outcome in outcomes]
    except BrokenExecutor:
        raise NodulekitError("a worker died, perhaps for lack of memory; run again with fewer --jobs") from None


def _local_workers(jobs: int, tasks: int) -> int:
    if jobs == 1 or tasks < 2:
        return 1
    import joblib

    return min(tasks, joblib.cpu_count() if jobs == ALL_CORES else jobs)


@contextmanager
def _outcomes(work: Callable[[Task], Outcome], tasks: Sequence[Task], workers: int) -> Iterator[Iterator[Outcome]]:
    if cluster_workers():
        yield run_remotely(work, tasks)
    elif workers == 1:
        with threadpool_limits(1):
            yield map(work, tasks)
    else:
        from nodulekit.parallel.workers import in_workers

        with threadpool_limits(1), in_workers(work, tasks, workers) as outcomes:
            yield outcomes

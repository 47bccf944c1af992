"""Sends the tasks of `parallel.run_tasks` to a Dask scheduler instead of local processes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from nodulekit import __version__
from nodulekit.errors import InputError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_CONNECT_SECONDS = 15
_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Within this, extraction and fitting run on the workers of a Dask scheduler; with None, they run here."""
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask; install nodulekit with its `cluster` extra") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{scheduler}: no Dask scheduler answers ({error}); check the address") from None
    token = _client.set(client)
    try:
        yield
    finally:
        _client.reset(token)
        client.close()


def cluster_workers() -> int:
    """How many tasks the cluster runs at once, at least 1; or 0 outside `on_cluster`."""
    client = _client.get()
    return 0 if client is None else max(sum(client.nthreads().values()), 1)


def run_remotely(work: Callable[[Task], Outcome], tasks: Sequence[Task]) -> Iterator[Outcome]:
    """The scheduler keeps each task until its outcome is here, so it can run a dead worker's tasks again."""
    from distributed import KilledWorker

    # Closures, since Dask would look inside a tuple or dataclass for tasks of its own.
    futures = [_client.get().submit(partial(_checked, __version__, partial(work, task)), pure=False) for task in tasks]
    futures.reverse()
    try:
        while futures:
            yield futures.pop().result()
    except KilledWorker:
        raise InputError("one task killed several workers in turn; give each worker more memory") from None


def _checked(version: str, task: Callable[[], Outcome]) -> Outcome:
    if version != __version__:
        raise InputError(f"a worker has nodulekit {__version__}, and this is {version}; install the same on both")
    with threadpool_limits(1):
        return task()

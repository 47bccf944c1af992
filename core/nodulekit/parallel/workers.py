"""Local worker processes. A fork starts at once, where a new process imports for several seconds."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

import joblib
from joblib.externals.loky import ProcessPoolExecutor

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_inherited: dict[str, Any] = {}


@contextmanager
def in_workers(work: Callable[[Task], Outcome], tasks: Sequence[Task], workers: int) -> Iterator[Iterator[Outcome]]:
    """The outcomes, in order."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A worker stopped")  # loky replaces one that has grown; no task is lost
        warnings.filterwarnings("ignore", ".* is multi-threaded")  # libraries' idle threads
        with (_in_forks if _can_fork() else _in_new_processes)(work, tasks, workers) as outcomes:
            yield outcomes


@contextmanager
def _in_new_processes(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], workers: int
) -> Iterator[Iterator[Outcome]]:
    with joblib.parallel_config(backend="loky", inner_max_num_threads=1):
        # Without max_nbytes=None, joblib would pickle patients' data to disk.
        yield joblib.Parallel(workers, return_as="generator", max_nbytes=None)(map(joblib.delayed(work), tasks))


def _can_fork() -> bool:
    """A fork gets neither a GPU's context nor other threads, whose locks it would wait on for ever."""
    return sys.platform == "linux" and threading.active_count() == 1 and "torch" not in sys.modules


@contextmanager
def _in_forks(work: Callable[[Task], Outcome], tasks: Sequence[Task], workers: int) -> Iterator[Iterator[Outcome]]:
    """The workers inherit the tasks, so no cohort is copied."""
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, context=context, initializer=_start, initargs=(work, tasks))
    try:
        pool.submit(int)  # loky forks at its first task, and that must be before the caller starts any thread
        yield _a_few_at_a_time(pool, len(tasks), 2 * workers)
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


def _a_few_at_a_time(pool: Executor, count: int, most: int) -> Iterator[Any]:
    """loky cannot kill its workers cleanly while it has more tasks than its queue holds."""
    indices = iter(range(count))
    running: dict[Future[Any], int] = {}
    finished: dict[int, Any] = {}
    for due in range(count):
        while due not in finished:
            running |= {pool.submit(_run, index): index for index in islice(indices, most - len(running))}
            finished |= {running.pop(done): done.result() for done in wait(running, return_when=FIRST_COMPLETED).done}
        yield finished.pop(due)


def _start(work: Callable[[Task], Outcome], tasks: Sequence[Task]) -> None:
    gc.freeze()  # to free an inherited onnxruntime session is to wait for threads that are not here
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its workers
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _inherited.update(work=work, tasks=tasks)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(index: int) -> Any:
    return _inherited["work"](_inherited["tasks"][index])

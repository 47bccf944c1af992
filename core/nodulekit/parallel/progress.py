"""Progress of long work, on stderr."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Outcome = TypeVar("Outcome")

_QUIET_SECONDS = 10
_MANY_ROUNDS = 20


@contextmanager
def counting(title: str | None, total: int, workers: int) -> Iterator[Callable[[Outcome], Outcome]]:
    """Counts outcomes as they pass: a bar in a terminal, and elsewhere a line now and then on long work."""
    if title is None or not sys.stderr.isatty():
        yield _line_counter(title, total, workers)
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)

        def advance(outcome: Outcome) -> Outcome:
            bar.advance(task)
            return outcome

        yield advance


def _line_counter(title: str | None, total: int, workers: int) -> Callable[[Outcome], Outcome]:
    """Workers finish in rounds. Of many rounds the first is not timed, since it loads and compiles code."""
    start = shown = time.monotonic()
    done, rounds = 0, math.ceil(total / workers)
    untimed = int(rounds > _MANY_ROUNDS)

    def advance(outcome: Outcome) -> Outcome:
        nonlocal done, start, shown
        done, now = done + 1, time.monotonic()
        finished = math.ceil(done / workers)
        if finished <= untimed:
            start = shown = now
        elif title and finished < rounds and now - shown > _QUIET_SECONDS:
            shown, left = now, (now - start) / (finished - untimed) * (rounds - finished)
            print(f"{title}: {done} of {total} done, about {left:.0f} s left", file=sys.stderr, flush=True)
        return outcome

    return advance

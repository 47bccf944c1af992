from types import SimpleNamespace

import pytest

from nodulekit.parallel import progress


@pytest.mark.parametrize(
    ("total", "workers", "finishes", "line"),
    [(6, 2, [60], "1 of 6 done, about 120 s left"), (101, 1, range(60, 72), "12 of 101 done, about 89 s left")],
)
def test_the_estimate_counts_rounds_and_not_the_warm_up(monkeypatch, capsys, total, workers, finishes, line):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, *finishes]).__next__))
    advance = progress._line_counter("Fitting", total, workers)
    for _ in finishes:
        advance(None)
    assert capsys.readouterr().err == f"Fitting: {line}\n"

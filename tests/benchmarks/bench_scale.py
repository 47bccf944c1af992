"""How time and memory grow, and what a second core gives. The data is simulated.

The parts are `rows`, `sizes`, `forks` and `cores`; `cores` is by the clock, so it needs an idle machine.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.harness import NODULEKIT, reference_data, run, show

# The inputs are made in other processes, since a child's peak memory is never below its parent's.
PATIENTS = """
import sys
import numpy as np, pandas as pd
rows, rng = int(sys.argv[3]), np.random.default_rng(0)
table = pd.read_csv(sys.argv[1]).iloc[:, :18].sample(rows, replace=True, random_state=0)
ages, sizes = rng.integers(50, 76, rows), rng.uniform(4, 30, rows).round(1)
table.assign(sample_id=np.arange(rows), age_years=ages, diameter_mm=sizes).to_csv(sys.argv[2], index=False)
"""
PANDAS = """
import sys, time
import pandas as pd
start = time.process_time()
pd.read_csv(sys.argv[1]).iloc[:, [0, 1, 3, 9, 10]].to_csv(sys.argv[2], index=False)
print(time.process_time() - start)
"""
STUDY = """
import sys
import numpy as np, pandas as pd
rows, width, rng = int(sys.argv[2]), int(sys.argv[3]), np.random.default_rng(0)
label, ids = rng.integers(2, size=rows), pd.RangeIndex(rows, name="sample_id")
pd.DataFrame({"label": label}, ids).to_csv(sys.argv[1] + "/samples.csv")
values = rng.normal(np.outer(label, 0.5 * (np.arange(width) < 10)))
pd.DataFrame(values, ids).add_prefix("x").reset_index().to_parquet(sys.argv[1] + "/omics.parquet")
"""
BESIDE_A_THREAD = """
import threading
from nodulekit_cli.main import main
threading.Thread(target=threading.Event().wait, daemon=True).start()
main()
"""


def rows(scratch):
    table, out = scratch / "patients.csv", scratch / "out.csv"
    for count in (1_000_000, 3_000_000):
        run(sys.executable, "-c", PATIENTS, reference_data() / "reference/clinical-models.csv", table, count)
        ours = run(NODULEKIT, "score", "brock", table, "-o", out)
        theirs = float(run(sys.executable, "-c", PANDAS, table, out).stdout)
        show(f"`score brock`, {count:,} rows, {ours.peak_mb:.0f} MB", ours.cpu, "pandas in and out", theirs, "0.25")


def sizes(scratch):
    (study := scratch / "study").mkdir()
    for count, width in ((2_000, 100), (20_000, 100), (300, 2_000), (300, 20_000), (10_000, 5_000)):
        run(sys.executable, "-c", STUDY, study, count, width)
        fit = run(NODULEKIT, "train", study, "-o", scratch / "out", "--no-validate")
        scoring = run(NODULEKIT, "score", scratch / "out/scorer.onnx", study, "-o", scratch / "scores.csv")
        for job, done in (("train --no-validate", fit), ("score", scoring)):
            show(f"`{job}`, {count:,} x {width:,}, {done.peak_mb:.0f} MB", done.cpu)


def forks(scratch):
    """A process with a second thread is never forked, so it gets joblib's workers, which each import everything."""
    (study := scratch / "study").mkdir()
    run(sys.executable, "-c", STUDY, study, 2_000, 100)
    command = ("train", study, "-o", scratch / "out", "--jobs", 2)
    run(NODULEKIT, *command, "--no-validate")  # compiles the kernels
    ours, theirs = run(NODULEKIT, *command), run(sys.executable, "-c", BESIDE_A_THREAD, *command)
    show("`train`, 2,000 x 100, two forked workers", ours.cpu, "joblib's workers", theirs.cpu)


def cores(scratch):
    def by_the_clock(*arguments):
        start = time.perf_counter()
        run(NODULEKIT, *arguments)
        return time.perf_counter() - start

    data = reference_data() / "data"
    ids = sorted(path.name.removesuffix("_ct.nii.gz") for path in data.glob("imaging/lidc_nodules/*_ct.nii.gz"))
    (scratch / "samples.csv").write_text("sample_id,label\n" + "".join(f"{key},\n" for key in ids))
    (scratch / "study.toml").write_text(
        f"[modalities.radiomics]\nsource = '{data}/imaging/lidc_nodules/{{sample_id}}_ct.nii.gz'\n"
        f"options = {{ mask = '{data}/imaging/lidc_nodules/{{sample_id}}_mask.nii.gz' }}\n"
    )
    (study := scratch / ".large").mkdir()
    run(sys.executable, "-c", STUDY, study, 20_000, 100)
    for job, command in (
        (f"`assemble`, {len(ids)} CT nodules", lambda jobs: ("assemble", scratch, "-o", scratch / f"{jobs}.h5mu")),
        ("`train` on zhao_ipn", lambda jobs: ("train", data / "cohorts/zhao_ipn", "-o", scratch / f"{jobs}")),
        ("`train`, 20,000 x 100", lambda jobs: ("train", study, "-o", scratch / f"{jobs}")),
    ):
        two, one = (by_the_clock(*command(jobs), "--jobs", jobs) for jobs in (2, 1))
        show(f"{job}, two cores, by the clock", two, "one core", one, "1.7")
    alone = ("train", data / "cohorts/zhao_ipn", "--jobs", 1, "-o")
    with ThreadPoolExecutor(2) as pool:
        both = max(pool.map(lambda name: by_the_clock(*alone, scratch / name), "ab"))
    show("The machine's limit: two separate runs at once", both, "in turn", 2 * by_the_clock(*alone, scratch / "a"))


if __name__ == "__main__":
    for part in (rows, sizes, forks, cores):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))

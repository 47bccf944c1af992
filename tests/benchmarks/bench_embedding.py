"""One patient through `Scorer`, and the service beside an empty FastAPI route. All data is simulated."""

import json
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, StackingClassifier
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

import nodulekit
from nodulekit.runtime.session import onnxruntime
from tests.benchmarks.harness import ONE_THREAD, cpu_time, show
from tests.embedding.patients import sample
from tests.embedding.serving import listening, load, resident_mb, serving

REQUESTS, ROUNDS = 10_000, 3
WIDTHS = (10, 100, 50, 20)
EMPTY_ROUTE = """
import socket, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("/score")
async def empty():
    return {}
listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error", access_log=False, proxy_headers=False)).run([listener])
"""


def frames(rows, seed):
    rng, ids = np.random.default_rng(seed), [f"s{row}" for row in range(rows)]
    label = np.arange(rows) % 2
    tables = {"samples": pd.DataFrame({"sample_id": ids, "label": label})}
    for at, width in enumerate(WIDTHS):
        values = rng.normal(np.outer(label, np.linspace(0.5, 0, width)))
        tables[f"table{at}"] = pd.DataFrame(values).add_prefix(f"t{at}x").assign(sample_id=ids)
    return tables


def stock_pipeline(tables):
    """The default model's design in scikit-learn's own parts, fitted to the same tables. Its weights differ."""

    def base_model(at):
        learners = {
            "linear": LogisticRegression(),
            "kernel": make_pipeline(RBFSampler(random_state=0), RidgeClassifier()),
            "forest": RandomForestClassifier(100, min_samples_leaf=3, random_state=0),
            "boosting": GradientBoostingClassifier(n_estimators=150, max_features=0.2, random_state=0),
        }
        stack = StackingClassifier([*learners.items()], LogisticRegression(), cv=2)
        own = make_column_transformer((SimpleImputer(), make_column_selector(f"t{at}x")))
        return make_pipeline(own, QuantileTransformer(n_quantiles=32), stack)

    fusion = StackingClassifier([(f"table{at}", base_model(at)) for at in range(len(WIDTHS))], cv=2)
    return fusion.fit(side_by_side(tables), tables["samples"]["label"])


def side_by_side(tables):
    return pd.concat(tables.values(), axis=1).filter(regex=r"^t\dx")


def beside_bare_onnxruntime(job, scorer, patient, others):
    """Bare onnxruntime gets its tensors ready made. All take turns, so that they meet the same machine."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, feeds = onnxruntime.InferenceSession(scorer.content, options), dict(scorer.score(patient).inputs)
    assert session.run(["risk"], feeds)[0][0] == scorer.score_one(patient).risk
    calls = [(lambda: scorer.score_one(patient), 200), (lambda: session.run(None, feeds), 200)]
    calls += [(call, 3) for call in others.values()]
    ours, bare, *rest = np.min([[cpu_time(call, 1, count) for call, count in calls] for _ in range(30)], axis=0)
    show(job, ours, "bare onnxruntime", bare, "0.5")
    for peer, theirs in zip(others, rest, strict=True):
        show("The same", ours, peer, theirs, "100" * ("scikit-learn" in peer))


def one_patient():
    trained, new = nodulekit.train(frames(200, 0), validate=False, jobs=1), frames(2, 1)
    cohort = nodulekit.assemble(new).take(np.array([0]))
    cells = {name: new[name].drop(columns="sample_id").iloc[0].to_dict() for name in trained.scorer.card.modalities}
    patient, job = {"sample_id": "s0", "modalities": cells}, "One patient, default model of 4 modalities"
    assert abs(trained.fitted.predict(cohort)["risk"][0] - trained.scorer.score_one(patient).risk) < 1e-9
    stock, row = stock_pipeline(frames(200, 0)), side_by_side(new)[:1]
    others = {
        "that design in stock scikit-learn": lambda: stock.predict_proba(row),
        "its own fitted estimators, compiled": lambda: trained.fitted.predict(cohort),
    }
    beside_bare_onnxruntime(job, trained.scorer, patient, others)
    beside_bare_onnxruntime("One patient, `brock`", nodulekit.Scorer("brock"), sample(), {})


def server_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def under_load(server, bodies):
    """The server's CPU seconds per request, requests per second on the clock, p99 in ms, and growth in MB."""
    cpu, memory, start = server_seconds(server.pid), resident_mb(server.pid), time.perf_counter()
    statuses, _, seconds = zip(*load(server.port, bodies, REQUESTS), strict=True)
    assert set(statuses) == {200}
    rate, growth = REQUESTS / (time.perf_counter() - start), resident_mb(server.pid) - memory
    return (server_seconds(server.pid) - cpu) / REQUESTS, rate, 1000 * np.quantile(seconds, 0.99), growth


def service():
    bodies, env = [json.dumps(sample(diameter_mm=4 + at / 4)).encode() for at in range(100)], os.environ | ONE_THREAD
    with serving("brock", env) as ours, listening("-c", EMPTY_ROUTE, env=env) as empty:
        rounds = [[under_load(server, bodies) for server in (ours, empty)] for _ in range(ROUNDS + 1)]
    figures = np.median(rounds[1:], axis=0)
    show("A request to the service, `brock`", figures[0, 0], "an empty FastAPI route", figures[1, 0], "0.5")
    for name, (cpu, rate, p99, growth) in zip(("The service", "The empty route"), figures, strict=True):
        print(f"{name}: {1 / cpu:.0f} requests a CPU second; {rate:.0f} a second; p99 {p99:.1f} ms; {growth:+.1f} MB")


if __name__ == "__main__":
    one_patient()
    service()

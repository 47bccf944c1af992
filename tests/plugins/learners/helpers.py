import json
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit
from spox import Tensor, argument, build

from nodulekit.export import Graph, op
from nodulekit.runtime.session import Session
from nodulekit.steps import Context


def planted(rows=200, columns=12, effects=(1.5, -1.2), seed=0):
    """Skewed positive columns on unlike scales; the first few carry signal."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(rows, columns))
    y = (rng.random(rows) < expit(latent[:, : len(effects)] @ effects)).astype(np.int64)
    X = np.exp(0.4 * latent) * 10.0 ** (np.arange(columns) % 4 - 1)
    return X, y, Context.for_arrays(X, y)


def doubled(X, y, context):
    """Every patient with a second, identical nodule."""
    rows = np.repeat(np.arange(len(y)), 2)
    return X[rows], y[rows], context.take(rows)


def with_sites(context, sites):
    return replace(context, site=np.array(sites))


def exported(step, X, site=None):
    """The step's output in onnxruntime, and whether its guards stop each row."""
    x, graph = argument(Tensor(np.float64, ("N", X.shape[1]))), Graph({})
    outputs = {"y": op.identity(step.to_onnx(x, graph))} | {f"g{at}": c.found for at, c in enumerate(graph.checks)}
    model = build({"x": x} | graph.optional_inputs, outputs)
    feeds = {"x": X} | {key: np.array(site, object) for key in graph.optional_inputs}
    found = Session(model.SerializeToString()).run(feeds)
    return found.pop("y"), sum((guard[:, 0] for guard in found.values()), np.zeros(len(X))) > 0


def from_r(reference_data, method):
    """R's results for a method, and a reader of the tables that they came from."""
    folder = reference_data / "reference/statistics"
    return json.loads((folder / "expected.json").read_text())[method], lambda name: pd.read_csv(folder / name)

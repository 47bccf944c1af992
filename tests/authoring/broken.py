"""A sound assay, step and integrator, and a variant of each for every way to break the contract."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logit

from nodulekit import Feature, Features, InputError, ModalityConfig
from nodulekit.export import columns, const, fill_missing, linear, op
from nodulekit.steps import Classifier, Transformer
from nodulekit.tables import read_features, read_table


def simulate(folder, samples, rng):
    rows = [(sample.sample_id, 9 + sample.signal, rng.uniform(1, 2)) for sample in samples]
    pd.DataFrame(rows, columns=["sample_id", "level", "blank"]).to_csv(folder / "plate.csv", index=False)
    return {"assay": ModalityConfig(source="plate.csv")}


def simulate_traces(folder, samples, rng):
    for sample in samples:
        trace = pd.DataFrame({"time": [0, 1, 2], "level": rng.normal(9 + sample.signal, 1, 3)})
        trace.to_csv(folder / f"{sample.sample_id}.csv", index=False)
    return {"assay": ModalityConfig(source="{sample_id}.csv")}


def _of_trace(path, measure):
    return Features([path.stem], (Feature(name="level"),), np.array([[measure(pd.read_csv(path)["level"])]]))


def against_its_neighbours(files, options):
    everyone = pd.concat(map(pd.read_csv, files[0].parent.glob("CHECK*.csv")))
    return _of_trace(files[0], lambda levels: levels.mean() / everyone["level"].mean())


def reading_the_labels(files, options):
    labels = pd.read_csv(files[0].parent / "samples.csv", index_col="sample_id")["label"]
    return _of_trace(files[0], lambda levels: levels.mean() + labels[files[0].stem])


def trusting_the_first_row(files, options):
    return _of_trace(files[0], lambda levels: levels.max() - levels[0])


def sound(files, options):
    return replace(read_features(read_table(files[0])), ready_made=False)


def _changed(change):
    def extract(files, options):
        found = sound(files, options)
        return replace(found, values=change(found.values))

    return extract


_first_seen = []


def _against_the_first_file(values):
    _first_seen.append(values)
    return values - _first_seen[0].min()


def noisy(files, options):
    return _changed(lambda values: values + np.random.default_rng().normal())(files, options)


def centred(files, options):
    return _changed(lambda values: values - values.mean(axis=0))(files, options)


def remembering(files, options):
    return _changed(_against_the_first_file)(files, options)


def zero_filling(files, options):
    return _changed(np.nan_to_num)(files, options)


def sorting_ids(files, options):
    found = sound(files, options)
    return replace(found, sample_ids=sorted(found.sample_ids))


def by_position(files, options):
    return replace(sound(files, options), columns=(Feature(name="level"), Feature(name="blank")))


def crashing(files, options):
    frame = pd.read_csv(files[0], index_col="sample_id")
    return Features(list(frame.index), tuple(Feature(name=name) for name in frame), frame.to_numpy())


def accepting_anything(files, options):
    try:
        return sound(files, options)
    except InputError:
        return Features(["unknown"], (Feature(name="level"),), np.zeros((1, 1)))


def telling(files, options):
    found = sound(files, options)
    return replace(found, settings={"controls": found.sample_ids[0]})


def telling_paths(files, options):
    return replace(sound(files, options), settings={"file": str(files[0])})


class Centre(Transformer):
    def fit(self, X, y, context):
        self.means_ = np.ma.masked_invalid(X).mean(axis=0).filled(0)
        return self

    def transform(self, X, context):
        return X - self.means_

    def to_onnx(self, x, graph):
        return op.sub(x, const(self.means_))


class Unseeded(Centre):
    def fit(self, X, y, context):
        return super().fit(X + np.random.default_rng().normal(), y, context)


class HidesItsLabels(Centre):
    uses_labels = False

    def fit(self, X, y, context):
        return super().fit(X[y == 0], y, context)


class WantsRecords(Centre):
    takes_records = True


class RefitsOnEachBatch(Centre):
    def transform(self, X, context):
        return X - X.mean(axis=0)


class FirstRows(Centre):
    def fit(self, X, y, context):
        return super().fit(X[:20], y, context)


class FirstColumn(Centre):
    def fit(self, X, y, context):
        return super().fit(X[:, :1], y, context)


class ForgetsAnInput(Centre):
    def needed_inputs(self, width, needed_outputs):
        return needed_outputs & (np.arange(width) > 0)


class PlainMean(Centre):
    def fit(self, X, y, context):
        self.means_ = X.mean(axis=0)
        return self


class FillsOnlyInTheGraph(Centre):
    def to_onnx(self, x, graph):
        return fill_missing(super().to_onnx(x, graph), 0)


class WrongSign(Centre):
    def to_onnx(self, x, graph):
        return op.add(x, const(self.means_))


class ClipsOnlyInPython(Centre):
    def transform(self, X, context):
        return np.minimum(X - self.means_, 20)


class KeepsRows(Centre):
    def fit(self, X, y, context):
        self.rows_ = self.kept(X)
        return super().fit(X, y, context)

    def kept(self, X):
        return X[7:8]

    def to_onnx(self, x, graph):
        return op.add(super().to_onnx(x, graph), op.mul(const(0), op.reduce_sum(const(self.rows_))))


class KeepsScaledRows(KeepsRows):
    def kept(self, X):
        return np.log(X[:, :3]).T / 7


class DescribesARow(KeepsRows):
    to_onnx = Centre.to_onnx

    def describe(self):
        return {"typical": self.rows_.tolist()}


class Asserts(Centre):
    def fit(self, X, y, context):
        assert not (X < 0).any()
        return super().fit(X, y, context)


class InPlace(Centre):
    def transform(self, X, context):
        X -= self.means_
        return X


class Sum(Classifier):
    def fit(self, X, y, context):
        self.weights_ = np.ones(X.shape[1])
        return self

    def decision_function(self, X, context):
        return np.nan_to_num(X - 0.5) @ self.weights_

    def to_onnx(self, x, graph):
        return linear(fill_missing(op.sub(x, const(0.5)), 0), self.weights_)


class NeedsEveryModel(Sum):
    def decision_function(self, X, context):
        return logit(X) @ self.weights_


class TrustsTheFirstModel(Sum):
    def decision_function(self, X, context):
        return X[:, 0]

    def to_onnx(self, x, graph):
        return columns(x, 0)


def write_scored_rows(scores, stream):
    stream.writelines(result.sample_id.encode() for result in scores if result.band)


def build_nothing(name):
    return b"no graph"

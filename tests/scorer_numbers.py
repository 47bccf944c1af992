"""Searching a scorer for its patients' readings."""

import re
from fractions import Fraction

import numpy as np
import onnx
from scipy.stats import rankdata


def graph_numbers(model):
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    tensors = [*model.graph.initializer, *(attribute.t for attribute in attributes if attribute.HasField("t"))]
    return np.concatenate([array.ravel() for array in map(onnx.numpy_helper.to_array, tensors) if array.dtype == float])


def readings_held(scorer, readings):
    """Those in its graph or card, as read or as logs. A short or common one could be there by chance."""
    readings = np.asarray(readings, float)
    sharers = rankdata(readings, "max", axis=0, nan_policy="omit") - rankdata(readings, axis=0, nan_policy="omit")
    telling = np.array([value for value in readings[sharers == 0] if not _is_short(value)])
    written = re.findall(r"\d+\.\d+(?:e[+-]?\d+)?", scorer.card.model_dump_json())
    numbers = np.abs([*graph_numbers(onnx.load_from_string(scorer.content)), *map(float, written)])
    with np.errstate(invalid="ignore"):
        forms = np.abs([telling, np.log2(telling), np.log2(telling + 1)])
    return [value for value in forms[np.isin(forms, numbers)].tolist() if not _is_common(value)]


def _is_short(value):
    """Five digits or fewer, but for a last bit, as in 6 pixels of 0.94 mm."""
    return f"{value:.14g}" == f"{float(f'{value:.5g}'):.14g}"


def _is_common(value):
    """A share of a few reads can equal a share of a few patients, and an entropy the log of a small count."""
    return float(Fraction(value).limit_denominator(200)) == value or value in np.log2(np.arange(1, 200))

"""MZmine's feature lists: the CSV of every version, which GNPS takes too, and the modular CSV of version 3 on."""

from pathlib import Path

from nodulekit import InputError
from nodulekit.tables import MatrixLayout, find_matrix_layout, read_matrix
from nodulekit_metabolomics.assay import Assay
from nodulekit_metabolomics.formats.peaks import RAW_SUFFIX, from_matrix, peak_labels, run_well

_RUN = rf"(.+?)(?:{RAW_SUFFIX}(?: [a-z ]+)?)?"  # a step may add a word, such as `filtered`
_HEADERS = {
    ("row ID", "row m/z", "row retention time"): _RUN + " peak {}",
    ("id", "mz", "rt"): f"datafile:{_RUN}:{{}}",
}
LAYOUTS = [
    MatrixLayout(
        "an MZmine feature list",
        ids=(number,),
        requires=(run.format(quantity),),
        samples=(run.format(quantity),),
        annotations={"mz": mz, "rt": time},
        empty="undetected",
        unit=f"peak {quantity}",
    )
    for quantity in ("area", "height")
    for (number, mz, time), run in _HEADERS.items()
]


def read_feature_list(path: Path) -> Assay:
    layout = find_matrix_layout(path, LAYOUTS)
    if layout is None:
        raise InputError(f"{path}: is an MZmine feature list; export it with the row ID, and the peak areas or heights")
    matrix = read_matrix(path, layout)
    if "mz" not in matrix.annotations:
        raise InputError(
            f"{path}: is an MZmine feature list with no m/z, so its peaks cannot be known; export that too"
        )
    labels = peak_labels(matrix.annotations["mz"], matrix.annotations.get("rt", [""] * len(matrix.feature_ids)))
    names = [f"{number} {label}".strip() for number, label in zip(matrix.feature_ids, labels, strict=True)]
    wells = [run_well(name, at) for at, name in enumerate(matrix.sample_ids)]
    return from_matrix(matrix, wells, names, layout.unit)

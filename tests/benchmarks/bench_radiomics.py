"""Radiomics: speed beside PyRadiomics, pyradix and pictologics.

    python -m tests.benchmarks.bench_radiomics [nodules] [volume] [readers] [assemble] [study]

`study` measures accuracy, and runs only when named.
Each contender runs in an interpreter of its own, which imports this module too: so the imports are local.
"""

import csv
import io
import json
import sys
import tempfile
import zipfile
import zlib
from functools import partial
from pathlib import Path

from tests.benchmarks.harness import NODULEKIT, cpu_time, peer_python, python_3_12, reference_data, run, show

IMAGING = reference_data() / "data/imaging"
NATIVE = IMAGING / "reference/params_native.yaml"


def ours(params):
    from nodulekit_radiomics.extractor import extract
    from nodulekit_radiomics.options import RadiomicsOptions

    return lambda ct, mask: extract([Path(ct)], RadiomicsOptions(mask=mask, params=params or None))


def pyradiomics(params):
    import radiomics.featureextractor
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    radiomics.logger.setLevel("ERROR")
    return radiomics.featureextractor.RadiomicsFeatureExtractor(params).execute


def pyradix(params):
    from pyradix import RadixExtractor

    return RadixExtractor.from_pyradiomics_yaml(params).extract


def pictologics(params):
    """The same 14 images and feature classes, by its own definitions."""
    from itertools import product

    from pictologics import RadiomicsPipeline

    filters = [{"type": "log", "sigma_mm": float(sigma)} for sigma in range(1, 6)] + [
        {"type": "wavelet", "wavelet": "coif1", "level": 1, "decomposition": "".join(band)}
        for band in product("LH", repeat=3)
    ]
    pipeline = RadiomicsPipeline(load_standard=False)
    for number, chosen in enumerate([None, *filters]):
        families = ["intensity", "glcm", "glrlm", "glszm", "ngtdm", "ngldm"] + ["morphology"] * (not chosen)
        # Its bins need a fixed start, and a needlessly low one would slow it.
        band = chosen.get("decomposition") if chosen else None
        start = {None: -1000, "LLL": -2900}.get(band, -400)
        steps = [
            *([{"step": "filter", "params": chosen}] if chosen else []),
            {"step": "discretise", "params": {"method": "FBS", "bin_width": 25, "min_val": start}},
            {"step": "extract_features", "params": {"families": families}},
        ]
        pipeline.add_config(str(number), steps)
    return lambda ct, mask: pipeline.run(ct, mask, config_names=list(map(str, range(14))))


def interpreter(name):
    if name == "pictologics":
        return peer_python(name, name, python=python_3_12())
    packages = {"pyradiomics": "pyradiomics-cuda", "pyradix": "pyradix-radiomics"}
    return peer_python(name, packages[name]) if name in packages else sys.executable


def serve(name, params, pairs):
    """In the contender's interpreter: the CPU seconds for each pair of files, after one call to warm up."""
    contender = globals()[name](params)
    contender(*files_of("LIDC-IDRI-0001_n1"))
    repeats = 1 if name in ("pyradiomics", "pyradix") else 2
    print(json.dumps([cpu_time(lambda pair=pair: contender(*pair), repeats) for pair in json.loads(pairs)]))


def timed(name, params, pairs):
    done = run(interpreter(name), "-m", __spec__.name, "serve", name, params, json.dumps(pairs, default=str))
    return json.loads(done.stdout.splitlines()[-1]), done.peak_mb


def files_of(case):
    return [str(IMAGING / f"lidc_nodules/{case}_{part}.nii.gz") for part in ("ct", "mask")]


def lidc(held_out=False):
    """The tuning half has patient ids with an even CRC-32."""
    with (IMAGING / "tables/lidc_nodules.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    return [row for row in rows if not held_out or zlib.crc32(row["patient_id"].encode()) % 2]


def nodules(scratch):
    """From files to values, for five nodules near each size."""
    rows = [row for row in lidc(held_out=True) if row["has_reference"] == "0"]
    sizes = (6, 12, 28)
    chosen = [sorted(rows, key=lambda row: abs(float(row["diameter_mm"]) - size))[:5] for size in sizes]
    pairs = [files_of(row["case"]) for group in chosen for row in group]
    mine, _ = timed("ours", NATIVE, pairs)
    for peer, target in (("pyradiomics", "15"), ("pyradix", "5"), ("pictologics", "1")):
        theirs, _ = timed(peer, NATIVE, pairs)
        for group, size in enumerate(sizes):
            ours_mean, their_mean = (sum(times[5 * group : 5 * group + 5]) / 5 for times in (mine, theirs))
            show(f"1316 features, about {size} mm", ours_mean, peer, their_mean, target)


def write_volume(folder):
    """The 18 whole slices of the DICOM case, repeated back and forth to 300 of 1.25 mm, in four formats."""
    import numpy as np

    from nodulekit.imaging import Grid, read_scan, write_raster
    from nodulekit_radiomics.simulator import ct_slices

    folder = Path(folder)
    scan = read_scan(IMAGING / "lidc_0001_dicom/ct")
    image = np.pad(scan.read(scan.grid.box).astype(np.int16), [(141, 141), (0, 0), (0, 0)], "reflect")
    drawn = read_scan(IMAGING / "lidc_0001_dicom/mask.nrrd")
    mask = np.pad(drawn.read(drawn.grid.box), [(141, 141), (0, 0), (0, 0)])
    grid = Grid.from_steps(image.shape, [-166, -171.75, -400], scan.grid.steps * [[0.5], [1], [1]])
    for suffix in (".nii", ".nii.gz", ".nrrd"):
        write_raster(folder / f"ct{suffix}", grid, image)
        write_raster(folder / f"mask{suffix}", grid, mask)
    (folder / "ct").mkdir()
    for dataset in ct_slices(image, grid, "benchmark", "benchmark"):
        dataset.save_as(folder / f"ct/{dataset.InstanceNumber}.dcm", enforce_file_format=True)


def volume(scratch):
    run(sys.executable, "-m", __spec__.name, "write_volume", scratch)  # a child inherits our peak memory
    cropping = scratch / "precrop.yaml"
    cropping.write_text(NATIVE.read_text() + "  preCrop: true\n")
    formats = {
        "NIfTI": ("ct.nii", "mask.nii"),
        "gzip NIfTI": ("ct.nii.gz", "mask.nii.gz"),
        "gzip NRRD": ("ct.nrrd", "mask.nrrd"),
        "DICOM": ("ct", "mask.nii"),
    }
    pairs = [[scratch / name for name in pair] for pair in formats.values()]
    theirs, _ = timed("pyradiomics", cropping, pairs)
    mine, peak = timed("ours", cropping, pairs)
    for name, own, other in zip(formats, mine, theirs, strict=True):
        show(f"512x512x300 {name}, `preCrop`, {peak:.0f} MB", own, "pyradiomics", other, "40")
    for params, how in (("", "our defaults"), (NATIVE, "native grid, no crop")):
        (own,), peak = timed("ours", params, pairs[-1:])
        show(f"512x512x300 DICOM, {how}, {peak:.0f} MB", own)


def write_formats(folder):
    """In the peers' interpreter: the first 100 slices of `write_volume`'s series, in each further format."""
    import imagecodecs
    import pydicom
    import SimpleITK
    from pydicom.fileset import FileSet

    folder, disc = Path(folder), FileSet()
    image = SimpleITK.ReadImage(folder / "ct.nii")[:, :, :100]
    SimpleITK.WriteImage(image, folder / "ct.mhd")
    SimpleITK.WriteImage(image, folder / "ct.mha", useCompression=True)
    (folder / "htj2k").mkdir()
    with zipfile.ZipFile(folder / "ct.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in (folder / f"ct/{number}.dcm" for number in range(1, 101)):
            archive.write(path, path.name)
            dataset = pydicom.dcmread(path)
            dataset.StudyDate, dataset.StudyTime, dataset.StudyID = "20250101", "1200", "1"
            disc.add(dataset)
            dataset.PixelData = pydicom.encaps.encapsulate([imagecodecs.htj2k_encode(dataset.pixel_array)])
            dataset["PixelData"].VR, dataset.file_meta.TransferSyntaxUID = "OB", pydicom.uid.HTJ2KLossless
            dataset.save_as(folder / "htj2k" / path.name)
    disc.write(folder / "disc")


def read_ours(path):
    from nodulekit.imaging import read_scan

    scan = read_scan(path)
    return scan.read(scan.grid.box).copy()  # a mapped file is not read until it is used


def read_usual(path):
    import numpy as np
    import pydicom
    import SimpleITK
    from pydicom.fileset import FileSet

    if path.suffix in (".mha", ".mhd"):
        return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            slices = [pydicom.dcmread(io.BytesIO(archive.read(name))) for name in archive.namelist()]
    elif path.name == "DICOMDIR":
        slices = [instance.load() for instance in FileSet(path)]
    else:
        slices = [pydicom.dcmread(file) for file in path.iterdir()]
    slices.sort(key=lambda one: float(one.ImagePositionPatient[2]))
    return np.array([pydicom.pixels.apply_rescale(one.pixel_array, one) for one in slices])


def time_readers(reader, *paths):
    """In the reader's interpreter: for each path, the CPU seconds to read every voxel, and their sum."""
    read = globals()[reader]
    print(json.dumps([[cpu_time(partial(read, Path(path))), float(read(Path(path)).sum())] for path in paths]))


def readers(scratch):
    peers = peer_python("ct-readers", "SimpleITK", "pydicom", "pylibjpeg", "pylibjpeg-openjpeg", "imagecodecs")
    run(sys.executable, "-m", __spec__.name, "write_volume", scratch)
    run(peers, "-m", __spec__.name, "write_formats", scratch)
    formats = {
        "ct.mhd": ("MetaImage", "SimpleITK"),
        "ct.mha": ("compressed MetaImage", "SimpleITK"),
        "ct.zip": ("zipped DICOM", "pydicom"),
        "disc/DICOMDIR": ("DICOMDIR", "pydicom"),
        "htj2k": ("HTJ2K DICOM", "pydicom"),
    }
    paths = [scratch / name for name in formats]
    mine, theirs = (
        json.loads(run(python, "-m", __spec__.name, "time_readers", reader, *paths).stdout)
        for python, reader in ((sys.executable, "read_ours"), (peers, "read_usual"))
    )
    for (name, peer), (own, own_sum), (other, other_sum) in zip(formats.values(), mine, theirs, strict=True):
        assert own_sum == other_sum, name
        show(f"Read 512x512x100 {name}", own, peer, other, "0.5")


def write_study(folder, rows, options):
    """Labelled by the radiologists' median rating, which is an opinion and not pathology."""
    folder.mkdir()
    lines = [f"{row['case']},{row['patient_id']},{int(float(row['malignancy_median']) > 3)}" for row in rows]
    (folder / "samples.csv").write_text("\n".join(["sample_id,patient_id,label", *lines]))
    ct, mask = files_of("{sample_id}")
    settings = "".join(f"{key} = '{value}'\n" for key, value in {"mask": mask, **options}.items())
    (folder / "study.toml").write_text(
        f"[modalities.radiomics]\nsource = '{ct}'\n[modalities.radiomics.options]\n{settings}"
    )
    return folder


def assemble(scratch):
    """The whole command, start-up included, against the peer's warm loop over every 20th nodule by size."""
    rows = sorted(lidc(), key=lambda row: int(row["mask_voxels"]))
    folder = write_study(scratch / "all", rows, {"params": NATIVE})
    theirs, _ = timed("pyradiomics", NATIVE, [files_of(row["case"]) for row in rows[10::20]])
    timed("ours", NATIVE, [])  # compiles the kernels, if this is the first run
    done = run(NODULEKIT, "assemble", folder, "-o", scratch / "cohort.h5mu", "--jobs", 1)
    show(f"`assemble`, per nodule of {len(rows)}", done.cpu / len(rows), "pyradiomics", sum(theirs) / len(theirs), "15")


def study(scratch):
    """Train on the rated nodules, then score the DICOM case, whose patient is left out, from its raw files."""
    rows = [row for row in lidc() if float(row["malignancy_median"]) != 3 and "0001" not in row["patient_id"]]
    done = run(NODULEKIT, "train", write_study(scratch / "rated", rows, {}), "-o", scratch / "model", "--jobs", 1)
    auc = json.loads((scratch / "model/metrics.json").read_text())["auc"]
    print(f"{len(rows)} nodules, labelled by rating and not by pathology: AUC {auc}, {done.cpu:.0f} s")
    case = IMAGING / "lidc_0001_dicom"
    (scratch / "samples.csv").write_text(
        f"sample_id,mask,segment,at\nunion,{case}/mask.nrrd,,\nseg,{case}/seg.dcm,1,\nclick,,,56.2 86.3 -115.9"
    )
    (scratch / "study.toml").write_text(
        f"[modalities.radiomics]\nsource = '{case}/ct'\n"
        "options = { mask = '{mask}', segment = '{segment}', at = '{at}' }"
    )
    print(run(NODULEKIT, "score", scratch / "model/scorer.onnx", scratch / "study.toml").stdout)


if __name__ == "__main__":
    if sys.argv[1:2] in (["serve"], ["write_volume"], ["write_formats"], ["time_readers"]):
        globals()[sys.argv[1]](*sys.argv[2:])
    else:
        for part in sys.argv[1:] or ["nodules", "volume", "readers", "assemble"]:
            with tempfile.TemporaryDirectory() as folder:
                globals()[part](Path(folder))

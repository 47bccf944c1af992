"""Simulated CT: a small DICOM series with a SEG for each nodule. It says nothing about accuracy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.sr.codedict import codes
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from scipy import ndimage

from nodulekit import ModalityConfig, SimulatedSample
from nodulekit.imaging import Array, Grid

_FIELD_MM = np.array([30.0, 40.0, 40.0])
_SLICE_MM = (2.5, 2.0, 1.5)  # each site has its own


def simulate(folder: Path, samples: Sequence[SimulatedSample], rng: np.random.Generator) -> dict[str, ModalityConfig]:
    sites = sorted({sample.site for sample in samples})
    (folder / "masks").mkdir(parents=True, exist_ok=True)
    for sample in samples:
        spacing = np.array([_SLICE_MM[sites.index(sample.site) % len(_SLICE_MM)], 0.8, 0.8])
        origin = rng.uniform([-120, -80, -250], [80, 60, -100]).round(1)
        grid = Grid.from_steps((_FIELD_MM / spacing).round().astype(int), origin, np.diag(spacing)[:, ::-1])
        image, mask = simulated_nodule(grid, sample.signal, rng)
        slices = ct_slices(image, grid, sample.patient_id, seed=str(rng.integers(1 << 62)))
        series = folder / "ct" / sample.sample_id
        series.mkdir(parents=True, exist_ok=True)
        for dataset in slices:
            dataset.save_as(series / f"{dataset.InstanceNumber:03}.dcm", enforce_file_format=True)
        segmentation(slices, {"Nodule": mask}).save_as(folder / "masks" / f"{sample.sample_id}.dcm")
    return {"radiomics": ModalityConfig(source=("ct/{sample_id}",), options={"mask": "masks/{sample_id}.dcm"})}


def simulated_nodule(grid: Grid, signal: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """An image and its mask. With more `signal` the nodule is larger, more lobed and less even."""

    def waves(width_mm: float) -> Array:
        field = ndimage.gaussian_filter(rng.normal(size=grid.shape), width_mm / grid.spacing, mode="wrap")
        return np.asarray(field / field.std())

    radius = np.clip(4.8 * np.exp(0.22 * signal + rng.normal(0, 0.1)), 3, 11)
    unevenness = np.exp(0.3 * np.clip(signal, -3, 3) + rng.normal(0, 0.15))
    offsets = (np.moveaxis(np.indices(tuple(grid.shape)), 0, -1) - (grid.shape - 1) / 2) * grid.spacing
    depth = radius * (1 + 0.06 * unevenness * waves(2.5)) - np.linalg.norm(offsets, axis=-1)
    lung, tissue = -850 + 20 * waves(1.5), rng.normal(10, 30) + 30 * unevenness * waves(1.2)
    image = lung + (tissue - lung) * (1 + np.tanh(depth / 0.8)) / 2 + rng.normal(0, 15, grid.shape)
    return image.round().clip(-1024, 3071).astype(np.int16), depth > 0


def ct_slices(image: Array, grid: Grid, patient_id: str, seed: str) -> list[Dataset]:
    """One CT Image object for each slice, with UIDs that follow from `seed`."""
    uids = {
        keyword: generate_uid(entropy_srcs=[seed, keyword])
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
    }
    unknown = (
        *("PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID", "AccessionNumber"),
        *("ReferringPhysicianName", "PositionReferenceIndicator", "KVP", "AcquisitionNumber"),
    )
    shared: dict[Any, Any] = {
        **uids,
        **dict.fromkeys(unknown),
        "SOPClassUID": CTImageStorage,
        "Modality": "CT",
        "ImageType": ["DERIVED", "SECONDARY", "AXIAL"],
        "Manufacturer": "nodulekit",
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientName": "Simulated^Patient",
        "PatientID": patient_id,
        "PatientPosition": "HFS",
        "SeriesNumber": 1,
        "SeriesDescription": "Simulated CT",
        "ImageOrientationPatient": grid.directions[:0:-1].ravel().round(8).tolist(),
        "PixelSpacing": grid.spacing[1:].round(8).tolist(),
        "SliceThickness": round(grid.spacing[0], 6),
        "RescaleSlope": 1,
        "RescaleIntercept": -1024,
        "Rows": image.shape[1],
        "Columns": image.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 0,
    }
    slices = []
    for depth, plane in enumerate(image):
        dataset = Dataset()
        dataset.update(shared)
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.SOPInstanceUID = generate_uid(entropy_srcs=[seed, str(depth)])
        dataset.InstanceNumber = depth + 1
        dataset.ImagePositionPatient = grid.points([depth, 0, 0]).round(6).tolist()
        dataset.PixelData = (plane + 1024).astype("<u2").tobytes()
        slices.append(dataset)
    return slices


def segmentation(slices: Sequence[Dataset], masks: dict[str, Array], kind: str = "BINARY") -> Dataset:
    """A DICOM SEG with one segment for each named mask."""
    descriptions = [
        highdicom.seg.SegmentDescription(
            number, name, codes.SCT.MorphologicallyAbnormalStructure, codes.SCT.Nodule, "MANUAL"
        )
        for number, name in enumerate(masks, 1)
    ]
    series_uid, instance_uid = (generate_uid(entropy_srcs=[slices[0].SOPInstanceUID, part]) for part in "SI")
    return highdicom.seg.Segmentation(
        slices,
        np.stack(list(masks.values()), axis=-1),
        kind,
        descriptions,
        series_instance_uid=series_uid,
        series_number=2,
        sop_instance_uid=instance_uid,
        instance_number=1,
        manufacturer="nodulekit",
        manufacturer_model_name="simulator",
        software_versions="1",
        device_serial_number="0",
        content_description="Simulated nodule",
    )

"""Names for the files that people give in place of a scan or a mask."""

from pathlib import Path

_KINDS = {
    "a NIfTI file": (".nii", ".nii.gz"),
    "an NRRD file": (".nrrd", ".nhdr"),
    "a MetaImage file": (".mha", ".mhd"),
    "a ZIP archive": (".zip",),
    "voxels without their .mhd or .nhdr header": (".raw", ".zraw", ".raw.gz"),
    "half of an Analyze or NIfTI pair": (".hdr", ".img", ".hdr.gz", ".img.gz"),
    "an array with no geometry": (".npy", ".npz", ".mat", ".pt"),
    "a picture with no geometry": (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"),
    "a surface mesh": (".stl", ".obj", ".ply", ".vtp"),
    "an archive that must be unpacked first": (
        *(".tar", ".tar.gz", ".tgz", ".7z", ".rar", ".iso"),
        *(".dcm.gz", ".mha.gz", ".mhd.gz", ".nrrd.gz"),
    ),
}


def kind_of(path: Path) -> str:
    """What its name says that a file is; empty if it says nothing."""
    return next((kind for kind, suffixes in _KINDS.items() if path.name.lower().endswith(suffixes)), "")

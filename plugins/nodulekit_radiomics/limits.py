"""The masks that are too small or too large to measure."""

import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging import Patch
from nodulekit_radiomics.parameters import Settings

MAX_MASK_VOXELS = 1 << 23


class Unmeasurable(InputError):
    """A mask that has no features. The engine knows no files, so its caller adds the name."""


def check_mask(mask: Patch, settings: Settings) -> None:
    voxels, dimensions = np.count_nonzero(mask.values), int((mask.box.shape > 1).sum())
    if dimensions < settings.minimumROIDimensions or voxels <= (settings.minimumROISize or 1):
        raise Unmeasurable(
            f"the mask is too small for texture: {voxels} voxel(s) spanning {dimensions} dimension(s); "
            "outline the whole nodule"
        )
    if voxels > MAX_MASK_VOXELS:
        raise Unmeasurable(
            f"the mask has {voxels:,} voxels, past the limit of {MAX_MASK_VOXELS:,}; "
            "check that it marks the nodule and not the background"
        )

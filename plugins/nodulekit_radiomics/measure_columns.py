"""The columns of the measures. They stand apart from the code, so that reading a table loads no kernel."""

from typing import TYPE_CHECKING

from nodulekit import Feature

if TYPE_CHECKING:
    from nodulekit.imaging import Measures

NODULE_TYPES = ("solid", "part-solid", "ground-glass")

MEASURES = (
    Feature(name="long_diameter_mm", unit="mm", concept="diameter", minimum=0),
    Feature(name="short_diameter_mm", unit="mm", concept="short_diameter", minimum=0),
    Feature(name="mean_diameter_mm", unit="mm", concept="mean_diameter", minimum=0),
    Feature(name="diameter_product_mm2", unit="mm2", concept="diameter_product", minimum=0),
    Feature(name="volume_mm3", unit="mm3", concept="volume", minimum=0),
    Feature(name="mean_attenuation_hu", unit="HU", concept="mean_attenuation"),
    Feature(name="solid_diameter_mm", unit="mm", concept="solid_diameter", minimum=0),
    Feature(name="solid_fraction", minimum=0, maximum=1),
    Feature(name="nodule_type", categories=NODULE_TYPES, concept="nodule_type"),
)


def measure_values(measures: "Measures") -> list[float]:
    """One number for each of `MEASURES`."""
    stated = [(column, getattr(measures, column.name)) for column in MEASURES]
    return [column.categories.index(value) if column.categories else value for column, value in stated]

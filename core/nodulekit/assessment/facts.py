"""All that is known of one nodule, as the cells of a table's row: measured, from the header, and given."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from nodulekit.assessment.given import Stated
from nodulekit.assessment.nodules import MeasuredNodule
from nodulekit.schema.findings import Finding
from nodulekit.tables.names import name_key

End = Literal["low", "high"]
Cells = dict[str, tuple[str, Any]]
"""By concept: a column's name, and the value."""

LEVELS = {"solid": "solid", "part-solid": "part_solid", "ground-glass": "non_solid"}
"""Each measured type as a clinical table's level."""


@dataclass(frozen=True)
class Facts:
    nodule: MeasuredNodule
    count: int
    """The patient's nodules: as given, or else as many as were measured."""
    given: Mapping[str, Stated]
    """They take the place of what was measured or read from the header."""

    def row(self, end: End | None = None) -> dict[str, Any]:
        """By column. With an `end`, the measured sizes are at that end of their intervals."""
        cells = self._patient() | self._sizes(end) | self._growth()
        if self._is_unchanged_but_of_doubtful_type():
            del cells["previous_solid_diameter"]
        return self._with_given(cells)

    def row_without_sizes(self) -> dict[str, Any]:
        """For a scorer that takes today's measures from the CT, as it does in a study."""
        sizes = self._sizes(None)
        earlier = {concept: cell for concept, cell in sizes.items() if concept.startswith("previous_")}
        return self._with_given(self._patient() | earlier | self._growth())

    def measure_findings(self) -> list[Finding]:
        """The doubts about today's outline and measures. A value that was given settles those about it."""
        today, sample_id = self.nodule.today, self.nodule.sample_id
        found = dict.fromkeys([*today.marked.findings, *today.measures.findings(today.marked.scan.sample_id)])
        return [finding._replace(sample_id=sample_id) for finding in found if finding.feature not in self.given]

    def _is_unchanged_but_of_doubtful_type(self) -> bool:
        """If such a nodule has a solid part that is missed today, it was missed before too, and so is not new."""
        earlier, growth, now = self.nodule.earlier, self.nodule.growth, self.nodule.today.measures
        if earlier is None or growth is None or growth.growing != "no":
            return False
        if not earlier.measures.nodule_type == now.nodule_type == "ground-glass":
            return False
        if "nodule_type" in self.given:
            return self.given["nodule_type"].value != LEVELS[now.nodule_type]
        return bool(now.other_types and earlier.measures.other_types)

    def _with_given(self, cells: Cells) -> dict[str, Any]:
        cells |= {concept: (stated.name, stated.text or None) for concept, stated in self.given.items()}
        return dict(cells.values())

    def _patient(self) -> Cells:
        header = self.nodule.today.header
        cells: Cells = {
            "age": ("age_years", header.age_years),
            "sex": ("sex", header.sex),
            "nodule_count": ("nodule_count", self.count),
        }
        return {concept: cell for concept, cell in cells.items() if cell[1] is not None}

    def _sizes(self, end: End | None) -> Cells:
        """Both scans are moved alike, since the question is on which side of a limit the nodule lies."""
        now = self.nodule.today.measures
        length = getattr(now.long_diameter_interval, end) / now.long_diameter_mm if end else 1
        volume = getattr(now.volume_interval, end) / now.volume_mm3 if end else 1
        cells: Cells = {
            "diameter": ("diameter_mm", now.long_diameter_mm * length),
            "short_diameter": ("short_diameter_mm", now.short_diameter_mm * length),
            "volume": ("volume_mm3", now.volume_mm3 * volume),
            "nodule_type": ("nodule_type", now.nodule_type),
        }
        stated_type = self.given["nodule_type"].value if "nodule_type" in self.given else now.nodule_type
        if now.nodule_type == "part-solid" and name_key(str(stated_type)) == name_key("part-solid"):
            cells["solid_diameter"] = "solid_diameter_mm", now.solid_diameter_mm * length
        if self.nodule.earlier:
            then = self.nodule.earlier.measures
            cells |= {
                "previous_diameter": ("previous_diameter_mm", then.long_diameter_mm * length),
                "previous_short_diameter": ("previous_short_diameter_mm", then.short_diameter_mm * length),
                "previous_solid_diameter": ("previous_solid_diameter_mm", then.solid_diameter_mm * length),
                "previous_volume": ("previous_volume_mm3", then.volume_mm3 * volume),
            }
        return cells

    def _growth(self) -> Cells:
        growth = self.nodule.growth
        if growth is None:
            return {}
        cells: Cells = {"scan_interval": ("scan_interval_days", growth.days)}
        if growth.growing != "uncertain":
            cells["growing"] = "growing", growth.growing
        if growth.growing == "yes":
            cells["volume_doubling_time"] = "volume_doubling_time_days", growth.volume_doubling_time_days
        return cells

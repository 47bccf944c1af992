"""What a study may set for the methylation extractor."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, NonNegativeInt, PositiveInt, field_validator, model_validator

from nodulekit import FILE_DETAIL, Options
from nodulekit.schema import Frozen
from nodulekit_methylation.genome.regions import is_too_large, read_panel
from nodulekit_methylation.panel import Panel, Region

Fraction = Annotated[float, Field(ge=0, le=1)]
Bases = Annotated[int, Field(ge=0, le=10_000)]

UMI_SOURCES = ("auto", "none", "MI", "RX", "name")
PRESETS: dict[str, dict[str, JsonValue]] = {
    "methyldackel": {"min_mapping_quality": 10, "min_base_quality": 5, "min_conversion": 0, "umi": "none"}
}


class ReadRules(Frozen):
    """How reads become molecules. Modalities that agree on these share one pass over a file."""

    chemistry: Literal["bisulfite", "em-seq", "taps", "5-base"] = "bisulfite"
    directional: bool = False
    """Declares that a read's FLAG tells its strand, for files with no XG, YD, ZS or XO tag."""
    min_mapping_quality: Annotated[int, Field(ge=0, le=255)] = 20
    min_base_quality: Annotated[int, Field(ge=0, le=60)] = 20
    min_conversion: Fraction = 0.95
    """The share of a fragment's cytosines outside CpGs that must read as unmethylated."""
    min_call_probability: Annotated[float, Field(ge=0.5, le=1)] | None = None
    """A call from MM and ML tags that is less sure than this is missing."""
    proper_pairs: bool = True
    trim_read1: tuple[Bases, Bases] = (0, 0)
    """Bases to ignore at the 5' and the 3' end of read 1, or of single reads."""
    trim_read2: tuple[Bases, Bases] = (0, 0)
    umi: str = "auto"
    """One of `UMI_SOURCES`, or a regular expression whose group finds the UMI in the read's name."""
    deduplicate_by_position: bool = False
    """Collapse fragments with equal ends even without a UMI. Never for amplicons."""

    @property
    def inverted(self) -> bool:
        """Whether it is the methylated cytosines that are converted."""
        return self.chemistry in ("taps", "5-base")

    @field_validator("chemistry", mode="before")
    @classmethod
    def _any_spelling(cls, value: Any) -> Any:
        spelt = re.sub(r"[-_ ]", "", str(value).lower())
        return {"emseq": "em-seq", "5base": "5-base", "bisulphite": "bisulfite"}.get(spelt, spelt)

    @field_validator("trim_read1", "trim_read2", mode="before")
    @classmethod
    def _pair(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) else value

    @field_validator("umi")
    @classmethod
    def _source_or_pattern(cls, value: str) -> str:
        if source := next((name for name in UMI_SOURCES if name.lower() == value.lower()), None):
            return source
        try:
            if re.compile(value).groups == 1:
                return value
        except re.error:
            pass
        raise ValueError(f"use one of {', '.join(UMI_SOURCES)}, or a regular expression with one group")


class MethylationOptions(Options, ReadRules):
    features: Literal["sites", "regions", "comethylation", "haplotypes", "depth"] | None = None
    """By default `regions` when there is a panel of them, else `sites`."""
    # Neither file is fingerprinted: the card holds all that a scorer needs of them, and a genome is large.
    regions: Annotated[Path | None, FILE_DETAIL] = None
    """A BED file. Without one, each contig of the reference is a region."""
    reference: Annotated[Path | None, FILE_DETAIL] = None
    panel: tuple[Region, ...] | None = Field(None, repr=False)
    """What `regions` and `reference` said, as a scorer's card keeps it. It overrides both."""
    sites_from_genome: Literal[True] | None = None
    """In a card with no panel: a whole genome placed the sites, so the scorer's columns are known to be CpGs."""
    cpg_numbers: tuple[int, ...] | None = Field(None, repr=False)
    """In a card: wgbs_tools' number of each region's first CpG, as the whole genome gave it for pat files."""
    preset: Literal["methyldackel"] | None = None
    min_depth: PositiveInt = 1
    """A site or region with fewer calls or fragments is missing."""
    min_methylated: NonNegativeInt = 0
    """A site with fewer methylated calls has a beta of 0."""
    window: PositiveInt = 5
    """A fragment is co-methylated when this many consecutive CpGs hold `window_methylated` methylated ones."""
    window_methylated: PositiveInt = 3
    flag_depth: float = 20
    """Flag a sample with a lower mean depth over the panel's CpGs."""
    flag_conversion: Fraction = 0.98
    flag_duplicates: Fraction = 0.95
    flag_m_bias: Fraction = 0.15
    scale: Annotated[Literal["fraction", "percent", "m-value"] | None, FILE_DETAIL] = None
    """For files that hold levels with no counts."""
    max_detection_p: Fraction | None = None
    """An array's probe with a higher detection p-value is missing. By default, 0.01."""
    merged_strands: Annotated[bool, FILE_DETAIL] = False
    """Declares that a file with no strand column has one row per CpG, at its C."""

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        features = given.get("features") or ("regions" if given.get("regions") else "sites")
        return PRESETS.get(str(given.get("preset")), {}) | given | {"features": features}

    @model_validator(mode="after")
    def _window_can_be_met(self) -> Self:
        if self.window_methylated > self.window:
            raise ValueError("window_methylated cannot exceed window")
        return self

    def read_rules(self) -> ReadRules:
        return ReadRules(**{name: getattr(self, name) for name in ReadRules.model_fields})

    def load_panel(self) -> Panel | None:
        if self.panel:
            return _laid_out(self.panel)
        if not (self.regions or self.reference):
            return None
        return _laid_out(read_panel(self.regions, self.reference))

    def portable(self) -> dict[str, JsonValue]:
        if self.reference and not (self.regions or self.panel) and is_too_large(self.reference):
            return super().portable() | {"sites_from_genome": True}
        panel = self.load_panel()
        if panel is None:
            return super().portable()
        regions: JsonValue = [region.model_dump(mode="json", exclude_defaults=True) for region in panel.regions]
        return super().portable() | {"panel": regions}


_laid_out = lru_cache(maxsize=4)(Panel)

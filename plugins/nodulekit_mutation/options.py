"""The mutation extractor's options. Those that name columns, genes and sites are beside the code that reads them."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from nodulekit import FILE_DETAIL
from nodulekit_mutation.formats.columns import ColumnOptions
from nodulekit_mutation.genes import GeneOptions
from nodulekit_mutation.sites import SiteOptions


class MutationOptions(GeneOptions, SiteOptions, ColumnOptions):
    sequenced: Annotated[Path | None, FILE_DETAIL] = None
    """A table of the samples behind a cohort's MAF. Those that have no row in it get zeros."""
    white_cell_ratio: Annotated[float, Field(ge=1)] = 10.0
    """A variant is kept if its fraction in plasma is at least this many times that in white cells."""
    min_alt_reads: Annotated[int, Field(ge=1)] = 1
    literal: bool = False
    """Leave truncated tumour suppressors in level 3, unless they are hotspots."""

    def files_that_matter(self) -> list[str]:
        """None: a card holds every list or its digest, even one that happens to equal the built-in list."""
        return []

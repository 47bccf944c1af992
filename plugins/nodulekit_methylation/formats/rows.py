"""What every file with a row per cytosine comes down to."""

from typing import NamedTuple

from nodulekit.schema import Bools, Floats, Ints
from nodulekit_methylation.genome.columns import Columns


class Rows(NamedTuple):
    columns: Columns
    position: Ints
    """0-based: of the CpG's C if `placed`, else of its C or its G."""
    methylated: Floats
    depth: Floats
    placed: bool
    counted: bool = True
    """If not, the file held only levels, and each of its rows stands as one call."""
    in_cpgs: bool = False
    """Whether the rows themselves say that they are CpGs."""
    at_contig: int = 1


def is_reverse(columns: Columns, column: int) -> Bools:
    return columns.is_any(column, ("-", "R", "r"))

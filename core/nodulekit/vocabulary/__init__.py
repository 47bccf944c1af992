"""Names, units and analytes that the core and several plugins share.

`nodulekit.vocabulary.measurements` reads tables of them; it needs `nodulekit.tables`, so import it by name.
"""

from nodulekit.tables.names import YES_NO, name_key, text_key
from nodulekit.tables.units import conversion_factor, is_unit, physical_limits, split_unit
from nodulekit.vocabulary.analytes import ANALYTES
from nodulekit.vocabulary.variables import Header, Quantity, Variable, Vocabulary, spelling_key

__all__ = [
    "ANALYTES",
    "YES_NO",
    "Header",
    "Quantity",
    "Variable",
    "Vocabulary",
    "conversion_factor",
    "is_unit",
    "name_key",
    "physical_limits",
    "spelling_key",
    "split_unit",
    "text_key",
]

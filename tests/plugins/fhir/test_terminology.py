"""Both code systems end in a check digit, which catches a mistyped code."""

import pytest

from nodulekit.vocabulary import conversion_factor
from nodulekit_fhir.terminology import (
    ANSWERS,
    CONCEPTS,
    LUNG_CANCERS,
    NOT_BLOOD,
    SITES,
    SNOMED,
    SNOMED_CONCEPTS,
    from_ucum,
)


def passes_luhn(code):
    digits = [int(digit) for digit in reversed(code.replace("-", ""))]
    return sum(sum(divmod(digit * (1 + at % 2), 10)) for at, digit in enumerate(digits)) % 10 == 0


def passes_verhoeff(code):
    """A product in the dihedral group of order 10, of each digit permuted once for each place before it."""
    product = 0
    for at, digit in enumerate(map(int, reversed(code))):
        for _ in range(at):
            digit = (1, 5, 7, 6, 2, 8, 3, 0, 9, 4)[digit]
        product = (product + (digit if product < 5 else -digit)) % 5 + 5 * ((product < 5) != (digit < 5))
    return product == 0


def test_check_digits():
    assert not passes_luhn("2093-6") and not passes_verhoeff("8571006")
    assert [code for code in CONCEPTS if not passes_luhn(code)] == []
    answers = [code for system, code in ANSWERS if system == SNOMED]
    snomed = [*answers, *SNOMED_CONCEPTS, *SITES, *NOT_BLOOD, *LUNG_CANCERS]
    assert [code for code in snomed if not passes_verhoeff(code)] == []


@pytest.mark.parametrize(
    ("code", "unit"),
    [("[arb'U]/mL", "U/mL"), ("k[IU]/L", "U/mL"), ("{#}/nL", "10^9/L"), ("10*3/mm3", "10^9/L"), ("{count}", "")],
)
def test_ucum_spellings(code, unit):
    assert conversion_factor(from_ucum(code), unit) == 1

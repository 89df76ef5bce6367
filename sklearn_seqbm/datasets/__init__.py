"""Small sets of real strings and real speech, and two tasks of Williams and Hinton."""

from ._agreement import make_agreement_strings
from ._cross_product import make_cross_product_strings
from ._shipped import load_japanese_vowels, load_monosyllables, load_place_names, load_stress

__all__ = [
    "load_japanese_vowels",
    "load_monosyllables",
    "load_place_names",
    "load_stress",
    "make_agreement_strings",
    "make_cross_product_strings",
]

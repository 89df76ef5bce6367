"""Small sets of real strings and real speech, and the task of Williams and Hinton."""

from ._cross_product import make_cross_product_strings
from ._shipped import load_japanese_vowels, load_monosyllables, load_place_names

__all__ = [
    "load_japanese_vowels",
    "load_monosyllables",
    "load_place_names",
    "make_cross_product_strings",
]

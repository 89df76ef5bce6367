"""The data sets that ship in the package."""

from importlib.resources import files
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._parameters import check_values, one_of

_MONOSYLLABLES = """\
English one-syllable words of 3 to 7 letters: 5,750 for training and 1,437 for testing. They come
from the CMU Pronouncing Dictionary, and are kept where SCOWL has the word too. Both licence notices
are in the package, in datasets/data/monosyllables."""

_PLACE_NAMES = """\
One-word place names of 8 countries, 1,500 each, in lower case: 9,600 for training and 2,400 for
testing. They come from GeoNames (geonames.org), under a Creative Commons Attribution licence."""

_JAPANESE_VOWELS = """\
Nine speakers saying "ae": 270 utterances for training and 370 for testing, each of 7 to 29 frames
of 12 cepstral coefficients. The label is the speaker. This is the Japanese Vowels set of Kudo,
Toyama and Shimbo, from the UCI Machine Learning Repository, under the CC BY 4.0 licence."""

_STRESS = """\
English words of two syllables or more, as space-separated phonemes: 8,000 for training and 2,000
for testing. A vowel's tag is its stress: 1 for primary, 2 for secondary and 0 for none. A
consonant's tag is "-". They come from the CMU Pronouncing Dictionary, whose licence notice is in
the package, in datasets/data/stress."""


def _lines(folder: str, name: str) -> list[str]:
    return (files(__package__) / "data" / folder / name).read_text(encoding="utf-8").splitlines()


def _parts(subset: str) -> list[str]:
    check_values({"subset": one_of("train", "test", "all")}, {"subset": subset})
    return ["train", "test"] if subset == "all" else [subset]


def load_monosyllables(*, subset: str = "train") -> Bunch:
    """Load English one-syllable words, from the CMU Pronouncing Dictionary and SCOWL.

    Parameters
    ----------
    subset : {"train", "test", "all"}, default="train"
        5,750 words, 1,437 others, or both in that order.

    Returns
    -------
    Bunch
        ``data`` is the list of words, ``pronunciations`` their space-separated phonemes, and
        ``DESCR`` a description with the credits.

    Examples
    --------
    >>> from sklearn_seqbm.datasets import load_monosyllables
    >>> words = load_monosyllables()
    >>> words.data[0], words.pronunciations[0]
    ('ached', 'EY K T')
    """
    words = [word for part in _parts(subset) for word in _lines("monosyllables", f"{part}.txt")]
    sounds = dict(line.split("\t") for line in _lines("monosyllables", "pronunciations.tsv")[1:])
    return Bunch(data=words, pronunciations=[sounds[word] for word in words], DESCR=_MONOSYLLABLES)


def load_place_names(*, subset: str = "train", return_X_y: bool = False) -> Any:
    """Load place names labelled by country, from GeoNames.

    Parameters
    ----------
    subset : {"train", "test", "all"}, default="train"
        9,600 names, 2,400 others, or both in that order.
    return_X_y : bool, default=False
        Whether to return ``(data, target)`` alone.

    Returns
    -------
    Bunch or tuple
        ``data`` is the list of names, ``target`` an array of their countries, ``target_names``
        the 8 countries, and ``DESCR`` a description with the credit.

    Examples
    --------
    >>> from sklearn_seqbm.datasets import load_place_names
    >>> names, countries = load_place_names(return_X_y=True)
    >>> print(names[0], countries[0])
    lindenau Germany
    """
    lines = [line for part in _parts(subset) for line in _lines("place_names", f"{part}.tsv")[1:]]
    names, countries = zip(*(line.split("\t") for line in lines), strict=True)
    data, target = list(names), np.array(countries)
    if return_X_y:
        return data, target
    return Bunch(data=data, target=target, target_names=np.unique(target), DESCR=_PLACE_NAMES)


def load_stress(*, subset: str = "train", return_X_y: bool = False) -> Any:
    """Load words as phonemes tagged with their stress, from the CMU Pronouncing Dictionary.

    Parameters
    ----------
    subset : {"train", "test", "all"}, default="train"
        8,000 words, 2,000 others, or both in that order.
    return_X_y : bool, default=False
        Whether to return ``(data, target)`` alone.

    Returns
    -------
    Bunch or tuple
        ``data`` is the list of words, each a string of space-separated phonemes. ``target`` has a
        list of tags for each: ``"1"``, ``"2"`` or ``"0"`` for a vowel with primary, secondary or no
        stress, and ``"-"`` for a consonant. ``target_names`` has the 4 tags, and ``DESCR`` a
        description with the credit.

    Examples
    --------
    >>> from sklearn_seqbm.datasets import load_stress
    >>> words, stresses = load_stress(return_X_y=True)
    >>> words[0], stresses[0]
    ('S AH P IY N AH Z', ['-', '0', '-', '1', '-', '0', '-'])
    """
    rows = [
        line.split("\t") for part in _parts(subset) for line in _lines("stress", f"{part}.tsv")[1:]
    ]
    data = [word for word, _ in rows]
    target = [tags.split() for _, tags in rows]
    if return_X_y:
        return data, target
    return Bunch(data=data, target=target, target_names=np.array([*"-012"]), DESCR=_STRESS)


def load_japanese_vowels(*, subset: str = "train", return_X_y: bool = False) -> Any:
    """Load frames of speech labelled by speaker, from Kudo, Toyama and Shimbo.

    Parameters
    ----------
    subset : {"train", "test", "all"}, default="train"
        270 utterances, 370 others, or both in that order.
    return_X_y : bool, default=False
        Whether to return ``(data, target)`` alone.

    Returns
    -------
    Bunch or tuple
        ``data`` is the list of utterances, each an array of shape ``(length, 12)``. ``target`` is
        an array of their speakers, ``target_names`` the numbers 1 to 9, and ``DESCR`` a
        description with the credit.

    Examples
    --------
    >>> from sklearn_seqbm.datasets import load_japanese_vowels
    >>> utterances, speakers = load_japanese_vowels(return_X_y=True)
    >>> print(utterances[0].shape, speakers[0])
    (20, 12) 1
    """
    data: list[np.ndarray] = []
    speakers = []
    for part in _parts(subset):
        path = files(__package__) / "data" / "japanese_vowels" / f"{part}.npz"
        with path.open("rb") as file, np.load(file) as arrays:
            frames = arrays["frames"].astype(np.float64)
            data += np.split(frames, np.cumsum(arrays["lengths"])[:-1])
            speakers.append(arrays["labels"])
    target = np.concatenate(speakers)
    if return_X_y:
        return data, target
    return Bunch(data=data, target=target, target_names=np.unique(target), DESCR=_JAPANESE_VOWELS)

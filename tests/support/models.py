"""Small, quick instances of each estimator, and one way to fit and to query them all."""

import numpy as np
from sklearn.base import is_classifier

from sklearn_seqbm import (
    FrameQuantizer,
    GaussianHMMSequenceModel,
    GenerativeClassifier,
    HMMSequenceModel,
    MeanFieldStringClassifier,
    NGramSequenceModel,
    RTRBMSequenceModel,
    SequenceTagger,
)
from sklearn_seqbm._input.corpus import Corpus

WORDS = ["cat", "act", "tact", "at", "a", "taco", "coat", "cot", "tot", "cacao"]
QUICK = {"max_iter": 2, "random_state": 0}


def rtrbm(**parameters):
    return RTRBMSequenceModel(**{"n_hidden": 6, "ngram_order": 0, **QUICK, **parameters})


def ngram(**parameters):
    return NGramSequenceModel(**{"order": 3, "random_state": 0, **parameters})


def hmm(**parameters):
    return HMMSequenceModel(**{"n_states": 3, **QUICK, **parameters})


def mean_field(**parameters):
    return MeanFieldStringClassifier(**{"n_hidden": 4, **QUICK, **parameters})


def generative(**parameters):
    return GenerativeClassifier(ngram(**parameters))


def gaussian_hmm(**parameters):
    return GaussianHMMSequenceModel(**{"n_states": 3, **QUICK, **parameters})


def generative_gaussian(**parameters):
    return GenerativeClassifier(gaussian_hmm(**parameters))


def tagger(**parameters):
    return SequenceTagger(**{"n_hidden": 4, **QUICK, **parameters})


def vowel_tags(words):
    return ["".join("V" if letter in "aeiou" else "C" for letter in word) for word in words]


def quantizer(**parameters):
    return FrameQuantizer(**{"n_codes": 5, "random_state": 0, **parameters})


FRAME_MODELS = [gaussian_hmm, generative_gaussian, quantizer, mean_field]
SEQUENCE_MODELS = [rtrbm, ngram, hmm]
CLASSIFIERS = [mean_field, generative]
EVERY_MODEL = SEQUENCE_MODELS + CLASSIFIERS


def fit(model, X, n_rows=None, **options):
    """Fit with alternating labels, which the sequence models ignore."""
    return model.fit(X, np.arange(len(X) if n_rows is None else n_rows) % 2, **options)


def outputs(model, X):
    return model.predict_log_proba(X) if is_classifier(model) else model.score_samples(X)


def samples(model, n, **options):
    drawn = model.sample(n, **options)
    return drawn[0] if is_classifier(model) else drawn


def corpus_of(strings):
    codes = np.array([code for string in strings for code in string])
    return Corpus.from_lengths(codes, np.array(list(map(len, strings))))


class Tensor:
    """An array-like that, as PyTorch's does, iterates over objects that hash by identity."""

    def __init__(self, values):
        self.values = np.asarray(values)

    def __array__(self, dtype=None, copy=None):
        return self.values

    @property
    def ndim(self):
        return self.values.ndim

    def __len__(self):
        return len(self.values)

    def __iter__(self):
        return map(Tensor, self.values)

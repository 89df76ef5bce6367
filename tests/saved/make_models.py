"""Write the saved models of the current format version. A file that exists is left alone.

python tests/saved/make_models.py
"""

import pickle
from functools import partial
from pathlib import Path

import numpy as np

import sklearn_seqbm as seqbm
from sklearn_seqbm._saved.migrations import FORMAT_VERSION

WORDS = ["cat", "act", "tact", "at", "a", "taco", "coat", "cot", "tot", "cacao"]
LABELS = ["x", "y"] * 5
FRAMES = [np.tile(np.eye(3), (2, 1)), np.eye(3)[::-1]]
MANY = [a + b + end for end in ("", "t") for a in WORDS for b in WORDS]
SIGNALS = [np.random.default_rng(n).normal(n % 2, 1, (30 + n, 2)) for n in range(30)]
QUICK = {"max_iter": 3, "random_state": 0}


def cases():
    """Yield a name, a fitted estimator, and its training data."""
    rtrbm = partial(seqbm.RTRBMSequenceModel, 8, **QUICK)
    classifier = partial(seqbm.MeanFieldStringClassifier, 4, n_shared=5, n_filters=200, **QUICK)
    one_hot = partial(classifier, embedding_size=0, n_shared=0)
    gaussian = partial(seqbm.GaussianHMMSequenceModel, 2, **QUICK)
    detector = partial(seqbm.SequenceAnomalyDetector, contamination=0.1, random_state=0)
    words, many, signals = (WORDS, LABELS), (MANY, LABELS * 20), (SIGNALS, LABELS * 3)
    tagger = partial(seqbm.SequenceTagger, 4, embedding_size=4, window=3, **QUICK)
    fours = [word for word in MANY if len(word) == 4]
    vowels = [["V" if letter in "ao" else "C" for letter in word] for word in fours]
    sentences = [[letter.title() + "ing" for letter in word] for word in fours]
    dicts = [[{"letter": letter, "place": t} for t, letter in enumerate(word)] for word in fours]
    levels = [x[:30] for x in SIGNALS[:4]], [(x[:30, 0] > 0.5).tolist() for x in SIGNALS[:4]]
    mid_stream = classifier(pair_span=2).partial_fit(MANY[:120], LABELS * 12)
    for name, model, method, data in [
        ("rtrbm", rtrbm(ngram_order=3), "fit", (WORDS,)),
        ("rtrbm_streamed", rtrbm(ngram_order=3, validation_fraction=0.3), "partial_fit", (MANY,)),
        ("rtrbm_paper", rtrbm(gated=False, ngram_order=0), "partial_fit", ([[1, "1"], [2]],)),
        ("rtrbm_symbol_classes", rtrbm(n_symbol_classes=2), "fit", (WORDS,)),
        ("bernoulli", seqbm.BernoulliRTRBM(4, **QUICK), "fit", (FRAMES,)),
        ("mean_field", classifier(validation_fraction=0.3), "fit", many),
        ("mean_field_mid_stream", mid_stream, "partial_fit", (MANY[120:], LABELS * 8)),
        (
            "mean_field_exact",
            one_hot(window=1, generative_weight=1, inference="exact"),
            "fit",
            words,
        ),
        ("mean_field_cg", one_hot(solver="cg", ngram_order=0, pair_span=0), "fit", words),
        ("mean_field_frames", classifier(), "fit", signals),
        ("mean_field_frames_streamed", classifier(n_shared=0), "partial_fit", signals),
        ("ngram", seqbm.NGramSequenceModel(3), "fit", (WORDS,)),
        ("hmm", seqbm.HMMSequenceModel(2, **QUICK), "fit", (WORDS,)),
        ("hmm_gaussian", gaussian(), "fit", (SIGNALS,)),
        ("generative", seqbm.GenerativeClassifier(seqbm.NGramSequenceModel(2)), "fit", words),
        ("generative_gaussian", seqbm.GenerativeClassifier(gaussian()), "fit", signals),
        ("quantizer", seqbm.FrameQuantizer(4, random_state=0), "fit", ([x[:30] for x in SIGNALS],)),
        ("detector", detector(), "fit", (MANY,)),
        ("detector_gaussian", detector(gaussian()), "fit", (SIGNALS,)),
        ("detector_frames", detector(), "fit", (SIGNALS,)),
        ("tagger", tagger(), "fit", (fours, vowels)),
        ("tagger_words", tagger(), "fit", (sentences, vowels)),
        ("tagger_dicts_streamed", tagger(), "partial_fit", (dicts, vowels)),
        ("tagger_frames", tagger(span=32, n_filters=8), "fit", levels),
    ]:
        yield name, getattr(model, method)(*data), data


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    folder.mkdir(exist_ok=True)
    for name, model, data in cases():
        methods = [m for m in ("predict_proba", "score_samples", "transform") if hasattr(model, m)]
        expected = {method: getattr(model, method)(data[0]) for method in methods}
        path = folder / f"{name}.pickle"
        if not path.exists():
            path.write_bytes(pickle.dumps((model, data, expected), protocol=4))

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
QUICK = {"max_iter": 3, "random_state": 0}


def cases():
    """Yield a name, a fitted estimator, and its training data."""
    many = [a + b for a in WORDS for b in WORDS] + [a + b + "t" for a in WORDS for b in WORDS]
    streamed = seqbm.MeanFieldStringClassifier(
        2, window=2, ngram_order=2, n_exemplars=8, n_shared=4, validation_fraction=0.3, **QUICK
    )
    # Too few rows to hold any out, so every part keeps its usual weight.
    every_part = seqbm.MeanFieldStringClassifier(2, embedding_size=3, n_shared=4, **QUICK)
    counted = seqbm.RTRBMSequenceModel(5, ngram_order=3, validation_fraction=0.3, **QUICK)
    classifier = partial(seqbm.MeanFieldStringClassifier, **QUICK)
    mid_stream = classifier(4, validation_fraction=0.3).partial_fit(many[:120], LABELS * 12)
    for name, model, method, data in [
        ("rtrbm", seqbm.RTRBMSequenceModel(5, **QUICK), "fit", (WORDS,)),
        ("rtrbm_streamed", seqbm.RTRBMSequenceModel(5, **QUICK), "partial_fit", ([[1, "1"], [2]],)),
        ("rtrbm_counted", seqbm.RTRBMSequenceModel(5, ngram_order=3, **QUICK), "fit", (WORDS,)),
        ("rtrbm_counted_streamed", counted, "partial_fit", (many,)),
        ("mean_field", seqbm.MeanFieldStringClassifier(4, **QUICK), "fit", (WORDS, LABELS)),
        ("mean_field_streamed", streamed, "partial_fit", (many, LABELS * 20)),
        ("mean_field_every_part", every_part, "fit", (WORDS, LABELS)),
        ("mean_field_exact", classifier(4, inference="exact"), "fit", (WORDS, LABELS)),
        ("mean_field_cg", classifier(4, solver="cg"), "fit", (WORDS, LABELS)),
        ("mean_field_uncounted", classifier(4, ngram_order=0), "fit", (WORDS, LABELS)),
        ("mean_field_mid_stream", mid_stream, "partial_fit", (many[120:], LABELS * 8)),
        ("rtrbm_default", seqbm.RTRBMSequenceModel(**QUICK), "fit", (many + WORDS,)),
        ("ngram", seqbm.NGramSequenceModel(3), "fit", (WORDS,)),
        ("hmm", seqbm.HMMSequenceModel(2, **QUICK), "fit", (WORDS,)),
        (
            "generative",
            seqbm.GenerativeClassifier(seqbm.NGramSequenceModel(2)),
            "fit",
            (WORDS, LABELS),
        ),
        ("bernoulli", seqbm.BernoulliRTRBM(4, **QUICK), "fit", (FRAMES,)),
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

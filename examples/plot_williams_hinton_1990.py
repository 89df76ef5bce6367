"""
Williams and Hinton (1990): mean-field networks on distorted strings
====================================================================

This reruns the table of errors of *Mean field networks that learn to discriminate temporally
distorted strings*, looks at what the groups of units learn, and runs the experiment that the paper
leaves for the future. The paper gives no transition probabilities, so each count of errors stands
beside the Bayes classifier's on the same strings. It takes some minutes, and needs
hmmlearn.
"""

# %%
# The models
# ----------
# The paper stops training on a validation set as large as the training set. So the networks get
# both, and hold half out. Every other model gets the training set alone.
import os

import matplotlib.pyplot as plt
import numpy as np
from hmmlearn.hmm import CategoricalHMM
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from sklearn_seqbm import (
    GenerativeClassifier,
    MeanFieldStringClassifier,
    NGramSequenceModel,
)
from sklearn_seqbm.datasets import make_cross_product_strings
from sklearn_seqbm.plotting import HiddenActivityDisplay, HintonDisplay

QUICK = bool(os.environ.get("SEQBM_QUICK"))
N_PER_CLASS, SEEDS, LIMIT = (150, range(1), 5) if QUICK else (1000, range(3), 200)
ONE_SYMBOL = {"window": 1, "n_positions": 0, "embedding_size": 0, "n_shared": 0}
EXACT = {**ONE_SYMBOL, "generative_weight": 1, "inference": "exact", "max_iter": min(LIMIT, 100)}
PAPER = {
    **ONE_SYMBOL,
    "ngram_order": 0,
    "pair_span": 0,
    "solver": "cg",
    "validation_fraction": 0.5,
    "max_iter": LIMIT,
}


class PaperHMMs(BaseEstimator):
    """An HMM for each class that, like the paper's, does not model the length.

    ``HMMSequenceModel`` does, and on strings of one length it can spend its states on counting.
    """

    def __init__(self, n_states, random_state=None):
        self.n_states, self.random_state = n_states, random_state

    def _codes(self, X):
        return np.array([[int(symbol, 36) - 1 for symbol in text] for text in X])

    def fit(self, X, y):
        codes, self.models_ = self._codes(X), []
        options = {
            "n_iter": LIMIT,
            "tol": 0.1,
            "emissionprob_prior": 1.01,
            "implementation": "scaling",
        }
        for rows in (codes[y == 0], codes[y == 1]):
            model = CategoricalHMM(self.n_states, random_state=self.random_state, **options)
            self.models_.append(model.fit(rows.reshape(-1, 1), list(map(len, rows))))
        return self

    def predict(self, X):
        return np.argmax(
            [[m.score(row[:, None]) for m in self.models_] for row in self._codes(X)], 1
        )


def models_for(n):
    """Give the models for pairs of generators with ``n`` states each."""
    return {
        "first-order Markov": GenerativeClassifier(NGramSequenceModel(2, smoothing="additive")),
        f"HMM, {n * n} states": PaperHMMs(n * n),
        f"HMM, {2 * n} states": PaperHMMs(2 * n),
        "network, split": MeanFieldStringClassifier(2 * n, n_groups=2, **PAPER),
        "network, full": MeanFieldStringClassifier(2 * n, n_groups=1, **PAPER),
        "our defaults": MeanFieldStringClassifier(),
        "ours, exact": MeanFieldStringClassifier(2 * n, **EXACT),
    }


def compare(n_states):
    """Print and plot the test errors; give each seed's models and test set."""
    errors, runs = {"Bayes": []}, []
    for seed in SEEDS:
        train, validation, test = (
            make_cross_product_strings(N_PER_CLASS, n_states=n_states, subset=s, random_state=seed)
            for s in ("train", "validation", "test")
        )
        errors["Bayes"].append((test.bayes_prediction != test.target).sum())
        models = models_for(n_states)
        for name, model in models.items():
            X, y = train.data, train.target
            if name.startswith("network"):
                X, y = X + validation.data, np.concatenate([y, validation.target])
            model.set_params(random_state=seed).fit(X, y)
            errors.setdefault(name, []).append((model.predict(test.data) != test.target).sum())
        runs.append((models, test))

    _, ax = plt.subplots(figsize=(7, 3.5), layout="constrained")
    print(f"Errors in {2 * N_PER_CLASS} test strings, with {n_states}-state generators:")
    for name, counts in errors.items():
        print(f"  {name:20} mean {np.mean(counts):5.1f}  ", *counts)
        ax.barh(name, np.mean(counts), color="lightgrey")
        ax.plot(counts, [name] * len(counts), "k.")
    ax.set(xlabel="Test errors: the mean, and each seed", title=f"{n_states}-state generators")
    ax.invert_yaxis()
    return runs


# %%
# The table of errors
# -------------------
runs = compare(3)


# %%
# Does each group learn one generator?
# ------------------------------------
# A linear classifier reads each generator's state from each group's three activities, in the module
# of the string's own class. Chance is 1/3. A group that has learnt one generator reads high for it
# and near chance for the other.
def readability(model, test):
    """Give the accuracy of reading states from activities: groups by generators."""
    rows = np.flatnonzero(test.target == 0)
    activities = np.array(model.hidden_activities(test.data))[rows, 0].reshape(-1, 2, 3)
    states, reader = (
        test.states[rows].swapaxes(0, 1).reshape(2, -1),
        LogisticRegression(C=100, max_iter=1000),
    )
    return np.array(
        [
            [cross_val_score(reader, activities[:, g], s, cv=2).mean() for s in states]
            for g in (0, 1)
        ]
    )


for name in ("network, split", "ours, exact"):
    print(name)
    for seed, (models, test) in zip(SEEDS, runs, strict=True):
        first, second = readability(models[name], test).round(2)
        print(f"  seed {seed}: group 1 reads {first}, group 2 reads {second}")

# %%
# Symbols 1-3, 4-6 and 7-9 share the first generator's letter; 1, 4 and 7 share the second's.
_, axes = plt.subplots(2, 2, figsize=(9, 6.5), layout="constrained")
for (left, right), name in zip(axes, ("network, split", "ours, exact"), strict=True):
    HintonDisplay.from_estimator(runs[0][0][name], 0, ax=left)
    HiddenActivityDisplay.from_estimator(runs[0][0][name], "156781", y=0, ax=right)
    left.set_title(f"{name}: weights")
    right.set_title(f"{name}: activities")

# %%
# Pairs of four-state generators
# ------------------------------
# The right HMM now needs 16 states, and the network 8 units.
runs = compare(4)
plt.show()

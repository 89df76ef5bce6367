"""
Testolin et al. (2012): an RTRBM learns English words
=====================================================

This reruns every experiment of *Assessment of sequential Boltzmann machines on a lexical processing
task*, and sets exact training beside the paper's contrastive divergence (CD). The paper's word list
is not published, so the package's monosyllables stand in for it. The manual's page on this paper
compares the figures. It takes a few minutes.
"""

# %%
# The paper's settings
# --------------------
# Small initial weights, plain gradient descent from a rate of 0.3 that decays, and a growing number
# of Gibbs steps. The paper gives no batch size or number of epochs.
import os

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from sklearn_seqbm import HMMSequenceModel, NGramSequenceModel, RTRBMSequenceModel, metrics
from sklearn_seqbm.datasets import load_monosyllables
from sklearn_seqbm.plotting import HiddenDistanceDisplay

QUICK = bool(os.environ.get("SEQBM_QUICK"))
COMMON = {"alphabet": "abcdefghijklmnopqrstuvwxyz", "random_state": 0}
PAPER = {
    "gated": False,
    "ngram_order": 0,
    "solver": "sgd",
    "learning_rate": 0.3,
    "batch_size": 50,
    "init_scale": 0.1,
    "dropout": 0,
    "averaging": 0,
    "early_stopping": False,
    **COMMON,
}
SAMPLES_PER_WORD = 3 if QUICK else 300

rng = np.random.default_rng(0)
train, test = (load_monosyllables(subset=s).data[:: 10 if QUICK else 1] for s in ("train", "test"))
short_train, short_test = ([w for w in part if len(w) <= 5] for part in (train, test))
DATA = {
    "small": (rng.choice(short_train, 300, replace=False).tolist(), short_test, 110, 500),
    "full": (train, test, 200, 60),
}


def sampling_monitor(words, every):
    """Give a monitor of the accuracy and completeness of the model's samples."""

    def monitor(model):
        if model.n_iter_ % every:
            return None
        drawn = model.sample(SAMPLES_PER_WORD * len(words))
        return {
            "accuracy": metrics.sample_accuracy(drawn, words),
            "completeness": metrics.sample_completeness(drawn, words),
        }

    return monitor


fitted = {}
for size, (words, _, n_hidden, n_epochs) in DATA.items():
    n_epochs = 5 if QUICK else n_epochs
    by_cd = RTRBMSequenceModel(
        n_hidden, gradient="cd", cd_steps=(1, 10), max_iter=n_epochs, **PAPER
    )
    others = {
        **{f"context {n}": NGramSequenceModel(n + 1, smoothing=None, **COMMON) for n in (1, 2, 3)},
        **{
            f"HMM {n}": HMMSequenceModel(n, max_iter=5 if QUICK else 100, **COMMON) for n in (7, 40)
        },
        "RTRBM, exact SGD": RTRBMSequenceModel(n_hidden, max_iter=n_epochs, **PAPER),
        "RTRBM, defaults": RTRBMSequenceModel(n_hidden, max_iter=5 if QUICK else 200, **COMMON),
    }
    fitted[size] = {name: model.fit(words) for name, model in others.items()}
    fitted[size]["RTRBM, CD"] = by_cd.fit(words, monitor=sampling_monitor(words, n_epochs // 5))

# %%
# Figure 2: prediction error
# --------------------------
# As in the paper, test prefixes are judged against a distribution that counts the training words.
_, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, (size, (words, held, _, _)) in zip(axes, DATA.items(), strict=True):
    print(f"{size} list: prediction error on training and test words; test nats per symbol")
    errors = []
    for name, model in fitted[size].items():
        errors.append(
            [
                metrics.prediction_error(model, words),
                metrics.prediction_error(model, held, reference=words),
            ]
        )
        nats = np.log(model.perplexity(held))
        print(f"  {name:18} {errors[-1][0]:.3f} {errors[-1][1]:.3f} {nats:.3f}")
    places = np.arange(len(errors))
    ax.barh(places - 0.2, [e[0] for e in errors], 0.4, color="black", label="training")
    ax.barh(places + 0.2, [e[1] for e in errors], 0.4, color="darkgrey", label="test")
    ax.set(
        yticks=places,
        yticklabels=list(fitted[size]),
        xlabel="Prediction error",
        title=f"{size} list",
    )
axes[0].invert_yaxis()
axes[1].legend()

# %%
# Figure 3: accuracy and completeness of samples
# ----------------------------------------------
_, axes = plt.subplots(1, 2, figsize=(10, 3.5), sharey=True, layout="constrained")
for ax, (size, (words, *_)) in zip(axes, DATA.items(), strict=True):
    by_default = sampling_monitor(words, 1)(fitted[size]["RTRBM, defaults"])
    for name, curve in fitted[size]["RTRBM, CD"].monitor_curves_.items():
        epochs = np.flatnonzero(np.isfinite(curve))
        (line,) = ax.plot(epochs + 1, curve[epochs], marker="o", label=f"{name}, CD")
        ax.axhline(
            by_default[name], color=line.get_color(), linestyle=":", label=f"{name}, defaults"
        )
        print(f"{size} list, {name}: CD {curve[-1]:.3f}, defaults {by_default[name]:.3f}")
    ax.set(xlabel="Epoch", title=f"{size} list", ylim=(0, 1.05))
axes[0].legend()

# %%
# Figure 4: hidden states and edit distance
# -----------------------------------------
# Distances are divided by the square root of the number of units, which puts them in [0, 1].
for name in ("RTRBM, CD", "RTRBM, defaults"):
    _, (left, right) = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
    hidden, edit = metrics.pairwise_hidden_distances(fitted["full"][name], train, max_pairs=50_000)
    hidden = hidden / np.sqrt(200)
    HiddenDistanceDisplay(hidden, edit).plot(left)
    mixture = GaussianMixture(2, tol=1e-5, max_iter=1000, random_state=0).fit(hidden[:, None])
    _, grid, _ = right.hist(hidden, 80, density=True, color="lightgrey")
    print(f"{name}: r = {np.corrcoef(hidden, edit)[0, 1]:.2f}")
    for share, mean, variance in zip(
        mixture.weights_, mixture.means_.flat, mixture.covariances_.flat, strict=True
    ):
        right.plot(grid, share * norm.pdf(grid, mean, np.sqrt(variance)))
        print(
            f"  Gaussian of weight {share:.2f}: mean {mean:.3f}, deviation {np.sqrt(variance):.3f}"
        )
    right.set(xlabel="Distance between hidden states", ylabel="Density", title=name)
plt.show()

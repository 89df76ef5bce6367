"""
Stimuli for an experiment
=========================

Fit a lexicon of phonemes, get non-words matched to each target in length and probability, and look
at what the model expects along a word.
"""

# %%
# Fit with word frequencies
# -------------------------
# Weights are counts. The package ships no corpus frequencies, so here a pronunciation counts once
# for each of its spellings. With real frequencies, ``np.log1p`` of them keeps the model from
# spending itself on the commonest words.
import os

import matplotlib.pyplot as plt
import pandas as pd

from sklearn_seqbm import RTRBMSequenceModel
from sklearn_seqbm.datasets import load_monosyllables
from sklearn_seqbm.plotting import NextSymbolDisplay, SurprisalDisplay, TrainingCurveDisplay
from sklearn_seqbm.pseudowords import matched_pseudowords

STEP = 10 if os.environ.get("SEQBM_QUICK") else 1
counts = pd.Series(load_monosyllables(subset="all").pronunciations[::STEP]).value_counts()
model = RTRBMSequenceModel(separator=" ", random_state=0).fit(counts.index, sample_weight=counts)

# %%
# Match non-words to targets
# --------------------------
targets = ["B R IH K", "M UW N", "S T R AE P"]
matches = matched_pseudowords(model, targets, n_per_word=3, exclude=counts.index)
table = pd.DataFrame({"word": targets, "match": matches}).explode("match", ignore_index=True)
table["word score"] = model.score_samples(table["word"])
table["match score"] = model.score_samples(table["match"])
table["surprisal"] = [steps.round(1) for steps in model.surprisal(table["match"])]
print(table.round(2).to_string())

# %%
# Sample under constraints
# ------------------------
print(model.sample(5, prefix="S K", min_length=4, max_length=5, unique=True, exclude=counts.index))

# %%
# Look inside
# -----------
_, axes = plt.subplots(1, 3, figsize=(12, 3.3), layout="constrained")
TrainingCurveDisplay.from_estimator(model, ax=axes[0])
NextSymbolDisplay.from_estimator(model, "S T", counts.index, max_symbols=10, ax=axes[1])
SurprisalDisplay.from_estimator(model, "B N IH K", ax=axes[2])
axes[2].set_title("English has no onset B N")
plt.show()

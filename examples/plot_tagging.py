"""
Tagging the stress in words
===========================

Each English word is a string of phonemes, and each phoneme gets a tag: 1 for the vowel with the
primary stress, 2 for secondary stress, 0 for no stress, and - for a consonant. The phonemes go in
as they are, with no hand-made features.
"""

# %%
# How many hidden units?
# ----------------------
# With none, the tagger is a linear-chain conditional random field over runs of phonemes.
import os

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV

from sklearn_seqbm import SequenceTagger
from sklearn_seqbm.datasets import load_stress
from sklearn_seqbm.plotting import TagDisplay

QUICK = bool(os.environ.get("SEQBM_QUICK"))
words, stresses = load_stress(return_X_y=True)
test_words, test_stresses = load_stress(subset="test", return_X_y=True)
if QUICK:
    words, stresses = words[:600], stresses[:600]

sizes = [0, 16] if QUICK else [0, 16, 64, 256]
tagger = SequenceTagger(separator=" ", random_state=0)
search = GridSearchCV(tagger, {"n_hidden": sizes}, cv=3).fit(words, stresses)
accuracy = search.score(test_words, test_stresses)
print(f"Best: {search.best_params_}. Share of test phonemes tagged rightly: {accuracy:.3f}")

results = search.cv_results_
_, ax = plt.subplots(figsize=(5, 3), layout="constrained")
ax.errorbar(range(len(sizes)), results["mean_test_score"], results["std_test_score"], fmt="o-")
ax.set_xticks(range(len(sizes)), sizes)
ax.set(xlabel="Hidden units", ylabel="Held-out accuracy")

# %%
# One tagged word
# ---------------
# The word is "information". The shading is each tag's probability, summed over all paths.
_, ax = plt.subplots(figsize=(7, 3), layout="constrained")
TagDisplay.from_estimator(search, "IH N F ER M EY SH AH N", "2 - - 0 - 1 - 0 -", ax=ax)
plt.show()

"""
Classifying speech frames
=========================

Nine speakers say the vowels "ae". An utterance is 7 to 29 frames of 12 cepstral coefficients, and
the task is to name the speaker. The frames go in as they are: of unequal length, and unscaled.
"""

# %%
# How many hidden units?
# ----------------------
# With none, only each speaker's linear prediction of a frame from the last is left.
import os

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV

from sklearn_seqbm import MeanFieldStringClassifier
from sklearn_seqbm.datasets import load_japanese_vowels
from sklearn_seqbm.plotting import EvidenceDisplay

QUICK = bool(os.environ.get("SEQBM_QUICK"))
utterances, speakers = load_japanese_vowels(return_X_y=True)
test_utterances, test_speakers = load_japanese_vowels(subset="test", return_X_y=True)

sizes = [0, 16] if QUICK else [0, 1, 4, 16]
classifier = MeanFieldStringClassifier(max_iter=3 if QUICK else 100, random_state=0)
search = GridSearchCV(classifier, {"n_hidden": sizes}, scoring="neg_log_loss", cv=3)
search.fit(utterances, speakers)
best = search.best_estimator_
accuracy = best.score(test_utterances, test_speakers)
print(f"Best: {search.best_params_}. Test accuracy: {accuracy:.3f}")

results = search.cv_results_
_, ax = plt.subplots(figsize=(5, 3), layout="constrained")
ax.errorbar(range(len(sizes)), -results["mean_test_score"], results["std_test_score"], fmt="o-")
ax.set_xticks(range(len(sizes)), sizes)
ax.set(xlabel="Hidden units for each speaker", ylabel="Held-out log loss")

# %%
# The evidence along one utterance
# --------------------------------
# Each column is a frame's share of every speaker's score. Their sums give the probabilities.
utterance = test_utterances[200]
_, (top, bottom) = plt.subplots(2, figsize=(7, 6), layout="constrained")
top.plot(utterance[:, :4], label=["c1", "c2", "c3", "c4"])
top.set(xlabel="Frame", ylabel="Coefficient", title=f"Spoken by {test_speakers[200]}")
top.legend(ncols=4)
EvidenceDisplay.from_estimator(best, utterance, ax=bottom)
plt.show()

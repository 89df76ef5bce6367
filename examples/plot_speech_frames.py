"""
Classifying speech frames
=========================

Nine speakers say the vowels "ae". An utterance is 7 to 29 frames of 12 cepstral coefficients, and
the task is to name the speaker. The frames go in as they are: of unequal length, and unscaled.
"""

# %%
# How many hidden units?
# ----------------------
# With none, the fixed filters and each speaker's linear prediction of a frame are left.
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
display = EvidenceDisplay.from_estimator(best, utterance)
display.ax_.set_title(f"Spoken by {test_speakers[200]}")

# %%
# The evidence of each coefficient
# --------------------------------
# The same score, divided among the features. The last row of the explanation belongs to none.
(evidence,) = best.explain([utterance], by="feature")
speaker = evidence.sum(axis=0).argmax()
_, ax = plt.subplots(figsize=(5, 3), layout="constrained")
ax.bar(range(1, 13), evidence[:-1, speaker])
ax.set(xlabel="Cepstral coefficient", ylabel=f"Evidence for {best.classes_[speaker]} (nats)")
plt.show()

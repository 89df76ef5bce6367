"""
Quickstart
==========

Learn English words and invent new ones; then tell which country a place name is from, and invent
names for each. The first run also compiles the kernels.
"""

# %%
# Learn words
# -----------

from sklearn.model_selection import GridSearchCV

from sklearn_seqbm import (
    HMMSequenceModel,
    MeanFieldStringClassifier,
    NGramSequenceModel,
    RTRBMSequenceModel,
)
from sklearn_seqbm.datasets import load_monosyllables, load_place_names

words, test_words = load_monosyllables().data, load_monosyllables(subset="test").data
print(f"Learning {len(words):,} English words. A first run pauses to compile.", flush=True)
rtrbm = RTRBMSequenceModel(random_state=0, verbose=1)
models = {
    "RTRBM": rtrbm,
    "Kneser-Ney 4-gram": NGramSequenceModel(order=4),
    "HMM, 20 states": HMMSequenceModel(20, max_iter=50, random_state=0, verbose=1),
}
for model in models.values():
    model.fit(words)

print("\nTest perplexity per letter (lower is better):")
for name, model in models.items():
    print(f"  {name:18} {model.perplexity(test_words):.2f}")

# %%
# Score and invent words
# ----------------------
blick, bnick = rtrbm.score_samples(["blick", "bnick"])
print(f"\nLog-probability of 'blick': {blick:.1f}; of 'bnick': {bnick:.1f}")
print("Invented words:", *rtrbm.sample(12, unique=True, exclude=words + test_words))

# %%
# Tune a classifier
# -----------------
names, countries = load_place_names(return_X_y=True)
print(f"\nSearching over n_hidden on {len(names):,} place names.", flush=True)
classifier = MeanFieldStringClassifier(random_state=0)
search = GridSearchCV(classifier, {"n_hidden": [4, 8, 16]}, cv=2, verbose=2).fit(names, countries)
accuracy = search.score(*load_place_names(subset="test", return_X_y=True))
print(f"\nBest: {search.best_params_}. Test accuracy: {accuracy:.3f}")

# %%
# Invent names
# ------------
for country in search.classes_:
    invented, _ = search.best_estimator_.sample(5, y=country)
    print(f"  {country:15}", ", ".join(invented))

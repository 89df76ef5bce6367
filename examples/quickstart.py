"""
Quickstart
==========

Learn English words and invent new ones; tell which country a place name is from, and invent names
for each; then tell speakers apart. The first run also compiles the kernels.
"""

# %%
# Learn words
# -----------

from sklearn_seqbm import (
    HMMSequenceModel,
    MeanFieldStringClassifier,
    NGramSequenceModel,
    RTRBMSequenceModel,
)
from sklearn_seqbm.datasets import load_japanese_vowels, load_monosyllables, load_place_names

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
# Classify and invent names
# -------------------------
names, countries = load_place_names(return_X_y=True)
print(f"\nLearning {len(names):,} place names.", flush=True)
classifier = MeanFieldStringClassifier(random_state=0).fit(names, countries)
print(f"Test accuracy: {classifier.score(*load_place_names(subset='test', return_X_y=True)):.3f}")
for country in classifier.classes_:
    invented, _ = classifier.sample(5, y=country)
    print(f"  {country:15}", ", ".join(invented))

# %%
# Classify speech
# ---------------
utterances, speakers = load_japanese_vowels(return_X_y=True)
print(f"\nLearning {len(utterances)} utterances by nine speakers.", flush=True)
classifier.fit(utterances, speakers)
accuracy = classifier.score(*load_japanese_vowels(subset="test", return_X_y=True))
print(f"Test accuracy: {accuracy:.3f}")

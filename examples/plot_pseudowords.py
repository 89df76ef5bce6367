"""
Stimuli for an experiment
=========================

From a lexicon of phonemes to a table of words and matched non-words, ready for ``to_csv``, with a
plot of how well they agree.
"""

# %%
# Fit the lexicon
# ---------------
# Weights are counts. The package ships no corpus frequencies, so here a pronunciation counts once
# for each of its spellings. With real frequencies, ``np.log1p`` of them keeps the model from
# spending itself on the commonest words.
import os

import matplotlib.pyplot as plt
import pandas as pd

from sklearn_seqbm import RTRBMSequenceModel
from sklearn_seqbm.datasets import load_monosyllables
from sklearn_seqbm.metrics import surprisal_table
from sklearn_seqbm.plotting import NextSymbolDisplay, SurprisalDisplay
from sklearn_seqbm.pseudowords import lexical_statistics, matched_pseudowords

STEP, N_TARGETS = (10, 20) if os.environ.get("SEQBM_QUICK") else (1, 100)
VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
counts = pd.Series(load_monosyllables(subset="all").pronunciations).value_counts()
lexicon = counts.index
model = RTRBMSequenceModel(separator=" ", random_state=0)
model.fit(lexicon[::STEP], sample_weight=counts[::STEP])

# %%
# Match non-words to targets
# --------------------------
# Each match has its word's template of consonants and vowels and its onset, and comes close to its
# probability and its number of neighbours.
targets = counts.sample(N_TARGETS, random_state=0).index
matches = matched_pseudowords(
    model, targets, exclude=lexicon, n_per_word=2, vowels=VOWELS, keep="onset", match_neighbors=True
)
table = pd.DataFrame({"word": targets, "match": matches}).explode("match").dropna()
for kind in ("word", "match"):
    statistics = lexical_statistics(table[kind], lexicon, separator=" ")
    table[f"{kind}_log_probability"] = model.score_samples(table[kind])
    table[f"{kind}_n_neighbors"] = statistics["n_neighbors"]
    table[f"{kind}_old20"] = statistics["old20"]
print(table.head(8).round(2).to_csv(index=False))

# %%
# See how well they agree
# -----------------------
# OLD20 was not matched, but it follows from the rest.
titles = {"log_probability": "Log-probability", "n_neighbors": "Neighbours", "old20": "OLD20"}
_, axes = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
for ax, (name, title) in zip(axes, titles.items(), strict=True):
    own = table[f"word_{name}"]
    ax.scatter(own, table[f"match_{name}"], s=14, alpha=0.6)
    ax.axline((own.mean(), own.mean()), slope=1, color="grey", linewidth=1)
    ax.set(xlabel="Word", ylabel="Match", title=title)

# %%
# Ask for a pattern
# -----------------
# The likeliest non-words that rhyme with "brick", and some that start with a voiceless stop.
print(model.most_likely(5, pattern="* IH K", exclude=lexicon)[0])
print(model.sample(5, pattern="[P T K] ? *", min_length=4, unique=True, exclude=lexicon))

# %%
# Follow a non-word segment by segment
# ------------------------------------
print(pd.DataFrame(surprisal_table(model, ["B N IH K"])).round(2))
_, axes = plt.subplots(1, 2, figsize=(9, 3.3), layout="constrained")
NextSymbolDisplay.from_estimator(model, "B", lexicon, max_symbols=12, ax=axes[0])
SurprisalDisplay.from_estimator(model, "B N IH K", ax=axes[1])
axes[1].set_title("English has no onset B N")
plt.show()

"""
Brackets that close
===================

Formulas, programs and molecules written as SMILES all nest brackets. To close them, a model must
remember which are open, however long ago they opened. Here two models learn random formulas, and we
count how many of their samples close every bracket in the right order.
"""

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

from sklearn_seqbm import NGramSequenceModel, RTRBMSequenceModel

QUICK = bool(os.environ.get("SEQBM_QUICK"))
PAIRS = {"(": ")", "[": "]"}
rng = np.random.default_rng(0)


def formula(depth=3):
    """Draw a sum or product of letters, and of smaller formulas in brackets."""
    terms = []
    for _ in range(rng.integers(2, 4)):
        if depth and rng.random() < 0.5:
            opening = rng.choice(list(PAIRS))
            terms.append(opening + formula(depth - 1) + PAIRS[opening])
        else:
            terms.append(rng.choice(list("xyz")))
    return rng.choice(list("+*")).join(terms)


def closes_its_brackets(text):
    expected = []
    for letter in text:
        if letter in PAIRS:
            expected.append(PAIRS[letter])
        elif letter in PAIRS.values() and not (expected and expected.pop() == letter):
            return False
    return not expected


formulas = sorted({formula() for _ in range(300 if QUICK else 4000)})
print(*formulas[::100][:3], sep="\n")

# %%
# Short samples often have no brackets at all, so we group the samples by their length.
machine = {"n_hidden": 32, "max_iter": 4, "early_stopping": False} if QUICK else {"n_hidden": 128}
models = {
    # Counts know nothing of distant brackets, so the RTRBM samples better without them.
    "RTRBM": RTRBMSequenceModel(ngram_order=0, random_state=0, **machine),
    "Kneser-Ney, order 8": NGramSequenceModel(8, random_state=0),
}
edges = np.array([0, 15, 30, 45, 60, 90])

_, ax = plt.subplots(figsize=(6, 4), layout="constrained")
for name, model in models.items():
    samples = model.fit(formulas).sample(500 if QUICK else 5000, max_length=edges[-1])
    lengths = [len(text) for text in samples]
    is_closed = np.array([closes_its_brackets(text) for text in samples], float)
    n_closed, _ = np.histogram(lengths, edges, weights=is_closed)
    n_drawn, _ = np.histogram(lengths, edges)
    ax.stairs(n_closed / np.maximum(n_drawn, 1), edges, baseline=None, linewidth=2, label=name)
    print(f"{name}: {is_closed.mean():.0%} close properly")
ax.set(xlabel="Length of the sample", ylabel="Share that close properly", ylim=(0, 1.05))
ax.legend()
plt.show()

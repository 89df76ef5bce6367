"""
A memory of many bits
=====================

When the two halves of a string must agree in ``k`` ways, a hidden Markov model needs ``2 ** k``
states, and a network needs ``k`` units (Williams and Hinton, 1990). Vowel harmony in words and
matched events in logs are problems of this kind. Here each model learns such strings, and we count
the bits that it carries from the first half to the second.
"""

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

from sklearn_seqbm import HMMSequenceModel, NGramSequenceModel, RTRBMSequenceModel
from sklearn_seqbm.datasets import make_agreement_strings

QUICK = bool(os.environ.get("SEQBM_QUICK"))
sizes = [2, 6] if QUICK else [1, 2, 4, 6, 10, 14, 20]
n_strings = 300 if QUICK else 4000
print(make_agreement_strings(1, n_bits=4, random_state=0).data[0])

# %%
# A model that knows the positions and nothing else pays one bit for each of a string's ``2 * k``
# symbols. Each bit that it carries saves one of those.


def bits_carried(model, k):
    train, test = (
        make_agreement_strings(n_strings, n_bits=k, subset=subset, random_state=0).data
        for subset in ("train", "test")
    )
    return 2 * k + model.fit(train).score(test) / np.log(2)


machine = {"n_hidden": 64, "max_iter": 10} if QUICK else {}
models = {
    "RTRBM": RTRBMSequenceModel(random_state=0, **machine),
    "RTRBM, gated=False": RTRBMSequenceModel(gated=False, random_state=0, **machine),
    "HMM, 64 states": HMMSequenceModel(64, max_iter=5 if QUICK else 30, random_state=0),
    "Kneser-Ney, order 6": NGramSequenceModel(6),
}

_, ax = plt.subplots(figsize=(6, 4), layout="constrained")
ax.plot(sizes, sizes, color="0.7", linestyle="--", label="All of them")
for name, model in models.items():
    ax.plot(sizes, [bits_carried(model, k) for k in sizes], marker="o", label=name)
ax.set(xlabel="Bits in which the halves agree, k", ylabel="Bits carried, on new strings")
ax.set_xticks(sizes)
ax.legend()
plt.show()

# %%
# The n-gram carries every bit while the first half is within its reach, and none after that. A
# figure below zero means that a model has not even learnt which symbols go at which position.

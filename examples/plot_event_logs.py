"""
Anomalies in event logs
=======================

Sequences are lists of event names. ``score_samples`` ranks the odd logs, and ``surprisal`` points
at the step.
"""

# %%
# Make some logs
# --------------
# Every log starts alike, and each kind of event is followed by one of two others.
import os

import matplotlib.pyplot as plt
import numpy as np

from sklearn_seqbm import RTRBMSequenceModel
from sklearn_seqbm.plotting import SurprisalDisplay

N_KINDS, N_LOGS, LENGTH = (100, 200, 60) if os.environ.get("SEQBM_QUICK") else (1000, 400, 200)
rng = np.random.default_rng(0)
successors = rng.integers(N_KINDS, size=(N_KINDS, 2))
kinds = np.zeros((N_LOGS, LENGTH), dtype=int)
for step in range(1, LENGTH):
    kinds[:, step] = successors[kinds[:, step - 1], rng.integers(2, size=N_LOGS)]
logs = [[f"event{kind}" for kind in row] for row in kinds]
train, test = logs[:-100], logs[-100:]
test[17][40:44] = ["disk_full", "retry", "retry", "give_up"]  # Events that were never seen.
test[63][25:31] = test[63][25:31][::-1]  # Known events, in the wrong order.

# %%
# Rank the logs
# -------------
# Where lengths differ, divide each score by the length.
model = RTRBMSequenceModel(
    48, max_iter=8, early_stopping=False, handle_unknown="ignore", random_state=0
).fit(train)
scores = model.score_samples(test)
for row in np.argsort(scores)[:4]:
    step = model.surprisal([test[row]])[0][:-1].argmax()
    print(
        f"log {row:2}: score {scores[row]:.0f}, most surprising at step {step} ({test[row][step]})"
    )

# %%
# Point at the step
# -----------------
_, ax = plt.subplots(figsize=(10, 3.5), layout="constrained")
SurprisalDisplay(test[17][20:55], model.surprisal(test)[17][20:55]).plot(ax)
plt.show()

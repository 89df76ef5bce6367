"""
Anomalies in event logs
=======================

From a table of (block, event) rows to the blocks that went wrong, with the reason and the step.
"""

# %%
# Make a table of events
# ----------------------
# A block is written to three replicas at once, so their events interleave. Then it is read a few
# times, now and then with a retry, and closed.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sklearn_seqbm import SequenceAnomalyDetector
from sklearn_seqbm.plotting import SurprisalDisplay

rng = np.random.default_rng(0)


def normal_block():
    replicas = [iter(["receive", "write", "confirm"]) for _ in range(3)]
    events = ["allocate", *(next(replicas[i]) for i in rng.permutation([0, 1, 2] * 3))]
    for _ in range(rng.geometric(0.3)):
        events += ["read", "timeout", "retry", "serve"] if rng.random() < 0.1 else ["read", "serve"]
    return [*events, "close"]


blocks = {f"blk_{number}": normal_block() for number in range(3000)}
blocks["blk_2100"].insert(11, "disk_full")  # An event that was never seen.
blocks["blk_2200"].remove("write")  # One replica skips a step.
blocks["blk_2300"].pop()  # It is never closed.
blocks["blk_2400"][-1:-1] = ["read", "timeout", "retry", "serve"] * 8  # Normal steps, too often.
table = pd.Series(blocks, name="event").rename_axis("block").explode().reset_index()
print(table.head())

# %%
# Fit on normal blocks
# --------------------
# The rows of a block must be in order of time. ``contamination`` is the false-alarm rate.
logs = table.groupby("block", sort=False)["event"].agg(list)
known, new = logs.iloc[:2000], logs.iloc[2000:]
detector = SequenceAnomalyDetector(contamination=0.01).fit(known)

# %%
# Flag new blocks, and ask why
# ----------------------------
# Each level is minus the logarithm of the share of normal blocks that are as odd in that way.
report = pd.DataFrame(detector.reasons(new), index=new.index)
report["score"] = detector.score_samples(new)
print(f"{np.sum(detector.predict(new) == -1)} of {len(new)} blocks are flagged. The oddest:")
print(report.nsmallest(6, "score").round(1))

# %%
# Point at the step
# -----------------
_, (left, right) = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained")
left.hist(report["score"], bins=60, log=True)
left.axvline(detector.offset_, color="C3")
left.set(xlabel="Score", ylabel="Blocks", title="Left of the line is flagged")
SurprisalDisplay.from_estimator(detector, new["blk_2100"], ax=right)
right.set_title("blk_2100")
plt.show()

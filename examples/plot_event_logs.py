"""
Anomalies in event logs
=======================

From raw log lines to alarms that name the event, raised while the sessions are still running.
It needs ``pip install drain3``.
"""

# %%
# Make some raw lines
# -------------------
# A block is written to three replicas at once, so their lines interleave. Then it is read a few
# times, now and then with a retry, and closed.
import re
from collections import defaultdict

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from drain3 import TemplateMiner
from drain3.masking import MaskingInstruction
from drain3.template_miner_config import TemplateMinerConfig

from sklearn_seqbm import SequenceAnomalyDetector
from sklearn_seqbm.plotting import SurprisalDisplay

rng = np.random.default_rng(0)
MESSAGES = {
    "allocate": "Allocated {block} for /user/job{n}",
    "receive": "Receiving {block} from 10.0.0.{n}",
    "write": "Wrote {n} kB of {block}",
    "confirm": "Replica {n} confirmed {block}",
    "read": "Client {n} requested {block}",
    "timeout": "Timeout after {n} ms on {block}",
    "retry": "Retrying {block}",
    "serve": "Served {block} in {n} ms",
    "close": "Closed {block}",
    "disk_full": "No space left for {block}",
}


def normal_steps():
    replicas = [iter(["receive", "write", "confirm"]) for _ in range(3)]
    steps = ["allocate", *(next(replicas[i]) for i in rng.permutation([0, 1, 2] * 3))]
    for _ in range(rng.geometric(0.3)):
        steps += ["read", "timeout", "retry", "serve"] if rng.random() < 0.1 else ["read", "serve"]
    return [*steps, "close"]


def write_log(blocks):
    """Give the lines of all the blocks in order of time, so that the blocks interleave."""
    entries = [
        (time, MESSAGES[step].format(block=block, n=rng.integers(256)))
        for start, (block, steps) in enumerate(blocks.items())
        for time, step in zip(start + rng.exponential(2, len(steps)).cumsum(), steps, strict=True)
    ]
    return [line for _, line in sorted(entries)]


past_lines = write_log({f"blk_{number}": normal_steps() for number in range(1000)})
blocks = {f"blk_{number}": normal_steps() for number in range(1000, 1200)}
blocks["blk_1020"].insert(6, "disk_full")  # An event that was never seen.
blocks["blk_1060"].remove("write")  # One replica skips a step.
blocks["blk_1100"].pop()  # It is never closed.
blocks["blk_1140"][-1:-1] = ["read", "timeout", "retry", "serve"] * 8  # Normal steps, too often.
new_lines = write_log(blocks)
print(*past_lines[500:505], sep="\n")

# %%
# Mine the templates
# ------------------
# Nearly every line is unique, because of its ids and numbers. Drain3 groups the lines that differ
# only in those, and gives each group a template. The template is the line's *event*.
config = TemplateMinerConfig()
config.masking_instructions = [MaskingInstruction(r"(blk_)?\d[\d.]*", "*")]
miner = TemplateMiner(config=config)
for line in past_lines:
    miner.add_log_message(line)


def parse(line):
    """Give a line's session and its event. A line that fits no template is an event of its own."""
    cluster = miner.match(line)
    event = cluster.get_template() if cluster else miner.masker.mask(line)
    return re.search(r"blk_\d+", line)[0], event


table = pd.DataFrame(map(parse, past_lines), columns=["block", "event"])
print(table["event"].value_counts())

# %%
# Fit on whole, normal sessions
# -----------------------------
# The rows of a block must be in order of time. ``contamination`` is the false-alarm rate.
logs = table.groupby("block", sort=False)["event"].agg(list)
detector = SequenceAnomalyDetector(contamination=0.01).fit(logs)

# %%
# Check the sessions as their lines arrive
# ----------------------------------------
# After each batch of lines, the sessions that are still open are checked with ``finished=False``.
# A session gets its full check when it closes, or when it is given up on. Each alarms once.
sessions = defaultdict(list)
alarms = {}


def check(names, finished, n_lines):
    names = [name for name in names if name not in alarms]
    report = pd.DataFrame(detector.diagnose([sessions[name] for name in names], finished=finished))
    for name, finding in zip(names, report.to_dict("records"), strict=True):
        if finding["is_anomaly"]:
            alarms[name] = {"line": n_lines, "finished": finished, **finding}


still_open = set()
for start in range(0, len(new_lines), 100):
    batch = list(map(parse, new_lines[start : start + 100]))
    for name, event in batch:
        sessions[name].append(event)
    touched = {name for name, _ in batch}
    closed = {name for name, event in batch if event.startswith("Closed")}
    still_open = (still_open | touched) - closed
    check(sorted(touched - closed), False, start + len(batch))
    check(sorted(closed), True, start + len(batch))
check(sorted(still_open), True, len(new_lines))

print(pd.DataFrame(alarms).T.drop(columns=["row", "is_anomaly"]).to_string())

# %%
# Point at the step
# -----------------
_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
left.hist(detector.score_samples(list(sessions.values())), bins=60, log=True)
left.axvline(detector.offset_, color="C3")
left.set(xlabel="Score", ylabel="Blocks", title="Left of the line is flagged")
SurprisalDisplay.from_estimator(detector, sessions["blk_1020"], ax=right)
right.set_title("blk_1020")
plt.show()

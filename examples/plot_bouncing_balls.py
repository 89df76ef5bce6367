"""
Videos of a bouncing ball
=========================

``BernoulliRTRBM`` learns the motion from pixels, and continues a video that it has not seen.
"""

# %%
# Make the videos
# ---------------
import os

import matplotlib.pyplot as plt
import numpy as np

from sklearn_seqbm import BernoulliRTRBM

QUICK = bool(os.environ.get("SEQBM_QUICK"))
SIDE, RADIUS, SPEED, N_FRAMES = 14, 2.2, 1.3, 24


def make_videos(n_videos, rng):
    """Give videos by frames by pixels. Folding a straight path at the walls makes it bounce."""
    room, angles = SIDE - 1 - 2 * (RADIUS - 1), rng.uniform(0, 2 * np.pi, n_videos)
    velocities = SPEED * np.column_stack([np.cos(angles), np.sin(angles)])
    paths = (
        rng.uniform(0, room, (n_videos, 1, 2)) + np.arange(N_FRAMES)[:, None] * velocities[:, None]
    )
    centres = RADIUS - 1 + np.abs((paths + room) % (2 * room) - room)
    pixels = np.indices((SIDE, SIDE)).reshape(2, -1).T
    return np.linalg.norm(centres[:, :, None] - pixels, axis=3) < RADIUS


rng = np.random.default_rng(0)
videos, unseen = make_videos(30 if QUICK else 800, rng), make_videos(2, rng)

# %%
# Learn them
# ----------
model = BernoulliRTRBM(
    cd_steps=5, max_iter=2 if QUICK else 50, early_stopping=False, random_state=0
)
model.fit(videos)

# %%
# Continue a video
# ----------------
# The model sees 6 frames. The middle rows show its prediction of each frame from the true ones
# before it, and the lower rows a continuation that it draws with no further help.
N_GIVEN, N_SHOWN = 6, 16
figure = plt.figure(figsize=(11, 5), layout="constrained")
for video, panel in zip(unseen, figure.subfigures(2), strict=True):
    rows = {
        "true": video,
        "predicted": model.predict_proba([video[:t] for t in range(N_SHOWN)]),
        "drawn": model.sample(n_steps=N_SHOWN - N_GIVEN, prefix=video[:N_GIVEN])[0],
    }
    for axes, (name, frames) in zip(panel.subplots(3, N_SHOWN), rows.items(), strict=True):
        axes[0].set_ylabel(name, fontsize=8)
        for t, ax in enumerate(axes):
            colours = "Greys" if name == "true" or (name == "drawn" and t < N_GIVEN) else "Blues"
            ax.imshow(frames[t].reshape(SIDE, SIDE), cmap=colours, vmin=0, vmax=1)
            ax.set(xticks=[], yticks=[])
plt.show()
